//! Damage to the database, search in every script, and the steps from a database of 0.1.0.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use alice_store::*;
use rusqlite::{Connection, params};
use serde_json::json;

const PAGE: usize = 4096;

async fn open(path: &Path) -> Store {
    let store = Store::open(DataDir::lock(path).unwrap(), "a", Arc::new(SystemClock)).unwrap();
    store.checked().await;
    store.flush().await.unwrap();
    store
}

fn owners_chat() -> Conversation {
    Conversation::new(ChatId::new("web", "default"), true)
}

/// Saves each text as a note, as a message and in a tool's store.
async fn save(store: &Store, texts: Vec<String>) {
    let saved = store.write_synced(move |tx| {
        for (number, text) in texts.into_iter().enumerate() {
            tx.put("tool", "owner", &number.to_string(), Some(text.as_bytes()))?;
            tx.index_message(&owners_chat(), "user", &text)?;
            tx.record(&owners_chat().id, Record::new(RecordKind::User, "user", text.as_str()))?;
            tx.save_note("owner", &Note { id: number.to_string(), text, saved_at: tx.now().to_string() })?;
        }
        Ok(())
    });
    saved.await.unwrap();
}

/// What the two searches find.
fn search(store: &Store, query: &str) -> [Vec<String>; 2] {
    let query = alice_store::Query::by_words(query);
    let notes = store.read(|db| db.search_notes("owner", &query, 5000)).unwrap();
    let said = store.read(|db| db.search_sessions("owner", None, &query, 5000)).unwrap();
    [notes.into_iter().map(|(note, _)| note.text).collect(), said.into_iter().map(|said| said.text).collect()]
}

fn problems(store: &Store) -> String {
    store.problems().iter().map(|problem| format!("{problem}\n")).collect()
}

#[tokio::test]
async fn whichever_page_is_zeroed_nothing_is_lost_unnamed() {
    let data = tempfile::tempdir().unwrap();
    let (store, path) = (open(data.path()).await, data.path().join("state.db"));
    // The long ones end in overflow pages, whose content SQLite never checks.
    let texts = (0..40).map(|n| format!("tea {n} {}", "leaf ".repeat(if n < 2 { 2000 } else { 20 })));
    save(&store, texts.collect()).await;
    let holdings = |store: &Store| {
        let values: Vec<_> =
            (0..40).map(|n| store.read(|db| db.get("tool", "owner", &n.to_string())).unwrap()).collect();
        (search(store, "tea"), search(store, "7"), values)
    };
    let whole = holdings(&store);
    store.close();
    let (bytes, mut partly_saved) = (fs::read(&path).unwrap(), 0);
    for page in 0..bytes.len() / PAGE {
        for part in [0..PAGE, PAGE - 300..PAGE - 200] {
            let mut damaged = bytes.clone();
            damaged[page * PAGE..][part.clone()].fill(0);
            fs::write(&path, damaged).unwrap();
            fs::remove_file(data.path().join("commit-mark.json")).unwrap();
            let store = open(data.path()).await;
            let (said, left) = (problems(&store), holdings(&store));
            assert!(said.contains("state.db was damaged") || left == whole, "page {page}, {part:?}: {said}");
            assert!(left.0[0].iter().all(|note| whole.0[0].contains(note)), "page {page}: a note is garbled");
            assert!(left.0[0].len() == 40 || said.contains("notes"), "page {page}, {part:?}: {said}");
            partly_saved += usize::from((1..40).contains(&left.0[0].len()));
            store.accept_losses().await.unwrap();
            assert_eq!(problems(&store), "", "page {page}, {part:?}: {said}");
        }
    }
    assert!(partly_saved > 0, "the rows around a damaged page are saved");
    assert!(
        fs::read_dir(data.path()).unwrap().all(|file| !file
            .unwrap()
            .path()
            .to_string_lossy()
            .contains("damaged"))
    );
}

#[tokio::test]
async fn a_large_database_is_checked_after_it_opens_and_rebuilt_at_the_next_start() {
    let data = tempfile::tempdir().unwrap();
    let (store, path) = (open(data.path()).await, data.path().join("state.db"));
    save(&store, vec!["The gate code is 4417.".into()]).await;
    store.write_synced(|tx| tx.put("tool", "owner", "large", Some(&vec![7; 3 << 20]))).await.unwrap();
    store.close();
    assert_eq!(problems(&open(data.path()).await), "");

    // Longer than the steps in which a file system counts time.
    std::thread::sleep(std::time::Duration::from_millis(20));
    let mut bytes = fs::read(&path).unwrap();
    let middle = bytes.len() / 2 / PAGE * PAGE;
    bytes[middle + 100..middle + 200].fill(0);
    fs::write(&path, bytes).unwrap();
    let store = open(data.path()).await;
    store.accept_losses().await.unwrap();
    assert_eq!(store.problems(), [StorageProblem::NeedsRestart]);
    store.close();

    let store = open(data.path()).await;
    assert!(problems(&store).contains("lost: addons' stores."), "{}", problems(&store));
    assert_eq!(search(&store, "gate").map(|found| found.len()), [1, 1]);
}

#[tokio::test]
async fn a_word_is_found_in_every_script_and_finds_nothing_else() {
    let cases: [(&str, &[&str]); 14] = [
        ("王先生每天早上喝绿茶。", &["绿茶", "王先生 绿茶", "王", "王先生喝什么"]),
        ("李太太用iPhone买红茶", &["红茶", "iphone", "ＩＰＨＯＮＥ"]),
        ("鍵は植木鉢の下、コーヒーの隣です", &["植木鉢", "コーヒー", "ｺｰﾋｰ"]),
        ("김선생님은 녹차를 좋아합니다", &["녹차", "김선생", "녹차가"]),
        ("คุณสมชายชอบดื่มชาเขียวทุกเช้า", &["ชาเขียว", "สมชาย"]),
        ("मुझे हिन्दी की किताबें पसंद हैं", &["हिन्दी", "किताब"]),
        ("दिन में नदी देखी", &["नदी"]),
        ("قرأتُ الكِتَابَ أمس", &["كتاب", "امس"]),
        ("שתיתי את הַקָּפֶה בבוקר", &["קפה"]),
        ("Пётр любит зелёный чай", &["ЧАЙ", "петр", "зелёного"]),
        ("Ο καφές είναι έτοιμος", &["ΚΑΦΕΣ", "ετοιμος"]),
        ("Das Café in der Hauptstraße", &["cafe", "cafe\u{301}", "HAUPTSTRASSE"]),
        ("Tôi thích trà xanh ở İstanbul", &["tra", "istanbul"]),
        ("The plumbers were watering", &["plumber", "waters"]),
    ];
    let data = tempfile::tempdir().unwrap();
    let store = open(data.path()).await;
    save(&store, cases.iter().map(|(text, _)| (*text).to_owned()).collect()).await;
    let entries = cases.map(|(text, _)| ("", text));
    for (index, (text, queries)) in cases.into_iter().enumerate() {
        for query in queries {
            assert_eq!(search(&store, query), [[text], [text]], "{query}");
            assert_eq!(rank(&entries, query).unwrap(), [index], "{query}");
        }
    }
    assert_eq!(search(&store, "咖啡").concat(), [""; 0]);

    save(&store, vec![format!("{}乌龙在这里。{}", "今天下雨。".repeat(500), "明天放晴。".repeat(500))]).await;
    let [_, said] = search(&store, "乌龙");
    assert!(said[0].len() < 400 && said[0].starts_with('…') && said[0].contains("乌龙在这里"), "{said:?}");
}

#[tokio::test]
async fn a_database_of_0_1_0_is_reindexed_and_its_strangers_files_start_to_expire() {
    let data = tempfile::tempdir().unwrap();
    let sql = Connection::open(data.path().join("state.db")).unwrap();
    sql.execute_batch(include_str!("../src/db/schema/1-tables.sql")).unwrap();
    sql.execute_batch(include_str!("../src/db/schema/2-totals.sql")).unwrap();
    sql.execute_batch(
        "PRAGMA user_version = 2;
         INSERT INTO notes VALUES ('王先生喝绿茶', 'n', 'owner', 5);
         INSERT INTO key_value VALUES ('tool', 'owner', 'k', x'00ff')",
    )
    .unwrap();
    ["media", "sessions/web"].iter().for_each(|folder| fs::create_dir_all(data.path().join(folder)).unwrap());
    for (chat, scope, files) in
        [("default", "owner", ["own", "both"]), ("guest", "web/guest", ["theirs", "both"])]
    {
        sql.execute("INSERT INTO chats VALUES ('web', ?, 'u', 0)", [chat]).unwrap();
        sql.execute("INSERT INTO transcript VALUES ('王先生喝绿茶', ?, 'web', ?, 'user', 0)", [scope, chat])
            .unwrap();
        let files = files.map(|id| Attachment { id: id.into(), size: 1, ..Attachment::default() });
        for file in &files {
            let row = params![file.id, json!(file).to_string()];
            sql.execute("INSERT OR IGNORE INTO media VALUES (?, 'web', 0, ?)", row).unwrap();
            fs::write(data.path().join("media").join(&file.id), "x").unwrap();
        }
        let record = json!({"type": "user", "uuid": "u", "attachments": files});
        fs::write(data.path().join(format!("sessions/web/{chat}.jsonl")), format!("{record}\n")).unwrap();
    }
    drop(sql);

    let store = open(data.path()).await;
    assert_eq!(search(&store, "绿茶"), [["王先生喝绿茶"]; 2]);
    assert_eq!(store.read(|db| db.note("owner", "n")).unwrap().unwrap().saved_at, "1970-01-01T00:00:00.005Z");
    assert_eq!(store.read(|db| db.get("tool", "owner", "k")).unwrap(), Some(vec![0, 255]));
    let stored = || ["own", "both", "theirs"].map(|id| data.path().join("media").join(id).exists());
    store.write(|tx| tx.expire_media(1)).await.unwrap();
    assert_eq!(stored(), [true; 3], "their 30 days start at the upgrade");
    store.write(|tx| tx.expire_media(0)).await.unwrap();
    assert_eq!(stored(), [true, true, false]);
    store.start_check(Depth::Everything);
    store.checked().await;
    assert_eq!(problems(&store), "");
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused_and_left_alone() {
    let data = tempfile::tempdir().unwrap();
    open(data.path()).await.close();
    Connection::open(data.path().join("state.db")).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let opened = Store::open(DataDir::lock(data.path()).unwrap(), "a", Arc::new(SystemClock));
    assert!(matches!(opened, Err(StoreError::NewerFormat { found: 999, .. })));
}
