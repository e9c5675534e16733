//! Starts her, kills her at a random point, and starts her again.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use super::audit::Database;
use super::load::{self, Book, TELEGRAM_CHATS};
use super::work_item::obey;
use crate::support::http::{Http, Mirror};
use crate::support::telegram::FakeTelegram;
use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(60);

/// When a kill falls. Most go by her progress and not by the clock, so that a slow machine sees the same mix.
#[derive(Debug)]
enum Moment {
    /// At this share of the time that a start takes, which includes recovering from the last kill.
    Starting(f64),
    /// Once the event log has grown by this many bytes.
    Logged(u64),
    /// While a change to files is being applied.
    Applying,
    /// While a change to files is being undone.
    Undoing,
    /// This long after she is asked to stop, when she finishes her turns and syncs her files.
    Stopping(Duration),
}

/// How many kills there were, and how many of them found such work under way.
#[derive(Debug, Default)]
pub struct Hits {
    kills: u64,
    starting: u64,
    stopping: u64,
    turns: u64,
    approvals: u64,
    jobs: u64,
    file_changes: u64,
    drafts: u64,
    undos: u64,
}

pub struct Storm {
    pub alice: Alice,
    pub telegram: FakeTelegram,
    /// Where the HTTP writes go.
    pub server: Mirror,
    pub book: Mutex<Book>,
    pub hits: Hits,
    random: StdRng,
    /// The id of a job that runs every second.
    ticker: String,
    start_takes: Duration,
}

impl Storm {
    pub fn new(seed: u64) -> Self {
        let (mut alice, server) = (Alice::new(), Mirror::start());
        let telegram =
            alice.join_telegram(json!({"chatIds": TELEGRAM_CHATS, "ownerIds": [], "mention": "never"}));
        alice.replace(
            "alice.toml",
            "grants.ask_hosts = true # asks",
            &format!("grants.http = [\"{}\"] # asks", server.url),
        );
        alice.set("model", "context_window = 10_000_000");
        alice.set("policy", "messages_per_minute = 10_000");
        let limits = ["chat", "stranger_chat", "day"].map(|key| format!("{key} = 1_000_000_000_000"));
        alice.configure(&format!("[budget]\n{}", limits.join("\n")));
        for unused in ["files", "reason", "skills", "schedule", "project-brief", "a2a", "agents"] {
            alice.set(&format!("addons.{unused}"), "enabled = false");
        }
        let url = server.url.clone();
        alice.model.respond_with(move |seen| obey(seen, &url));

        let daemon = alice.start();
        let job = daemon.post("/api/jobs", json!({"prompt": "tick", "every": "1s"})).ok();
        daemon.stop();
        Self {
            ticker: job["id"].as_str().unwrap().into(),
            book: Mutex::new(Book::new(seed, alice.home())),
            random: StdRng::seed_from_u64(!seed),
            hits: Hits::default(),
            start_takes: Duration::from_millis(100),
            alice,
            telegram,
            server,
        }
    }

    /// Kills her `kills` times, and more if it takes that to hit every kind of work.
    pub fn rage(&mut self, kills: u64) {
        let has_missed = |hits: &Hits| {
            [hits.turns, hits.approvals, hits.jobs, hits.file_changes, hits.drafts, hits.undos].contains(&0)
        };
        while self.hits.kills < kills || has_missed(&self.hits) {
            assert!(self.hits.kills < kills + 100, "some work is never hit: {:?}", self.hits);
            let moment = match self.random.random_range(0..10) {
                // Even the shortest run has one of these.
                kind if kind < 2 || self.hits.kills == 5 => {
                    Moment::Starting(self.random.random_range(0.3..1.5))
                }
                2..4 => Moment::Applying,
                4 => Moment::Undoing,
                _ if self.hits.kills >= kills && self.hits.undos == 0 => Moment::Undoing,
                5 => Moment::Stopping(Duration::from_millis(self.random.random_range(0..400))),
                _ => Moment::Logged(self.random.random_range(0..16_000)),
            };
            let delay = Duration::from_micros(1 << self.random.random_range(5..14));
            if self.live_until(&moment, delay) {
                self.look_at_remains(&moment);
            }
            self.alice.model.forget_requests();
        }
    }

    /// Returns whether she was killed, since a stop may be over first.
    fn live_until(&mut self, moment: &Moment, delay: Duration) -> bool {
        let log = fs::File::options().append(true).open(self.alice.folder.path().join("daemon.log")).unwrap();
        let (began, logged) = (Instant::now(), self.log_size());
        let child = self.alice.command(&["run", "--port", "0"]).stderr(log).spawn().unwrap();
        let mut daemon = Daemon { child, http: Http::new("", None) };
        let kill = |mut daemon: Daemon| {
            daemon.child.kill().unwrap();
            let status = daemon.child.wait().unwrap();
            let has_stopped = status.success() && matches!(moment, Moment::Stopping(_));
            assert!(has_stopped || status.signal() == Some(9), "she ended by herself:\n{}", self.alice.log());
            !has_stopped
        };
        if let Moment::Starting(share) = moment {
            sleep(self.start_takes.mul_f64(*share));
            return kill(daemon);
        }

        let mut link = String::new();
        BufReader::new(daemon.child.stdout.as_mut().unwrap()).read_line(&mut link).unwrap();
        let (url, token) =
            link.trim().split_once("/#token=").unwrap_or_else(|| panic!("{}", self.alice.log()));
        let (http, start_took) = (Http::new(url, Some(token)), began.elapsed());
        let was_killed = scope(|threads| {
            threads.spawn(|| load::send_items(&http, &self.telegram, &self.book));
            threads.spawn(|| while load::answer_one(&http, &self.book).is_some() {});
            threads.spawn(|| while load::undo_one(&http, &self.book).is_some() {});
            let has_come = || match moment {
                Moment::Logged(bytes) => self.log_size().abs_diff(logged) > *bytes,
                Moment::Stopping(_) => self.log_size().abs_diff(logged) > 6000,
                // On a slow machine the owner may have nothing to undo for a long time.
                Moment::Undoing if began.elapsed() > PATIENCE / 2 => true,
                Moment::Undoing => self.book.lock().is_undoing && self.is_applying(),
                _ => self.is_applying(),
            };
            while !has_come() && began.elapsed() < PATIENCE {
                sleep(Duration::from_micros(500));
            }
            if let Moment::Stopping(grace) = moment {
                daemon.signal(rustix::process::Signal::TERM);
                sleep(*grace);
            }
            sleep(delay);
            kill(daemon)
        });
        assert!(began.elapsed() < PATIENCE, "she is stuck before {moment:?}: {:?}", self.book.lock().faults);
        self.start_takes = start_took;
        was_killed
    }

    fn log_size(&self) -> u64 {
        fs::metadata(self.alice.path("data/event-log/events.jsonl")).map_or(0, |file| file.len())
    }

    pub fn is_applying(&self) -> bool {
        let journals = fs::read_dir(self.alice.path("data/journal")).into_iter().flatten().flatten();
        journals.into_iter().any(|journal| journal.file_name() != "lock")
    }

    fn look_at_remains(&mut self, moment: &Moment) {
        self.hits.kills += 1;
        self.hits.starting += u64::from(matches!(moment, Moment::Starting(_)));
        self.hits.stopping += u64::from(matches!(moment, Moment::Stopping(_)));
        let database = Database::copy_of(&self.alice).unwrap_or_else(|fault| panic!("{fault}"));
        let has = |rows: &str| u64::from(!database.texts(&format!("SELECT doc FROM {rows}")).is_empty());
        self.hits.turns += has("inbox WHERE open");
        self.hits.jobs += has("inbox WHERE open AND doc ->> 'job' IS NOT NULL");
        self.hits.approvals += has("approvals WHERE pending");
        self.hits.drafts += has("drafts WHERE key IS NOT NULL");
        self.hits.undos += has("changes WHERE state = 'undoing'");
        self.hits.file_changes += u64::from(self.is_applying());
    }

    /// Lets her finish everything, and stops her in good order.
    pub fn clear_up(&self) {
        let daemon = self.alice.start();
        daemon.post(&format!("/api/jobs/{}/remove", self.ticker), json!({})).ok();
        load::resend(&daemon, &self.telegram, &self.book).unwrap();
        let is_idle = || {
            self.telegram.unconfirmed() == 0
                && daemon.get("/api/jobs").ok() == json!([])
                && load::open_turns(&daemon) == Some(0)
                && daemon.get("/api/status").ok()["undelivered"] == 0
        };
        let began = Instant::now();
        while !is_idle() && began.elapsed() < 2 * PATIENCE {
            load::answer_one(&daemon, &self.book).unwrap();
        }
        let status = daemon.get("/api/status").ok();
        if !is_idle() || status["status"] != "ok" {
            self.book.lock().faults.push(format!("she does not come to rest: {}", status["problems"]));
        }
        daemon.stop();
    }
}
