//! Pictures that people send or that she opens, as the model gets them.

use axum::Router;
use axum::routing::get;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat, Rgb, RgbImage};
use serde_json::json;

use crate::support::http::serve;
use crate::support::model::Seen;
use crate::support::pictures::*;
use crate::support::*;
use crate::web::reaching;

/// Sends files, each with the type that it claims to have, and returns what the model was asked.
fn send(alice: &Alice, daemon: &Daemon, files: Vec<(&str, Vec<u8>)>) -> Seen {
    let upload = |(label, bytes): (&str, Vec<u8>)| {
        let request = daemon.request("POST", "/api/chat/media?name=photo").header("content-type", label);
        daemon.exchange(request.body(bytes)).ok()
    };
    let attachments: Vec<_> = files.into_iter().map(upload).collect();
    daemon.post("/api/chat", json!({"message": "look", "attachments": attachments})).ok();
    alice.model.requests().pop().unwrap()
}

#[test]
fn the_type_comes_from_the_bytes() {
    for wire in [Wire::OpenAi, Wire::Anthropic] {
        let alice = Alice::speaking(wire);
        let of = |width, format| encoded(&DynamicImage::new_rgba8(width, 8), format);
        let files = vec![
            ("image/webp", png(1)),
            ("application/octet-stream", jpeg(2)),
            ("image/png", of(3, ImageFormat::WebP)),
            ("image/jpeg", of(4, ImageFormat::Gif)),
            ("text/plain", of(5, ImageFormat::Bmp)),
            ("image/png", b"BMW sales rose".to_vec()),
        ];
        let seen = send(&alice, &alice.start(), files);
        assert_eq!(widths_shown(&seen), [1, 2, 3, 4, 5]);
        assert_has(&seen.last_user_text, "BMW sales rose");
    }
}

/// Noise, with a black band at the top, from a camera that was turned so that the band is on the right.
fn turned_photo(width: u32, height: u32) -> Vec<u8> {
    let pixel = |_, y| if y < height / 4 { Rgb([0; 3]) } else { Rgb(rand::random()) };
    let (photo, mut bytes) = (RgbImage::from_fn(width, height, pixel), Vec::new());
    let mut encoder = JpegEncoder::new_with_quality(&mut bytes, 100);
    encoder
        .set_exif_metadata(b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".to_vec())
        .unwrap();
    photo.write_with_encoder(encoder).unwrap();
    bytes
}

#[test]
fn a_large_photo_is_scaled_and_set_upright_once() {
    let (alice, photo) = (Alice::new(), turned_photo(2400, 1350));
    assert!(photo.len() > 9_000_000, "{}", photo.len());
    let daemon = alice.start();
    let files = vec![("image/jpeg", photo), ("image/jpeg", turned_photo(64, 32)), ("image/png", png(9000))];
    let pictures = shown(&send(&alice, &daemon, files));
    assert_eq!(pictures.len(), 3);
    assert!(pictures[0].height() >= 1500 && pictures[2].width() == 2000);
    for picture in pictures[..2].iter().map(DynamicImage::to_luma8) {
        assert!(picture.height() > picture.width());
        assert!((0..picture.height()).all(|y| picture.get_pixel(picture.width() - 1, y).0[0] < 8));
    }

    // With only their first bytes left on disk, they cannot have been decoded again.
    for file in files_under(&alice.path("data/media")) {
        let file = std::fs::File::options().write(true).open(alice.path("data/media").join(file));
        file.unwrap().set_len(32).unwrap();
    }
    assert_eq!(widths_shown(&send(&alice, &daemon, vec![])).len(), 3);
}

#[test]
fn a_broken_or_huge_image_costs_only_itself() {
    let alice = Alice::new();
    let mut huge = encoded(&DynamicImage::new_rgb8(1, 1), ImageFormat::Bmp);
    huge[18..26].copy_from_slice(&[30_000u32.to_le_bytes(); 2].concat());
    let files = vec![
        ("image/png", png(1)),
        ("image/png", png(500)[..60].to_vec()),
        ("image/bmp", huge),
        ("image/heic", b"\0\0\0\x18ftypheic".to_vec()),
        ("image/jpeg", jpeg(2)),
    ];
    let seen = send(&alice, &alice.start(), files);
    assert_eq!(widths_shown(&seen), [1, 2]);
    for cause in ["it is damaged", "more than 64 million pixels", "it is not a PNG"] {
        assert_has(&seen.last_user_text, cause);
    }
}

#[test]
fn the_latest_images_are_shown_and_those_that_she_sent_do_not_count() {
    let alice = Alice::new();
    let daemon = alice.start();
    send(&alice, &daemon, vec![("image/png", png(1))]);
    alice.write("workspace/chart.png", png(99));
    alice.model.push(Reply::calls(vec![("send_file", json!({"path": "chart.png"})); 4]));
    let turn = daemon.chat("four charts")["turn"].as_str().unwrap().to_owned();
    assert_eq!(daemon.await_turn(&turn, "done")["attachments"].as_array().unwrap().len(), 4);
    assert_eq!(widths_shown(&send(&alice, &daemon, vec![("image/png", png(2))])), [1, 2]);

    let album = (3..9).map(|width| ("image/png", png(width))).collect();
    let seen = send(&alice, &daemon, album);
    assert_eq!(widths_shown(&seen), [3, 4, 5, 6, 7, 8]);
    assert_has(&seen.body, "no longer shown");
    assert_eq!(widths_shown(&send(&alice, &daemon, vec![])), [5, 6, 7, 8]);
}

#[test]
fn a_photo_that_she_reads_or_fetches_is_shown_to_her_and_not_sent_to_the_chat() {
    let photo = turned_photo(2600, 1400);
    assert!(photo.len() > 10_000_000, "{}", photo.len());
    let server = serve(Router::new().route("/photo", get(photo.clone())));
    let alice = reaching(&server, "");
    alice.replace("alice.toml", "limits.output", "# limits.output");
    alice.write("workspace/photo", photo);
    let daemon = alice.start();
    let calls =
        [("read_file", json!({"path": "photo"})), ("web_fetch", json!({"url": format!("{server}/photo")}))];
    for (count, (tool, arguments)) in (1..).zip(calls) {
        alice.model.push(Reply::call(tool, arguments));
        let turn = daemon.chat(&format!("look at {server}/photo"))["turn"].as_str().unwrap().to_owned();
        assert!(daemon.await_turn(&turn, "done")["attachments"].as_array().is_none_or(Vec::is_empty));
        let seen = alice.model.requests().pop().unwrap();
        assert_eq!(shown(&seen).len(), count);
        assert_has(&seen.body, "photo is an image (image/jpeg, 2600 by 1400 pixels)");
    }
}

#[test]
fn a_model_that_cannot_see_is_told_so_of_an_image_that_it_reads() {
    let alice = Alice::new();
    alice.set("model", "images = false");
    alice.write("workspace/chart.png", png(9));
    alice.write("workspace/phone.heic", b"\0\0\0\x18ftypheic");
    alice.write("workspace/huge.png", [png(9), vec![0; 21 << 20]].concat());
    let daemon = alice.start();
    alice.model.push(Reply::call("read_file", json!({"path": "chart.png"})));
    daemon.chat("look");
    let seen = alice.model.requests().pop().unwrap();
    assert!(shown(&seen).is_empty());
    assert_has(&seen.body, "an image, which you cannot see");
    for (path, cause) in [("phone.heic", "Only PNG, JPEG"), ("huge.png", "over the limit")] {
        assert_has(alice.call("read_file", json!({"path": path})).failure(), cause);
    }
}
