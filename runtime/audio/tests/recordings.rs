//! The recordings in `tests/fixtures/voice`, decoded and cut into windows.

use std::{fs, path::PathBuf, time::Duration};

use alice_audio::{DecodeError, Format, SAMPLE_RATE, Speech, decode};

const MINUTE: Duration = Duration::from_secs(60);

fn fixture(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/voice").join(name)
}

/// The loudness of each 10 ms.
fn loudness(samples: &[f32]) -> Vec<f32> {
    samples.chunks(SAMPLE_RATE / 100).map(|part| dot(part, part).sqrt()).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn every_format_gives_the_same_sound() {
    let plain = loudness(&decode(&fixture("formats/plain.wav"), MINUTE).unwrap());
    let (mut count, mut faults) = (0, Vec::new());
    for path in fs::read_dir(fixture("formats")).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(Format::of(&fs::read(&path).unwrap()).is_some(), "{path:?}");
        let likeness = decode(&path, MINUTE).map(|samples| {
            let found = loudness(&samples);
            // Each encoder adds a delay of its own.
            let best = (0..found.len()).map(|delay| dot(&plain, &found[delay..])).fold(0.0, f32::max);
            best / (dot(&plain, &plain) * dot(&found, &found)).sqrt()
        });
        if !likeness.as_ref().is_ok_and(|likeness| *likeness > 0.95) {
            faults.push((path, likeness));
        }
        count += 1;
    }
    assert!(count >= 15 && faults.is_empty(), "{faults:#?}");
}

#[test]
fn text_and_photos_are_no_recordings() {
    for start in [
        &b"\xff\xfeh\0i\0"[..],
        b"ID3,name\n",
        b"\xff\xd8\xff\xe0",
        b"\0\0\0\x18ftypheic",
        b"RIFF0000WEBP",
        b"",
    ] {
        assert_eq!(Format::of(start), None, "{start:?}");
    }
}

#[test]
fn a_recording_past_the_limit_or_without_sound_is_refused() {
    assert_eq!(decode(&fixture("long.ogg"), MINUTE / 2).err(), Some(DecodeError::TooLong));
    assert_eq!(decode(&fixture("mute.mp4"), MINUTE).err(), Some(DecodeError::NoSound));
}

#[test]
fn a_recording_that_is_cut_short_is_refused() {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("cut-{}", std::process::id()));
    for name in
        ["long.ogg", "formats/vorbis.ogg", "formats/mono.flac", "formats/plain.wav", "formats/stereo.m4a"]
    {
        let whole = fs::read(fixture(name)).unwrap();
        fs::write(&path, &whole[..whole.len() * 2 / 3]).unwrap();
        assert!(matches!(decode(&path, MINUTE), Err(DecodeError::Unreadable(_))), "{name}");
    }
    fs::remove_file(path).unwrap();
}

#[test]
fn long_speech_is_cut_only_at_pauses_and_none_is_left_out() {
    let samples = decode(&fixture("long.ogg"), MINUTE).unwrap().repeat(3);
    let (energy, loudest) = (dot(&samples, &samples), loudness(&samples).into_iter().fold(0.0, f32::max));
    let speech = Speech::find(samples);
    let windows: Vec<_> = speech.windows().iter().map(|window| speech.samples(window)).collect();
    for window in &windows[1..] {
        assert!(window.len() < 30 * SAMPLE_RATE && loudness(window)[0] < loudest / 20.0);
    }
    let kept: f32 = windows.iter().map(|window| dot(window, window)).sum();
    assert!(windows.len() >= 5 && (kept / energy - 1.0).abs() < 0.01, "{kept} of {energy}");
    assert!(Speech::find(vec![0.0; 5 * SAMPLE_RATE]).windows().is_empty());
}
