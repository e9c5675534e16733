//! Downloading and preparing the embedded model.

use crate::{
    hub::{Fault, Hub, PART},
    *,
};

const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";

#[tokio::test]
async fn a_broken_download_resumes_and_becomes_one_file_that_two_homes_share() {
    let hub =
        Hub::start(&[(TOKENIZER, Fault::Break), (TOKENIZER, Fault::IgnoreRange), (WEIGHTS, Fault::Break)])
            .await;
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| connect(hub.options(folder.path())).unwrap());
    assert_eq!(first.status(), ModelStatus::NotDownloaded { bytes: 271_165_969 });
    assert!(hub.starts(TOKENIZER).is_empty());

    let _alone = embedded::CORES.lock().await;
    let request = asking("What is the capital of France?");
    let (one, other) = tokio::join!(run(&*first, &request), run(&*second, &request));
    for outcome in [one, other] {
        outcome.result.unwrap();
        assert!(outcome.shown.contains("Paris"), "{}", outcome.shown);
        assert!(outcome.statuses[0].contains("271 MB") && outcome.statuses[0].contains("`api_key`"));
        assert!(outcome.statuses[1].starts_with("Downloading"), "{:?}", outcome.statuses);
        assert!(outcome.statuses.last().unwrap().contains("preparing"), "{:?}", outcome.statuses);
    }
    assert_eq!((hub.starts(TOKENIZER), hub.starts(WEIGHTS)), (vec![0, PART], vec![0, PART]));
    assert_eq!(first.status(), ModelStatus::Ready);
    let mut left: Vec<_> =
        folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["smollm2-135m-12fd25f7.gguf", "smollm2-135m-12fd25f7.lock"]);
}

#[tokio::test]
async fn a_bad_checksum_discards_the_file_and_the_next_message_tries_again() {
    let hub = Hub::start(&[(TOKENIZER, Fault::Corrupt), (WEIGHTS, Fault::Missing)]).await;
    let folder = tempfile::tempdir().unwrap();
    let model = connect(hub.options(folder.path())).unwrap();
    for wanted in ["tokenizer.json did not match its checksum", "refused with HTTP 404"] {
        let cause = run(&*model, &asking("hi")).await.result.unwrap_err().to_string();
        assert!(cause.contains(wanted), "{cause}");
        assert_eq!(model.status(), ModelStatus::Failed { cause });
    }
    assert_eq!(hub.starts(TOKENIZER), [0, 0]);
}

#[tokio::test]
async fn a_download_outlives_its_turn_but_not_a_stop() {
    let hub = Hub::start(&[(WEIGHTS, Fault::Stall), (WEIGHTS, Fault::Missing)]).await;
    let folder = tempfile::tempdir().unwrap();
    let model = connect(hub.options(folder.path())).unwrap();
    let request = asking("hi");
    assert!(futures_util::FutureExt::now_or_never(run(&*model, &request)).is_none());
    let stalled = || matches!(model.status(), ModelStatus::Downloading { done: 2_200_000.., .. });
    eventually("the download goes on", stalled).await;

    let (waiting, ()) = tokio::join!(biased; run(&*model, &request), async { model.stop() });
    assert_eq!(waiting.result, Err(ModelError::Stopped));
    assert!(matches!(model.status(), ModelStatus::NotDownloaded { .. }));

    run(&*model, &request).await.result.unwrap_err();
    assert!(matches!(hub.starts(WEIGHTS)[..], [0, (1..)]), "{:?}", hub.starts(WEIGHTS));
}

#[tokio::test]
async fn a_folder_that_cannot_be_written_is_named() {
    let hub = Hub::start(&[]).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = ask(&hub.options(file.path()), &asking("hi")).await.result.unwrap_err();
    assert!(error.to_string().contains(&format!("{} is not writable", file.path().display())), "{error}");
}
