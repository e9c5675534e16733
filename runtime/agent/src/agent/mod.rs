//! One running instance. It builds the parts from the bottom up, starts and stops them, and hands them out.

mod doctor;
mod metrics;
mod monitor;
mod reload;
mod storage;
mod sweep;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use alice_sandbox::{Sandbox, SandboxOptions, Slots};
use alice_store::{Clock, DataDir, KillFile, Store};
use tokio::sync::mpsc::UnboundedReceiver;

use doctor::Doctor;
use monitor::Monitor;
pub use monitor::{Finding, Level, Status};
use reload::{Reloader, Watcher};
use storage::Storage;
use sweep::KillSweep;

use crate::addons::{Bundled, BundledProgram, Catalog, Loader, Programs, Registry, Skills};
use crate::calls::drafts::{Drafts, Shelf};
use crate::calls::{Approvals, Calls, Changes, Committer, Memory, ToolRunner, Undo};
use crate::channels::{Channels, Notifier, Outbox, Pairing, RequestFiles, Streams, WithPreview};
use crate::chats::{Chats, Feeds, Media};
use crate::env::{Env, Switch, Trip};
use crate::error::Result;
use crate::home::Home;
use crate::jobs::{Jobs, Reports};
use crate::models::Models;
use crate::recordings::Recordings;
use crate::scheduler::{Heartbeat, JobStarter, Scheduler};
use crate::search::Search;
use crate::supervisor::{ConnectorRuntime, Supervisor};
use crate::turns::asking::Asker;
use crate::turns::{
    Budget, Commands, HealthBoard, Inbox, Intake, Offers, OwnTools, Prompts, Queue, Recall, Replies,
    Resender, SubTurns, Timelines, TurnRunner, Voice,
};

const TICK: Duration = Duration::from_millis(200);
const TICKS_BETWEEN_CLEANUPS: u32 = 300;

pub struct Options {
    pub bundled: &'static [Bundled],
    pub programs: &'static [BundledProgram],
    /// The binary whose hidden `compile` and `model-worker` commands run as children.
    pub executable: PathBuf,
    /// Listen to the connectors and take up unfinished work. A single command does neither.
    pub daemon: bool,
    pub clock: Arc<dyn Clock>,
    /// Replaces the owner's workspace on every surface.
    pub workspace: Option<PathBuf>,
    /// Start with the kill switch engaged.
    pub killed: bool,
}

impl Options {
    fn child(&self, command: &str) -> Vec<OsString> {
        vec![self.executable.clone().into(), command.into()]
    }
}

/// The fields are in the order of the layers. No part refers back to this.
pub struct Agent {
    pub env: Arc<Env>,
    models: Arc<Models>,
    pub search: Arc<Search>,
    pub feeds: Arc<Feeds>,
    pub chats: Arc<Chats>,
    pub media: Arc<Media>,
    pub channels: Arc<Channels>,
    pub pairing: Arc<Pairing>,
    pub notifier: Arc<Notifier>,
    outbox: Arc<Outbox>,
    pub registry: Arc<Registry>,
    pub catalog: Arc<Catalog>,
    pub skills: Arc<Skills>,
    pub jobs: Arc<Jobs>,
    pub recordings: Arc<Recordings>,
    pub calls: Arc<Calls>,
    pub undo: Arc<Undo>,
    pub memory: Memory,
    pub inbox: Arc<Inbox>,
    pub budget: Arc<Budget>,
    pub prompts: Arc<Prompts>,
    pub intake: Arc<Intake>,
    pub resender: Resender,
    pub timelines: Timelines,
    pub queue: Arc<Queue>,
    pub supervisor: Arc<Supervisor>,
    pub scheduler: Scheduler,
    pub reloader: Arc<Reloader>,
    pub kill: Arc<KillSweep>,
    pub storage: Storage,
    pub monitor: Arc<Monitor>,
    pub doctor: Doctor,
}

/// Builds a part from the variables that have the names of its fields, each cloned.
macro_rules! part {
    ($part:ident { $($shared:ident),* $(; $($own:ident: $value:expr),*)? }) => {
        $part { $($shared: $shared.clone(),)* $($($own: $value,)*)? }
    };
}

impl Agent {
    pub async fn start(home: Home, data: DataDir, options: Options) -> Result<Arc<Self>> {
        let health = Arc::new(HealthBoard::default());
        let (agent, trips) = Self::build(&home, data, &options, &health)?;
        let (agent, tasks) = (&agent, &agent.env.tasks);
        let monitor = agent.monitor.clone();
        tasks.spawn_background(async move { health.publish(|| monitor.summary()).await });
        tasks.spawn_background(agent.kill.clone().sweep_trips(trips));
        agent.supervisor.reconcile();
        // On a full disk this fails, and she must still come up to say so.
        if let Err(error) = agent.recover(options.killed).await {
            tracing::error!("unfinished work could not be taken up: {error}");
        }
        tasks.spawn_background(agent.clone().keep_ticking());
        tasks.spawn_background(storage::check_daily(agent.env.clone()));
        Ok(agent.clone())
    }

    fn build(
        home: &Home,
        data: DataDir,
        options: &Options,
        health: &Arc<HealthBoard>,
    ) -> Result<(Arc<Self>, UnboundedReceiver<Trip>)> {
        let (watcher, config) = Watcher::load(home)?;
        options.workspace.as_deref().map(|folder| config.workspace_at(folder)).transpose()?;
        let (kill_file, kill_state) = KillFile::open(&data)?;
        let store = Store::open(data, &config.identity.id, options.clock.clone())?;
        let sizes = &config.sandbox;
        let sandbox = Sandbox::new(SandboxOptions {
            cache_dir: sizes.cache_dir.clone(),
            compiler: options.child("compile"),
            slots: Slots {
                connectors: sizes.connectors,
                running: sizes.running,
                waiting: sizes.waiting,
                ..Slots::default()
            },
            max_memory: sizes.max_memory.0,
        })?;
        let is_killed = options.killed || options.daemon && kill_state.started_engaged;
        let (switch, trips) = Switch::new(sandbox.kill_switch().clone(), kill_file, kill_state, is_killed);
        let models = Models::new(&config, options.child("model-worker"));
        let env =
            Env::new(config, store, switch, options.clock.clone(), options.daemon, options.workspace.clone());

        let search = Search::new(&env, options.child("model-worker"));
        let feeds = Feeds::new(&env);
        let chats = Chats::new(&env, &feeds);
        let media = Arc::new(part!(Media { env; lent: Default::default() }));

        let channels = Channels::new(&env);
        let pairing = Arc::new(part!(Pairing { env }));
        let streams = Streams::new(&env, &channels);
        let notifier = Arc::new(part!(Notifier { env, channels, streams }));

        let loader =
            part!(Loader { sandbox; bundled: options.bundled, executable: options.executable.clone() });
        let registry = Registry::new(&env, &notifier, loader);
        let catalog = Arc::new(part!(Catalog { env, registry }));
        let programs = Programs::new(&env, &registry, &sandbox, options.programs);
        let skills = Skills::new(&env, &catalog, &programs);
        let recordings = Recordings::new(&env);
        let jobs = Arc::new(part!(Jobs { env, channels }));
        let reports = Arc::new(part!(Reports { env, models, channels, notifier }));

        let approvals = Approvals::new(&env, &notifier);
        let previews = approvals.clone();
        let with_preview: WithPreview = Box::new(move |approval| {
            let previews = previews.clone();
            Box::pin(async move { previews.with_preview(approval).await })
        });
        let files = part!(RequestFiles { env, media; with_preview: with_preview });
        let outbox = Outbox::new(&env, &channels, &streams, files);
        let committer = Committer::new(&env, &registry, &notifier);
        let undo = Arc::new(part!(Undo { env, committer }));
        let changes = Arc::new(part!(Changes { env, channels, approvals, committer }));
        let drafts = Drafts::new(&env, &changes);
        // Alice's own tools ask the model, so they are built from parts of `turns` and handed down.
        let budget = Budget::new(&env, &notifier);
        let prompts = Arc::new(part!(Prompts { env, models, catalog, programs, skills }));
        let sub_turns = part!(SubTurns { env, models, feeds; asker: Asker::new(&env, &notifier, &budget) });
        let runner = Arc::new(part!(ToolRunner { env, sandbox, registry, catalog, programs, skills, jobs,
            search, recordings;
            host_tools: Arc::new(OwnTools { sub_turns, prompts: prompts.clone(), search: search.clone() })
        }));
        let calls =
            part!(Calls { env, media, approvals, runner, changes, drafts; changed: Default::default() });
        let calls = env.store.subscribe(calls);

        let inbox = Inbox::new(&env, &reports);
        let runner = part!(TurnRunner { env, models, feeds, channels, jobs, calls, inbox, budget, prompts;
            voice: Voice::new(&env, &models),
            recall: part!(Recall { env, search }),
            offers: part!(Offers { env, calls }),
            commands: part!(Commands { env, channels, catalog, skills, calls, undo, inbox, health; shelf: part!(Shelf { env, registry }) }),
            asker: Asker::new(&env, &notifier, &budget),
            replies: Arc::new(part!(Replies { env, channels, streams, notifier, inbox }))
        });
        let queue = Queue::new(&env, &feeds, runner);
        let intake =
            Arc::new(part!(Intake { env, feeds, media, channels, pairing; rates: Default::default() }));

        let resender = part!(Resender { env, channels, inbox, intake });
        let timelines = part!(Timelines { env, feeds });

        let runtime = Arc::new(part!(ConnectorRuntime {
            env,
            sandbox,
            registry,
            feeds,
            chats,
            media,
            calls,
            inbox,
            intake
        }));
        let supervisor = Arc::new(part!(Supervisor { env, channels, registry, runtime }));
        let heartbeat = part!(Heartbeat { env, models, channels, reports, intake });
        let scheduler =
            Scheduler::new(&env, part!(JobStarter { env, channels, jobs, reports, intake }), heartbeat);

        let reloader = Arc::new(
            part!(Reloader { env, models, search, notifier, registry, supervisor; watcher: watcher.into() }),
        );
        let kill =
            Arc::new(part!(KillSweep { env, models, search, registry, inbox; cleanup: Default::default() }));
        let storage = part!(Storage { env, feeds, media, recordings, inbox });
        let monitor = Arc::new(part!(Monitor {
            env,
            models,
            search,
            channels,
            registry,
            skills,
            budget,
            queue,
            reloader
        }));
        let doctor = part!(Doctor { env, models, channels, registry, jobs, prompts, supervisor, monitor });

        let agent = part!(Self {
            search,
            env, models, feeds, chats, media, channels, pairing, notifier, outbox, registry, catalog, skills,
            jobs, calls, undo, inbox, budget, prompts, intake, queue, supervisor, reloader, kill, monitor,
            recordings;
            memory: part!(Memory { env, search, committer }),
            scheduler: scheduler, storage: storage, doctor: doctor, resender: resender, timelines: timelines
        });
        Ok((Arc::new(agent), trips))
    }

    /// Takes up what the last run left unfinished.
    async fn recover(&self, is_started_killed: bool) -> Result<()> {
        self.storage.prepare().await?;
        self.undo.recover().await;
        self.calls.changes.committer.recover().await?;
        self.undo.expire().await;
        if self.env.is_daemon {
            self.kill.settle_at_start(is_started_killed).await?;
            if !self.env.switch.is_killed() {
                self.queue.resume()?;
            }
        }
        Ok(())
    }

    async fn keep_ticking(self: Arc<Self>) {
        for tick in (0..TICKS_BETWEEN_CLEANUPS).cycle() {
            tokio::time::sleep(TICK).await;
            self.tick().await;
            if tick == 0 {
                self.feeds.forget_idle();
                self.intake.rates.forget_idle(self.env.now());
                self.storage.expire();
                // This may wait for a large change or a backup, which the other timers must not.
                let undo = self.undo.clone();
                self.env.tasks.spawn_background(async move { undo.expire().await });
            }
        }
    }

    /// Does whatever the clock or an edit has made due.
    pub async fn tick(&self) {
        self.reloader.reload_if_edited();
        let delivered = self.calls.approvals.expire().await.and_then(|()| self.outbox.deliver_due());
        if self.env.is_daemon {
            self.queue.retry_stalled();
        }
        if let Err(error) = self.scheduler.start_due().await.and(delivered) {
            tracing::debug!("will try again: {error}");
        }
    }

    /// Ends what still runs, and gives up the home.
    pub async fn stop(&self) {
        self.env.tasks.stopped.cancel();
        self.models.stop();
        self.search.stop();
        self.env.tasks.drain(Duration::from_secs(10)).await;
        self.recordings.flush().await;
        self.env.store.close();
    }
}
