//! The people who use her meanwhile: one who sends items, and the owner who answers approvals and undoes changes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::work_item::{LEDGERS, Task, Way, WorkItem, marks_in, old_file_of};
use crate::support::http::{Http, RUNTIME};
use crate::support::telegram::FakeTelegram;

pub const TELEGRAM_CHATS: [i64; 3] = [101, 102, 103];
/// With more, the kills would come faster than she can work, and she would give most turns up.
const MOST_OPEN_TURNS: u64 = 6;
const PAUSE: Duration = Duration::from_millis(15);

/// What the people outside know.
pub struct Book {
    random: StdRng,
    pub items: Vec<WorkItem>,
    home: PathBuf,
    /// The answers that the owner has tried to give, each with the mark of an item that it was about.
    pub answered: HashSet<(String, bool)>,
    /// The changes that the owner has tried to undo, with the marks of their items.
    pub tried_to_undo: HashMap<String, BTreeSet<String>>,
    /// Those whose undo she has acknowledged.
    pub undone: HashSet<String>,
    pub is_undoing: bool,
    /// The approvals whose answer she has acknowledged.
    closed: HashSet<String>,
    pub faults: Vec<String>,
}

impl Book {
    pub fn new(seed: u64, home: PathBuf) -> Self {
        let random = StdRng::seed_from_u64(seed);
        Self {
            random,
            items: Vec::new(),
            home,
            answered: HashSet::new(),
            tried_to_undo: HashMap::new(),
            undone: HashSet::new(),
            is_undoing: false,
            closed: HashSet::new(),
            faults: Vec::new(),
        }
    }

    /// The first are one of each task, so that the shortest run has them all.
    fn add_item(&mut self) {
        let (number, random) = (self.items.len(), &mut self.random);
        let (task, way, denied) = match Task::ALL.get(number) {
            Some(&task) => (task, Way::Web, false),
            None if random.random_ratio(1, 8) => (Task::Say, Way::Telegram, false),
            None => {
                let task = *[&Task::ALL[..], &[Task::Files, Task::Draft, Task::Draft]]
                    .concat()
                    .choose(random)
                    .unwrap();
                let way = if random.random_ratio(1, 6) { Way::Job } else { Way::Web };
                (task, way, task != Task::Store && random.random_ratio(1, 6))
            }
        };
        let chat = match way {
            Way::Telegram => TELEGRAM_CHATS.choose(random).unwrap().to_string(),
            // Few enough that items queue, and new ones now and then, so that histories stay short.
            Way::Web => format!("{}-{}", number / 30, random.random_range(0..3)),
            Way::Job => "default".into(),
        };
        let mark = format!("e{number}e");
        if task == Task::Draft {
            std::fs::write(self.home.join(old_file_of(&mark)), old_file_of(&mark)).unwrap();
        }
        self.items.push(WorkItem { mark, task, way, chat, denied, acknowledged: false });
    }
}

/// `None` once she is dead, or is stopping.
pub fn ask(http: &Http, path: &str, body: Option<Value>) -> Option<(u16, String)> {
    let request =
        body.map_or_else(|| http.request("GET", path), |body| http.request("POST", path).json(&body));
    RUNTIME.block_on(async {
        let response = request.send().await.ok().filter(|response| response.status() != 503)?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    })
}

pub fn open_turns(http: &Http) -> Option<u64> {
    let (_, metrics) = ask(http, "/metrics", None)?;
    Some(metrics.lines().find_map(|line| line.strip_prefix("alice_turns_open ")).unwrap().parse().unwrap())
}

/// Returns when she dies.
pub fn send_items(http: &Http, telegram: &FakeTelegram, book: &Mutex<Book>) -> Option<()> {
    resend(http, telegram, book)?;
    loop {
        if open_turns(http)? < MOST_OPEN_TURNS {
            book.lock().add_item();
            send_last(http, telegram, book)?;
        } else {
            sleep(PAUSE);
        }
    }
}

/// A message has an id, so one that was cut off can be sent again. A job has none, and is left in doubt.
pub fn resend(http: &Http, telegram: &FakeTelegram, book: &Mutex<Book>) -> Option<()> {
    let is_due = book.lock().items.last().is_some_and(|last| last.way == Way::Web && !last.acknowledged);
    if is_due { send_last(http, telegram, book) } else { Some(()) }
}

fn send_last(http: &Http, telegram: &FakeTelegram, book: &Mutex<Book>) -> Option<()> {
    let item = book.lock().items.last().unwrap().clone();
    let (status, text) = match item.way {
        Way::Web => {
            let message =
                json!({"message": item.text(), "channelId": item.chat, "id": item.mark, "wait": false});
            ask(http, "/api/chat", Some(message))?
        }
        Way::Job => ask(http, "/api/jobs", Some(json!({"prompt": item.text(), "at": "100ms"})))?,
        // The service keeps it until she confirms it.
        Way::Telegram => (200, telegram.say(item.chat.parse().unwrap(), &item.text()).to_string()),
    };
    let mut book = book.lock();
    if (200..300).contains(&status) {
        book.items.last_mut().unwrap().acknowledged = true;
    } else {
        book.faults.push(format!("{} was refused: {status} {text}", item.mark));
    }
    Some(())
}

/// Answers the oldest approval that waits. `None` once she is dead.
pub fn answer_one(http: &Http, book: &Mutex<Book>) -> Option<()> {
    sleep(PAUSE);
    let pending: Vec<Value> = serde_json::from_str(&ask(http, "/api/approvals", None)?.1).unwrap();
    let Some(approval) = pending.first() else { return Some(()) };
    let (id, preview) = (approval["id"].as_str().unwrap(), approval["preview"].as_str().unwrap());
    let approve = {
        let mut book = book.lock();
        // A draft may hold several items, and may come with the request of one more.
        let mut marks = marks_in(preview);
        if approval["kind"] != "changes" {
            marks.insert(preview.rsplit("effect ").next().unwrap().trim().into());
        }
        if book.closed.contains(id) {
            book.faults
                .push(format!("the answer to the approval of {marks:?} was acknowledged, and then lost"));
        }
        let approve = !book.items.iter().find(|item| marks.contains(&item.mark)).expect(preview).denied;
        book.answered.extend(marks.into_iter().map(|mark| (mark, approve)));
        approve
    };
    let (status, text) = ask(http, &format!("/api/approvals/{id}"), Some(json!({"approve": approve})))?;
    let mut book = book.lock();
    if status == 200 {
        book.closed.insert(id.into());
    } else if !text.contains("was dropped") {
        // A stop drops a held request, and a later turn an offer, which may have been listed just before.
        book.faults.push(format!("the answer to {id} was refused: {status} {text}"));
    }
    Some(())
}

/// Undoes one of the latest changes, if it is among the half that the owner regrets. `None` once she is dead.
pub fn undo_one(http: &Http, book: &Mutex<Book>) -> Option<()> {
    sleep(4 * PAUSE);
    let latest: Vec<Value> = serde_json::from_str(&ask(http, "/api/changes?limit=4", None)?.1).unwrap();
    for change in latest.iter().filter(|change| change["undoable"] == true) {
        let id = change["id"].as_str().unwrap();
        // Other items go on from a ledger's lines.
        if id.as_bytes()[0] % 2 == 0 || change["files"].to_string().contains(LEDGERS[0]) {
            continue;
        }
        let shown: Value = serde_json::from_str(&ask(http, &format!("/api/changes/{id}"), None)?.1).unwrap();
        let marks = marks_in(shown["diff"].as_str().unwrap());
        {
            let mut book = book.lock();
            // The first items stay, so that a test can damage what they made.
            if book.items.iter().take(Task::ALL.len()).any(|item| marks.contains(&item.mark)) {
                continue;
            }
            book.tried_to_undo.insert(id.into(), marks);
            book.is_undoing = true;
        }
        let answer = ask(http, "/api/undo", Some(json!({"id": id})));
        let mut book = book.lock();
        book.is_undoing = false;
        match answer? {
            (200, _) if book.undone.insert(id.into()) => {}
            (status, text) => {
                book.faults.push(format!("the undo of {id} was refused or lost: {status} {text}"))
            }
        }
    }
    Some(())
}
