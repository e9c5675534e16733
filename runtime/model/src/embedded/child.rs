//! Starts the worker process when there is work, and gives it one order at a time.

use std::{ffi::OsString, io, process::Stdio, time::Duration};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{ChildStdin, ChildStdout, Command},
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    protocol::{Order, Report, Summary},
    unusable,
};
use crate::{ModelError, ModelOptions};

const IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);

struct Job {
    order: Order,
    reports: UnboundedSender<Result<Report, ModelError>>,
}

/// How to start the process.
#[derive(Clone)]
struct Launch {
    command: Vec<OsString>,
    variable: Option<(&'static str, &'static str)>,
}

/// Each model has a process of its own, so that none waits for another.
pub struct Child {
    launch: Launch,
    silence: Duration,
    /// After this long without work the process ends, which frees the model's memory.
    idle_timeout: Duration,
    supervisor: Mutex<Option<(UnboundedSender<Job>, AbortOnDropHandle<()>)>>,
}

impl Child {
    pub fn new(options: &ModelOptions) -> Self {
        Self::with_idle_timeout(options, IDLE_TIMEOUT)
    }

    pub fn with_idle_timeout(options: &ModelOptions, idle_timeout: Duration) -> Self {
        Self {
            launch: Launch { command: options.worker.clone(), variable: None },
            silence: options.timeout,
            idle_timeout,
            supervisor: Mutex::default(),
        }
    }

    /// Sets a variable in the process's environment.
    pub fn with_env(mut self, name: &'static str, value: &'static str) -> Self {
        self.launch.variable = Some((name, value));
        self
    }

    /// Runs one order. `on_report` returns whether to go on. Dropping the future also cancels the order.
    pub async fn run(
        &self,
        order: Order,
        mut on_report: impl FnMut(Report) -> bool,
    ) -> Result<Summary, ModelError> {
        let (reports, mut incoming) = unbounded_channel();
        self.submit(Job { order, reports });
        loop {
            match incoming.recv().await.ok_or(ModelError::Stopped)?? {
                Report::Done(summary) => return Ok(summary),
                Report::Failed(cause) => return Err(unusable(cause)),
                report => {
                    if !on_report(report) {
                        return Ok(Summary::default());
                    }
                }
            }
        }
    }

    pub fn stop(&self) {
        self.supervisor.lock().take();
    }

    fn submit(&self, job: Job) {
        let mut supervisor = self.supervisor.lock();
        let (queue, _) = supervisor.get_or_insert_with(|| {
            let (queue, jobs) = unbounded_channel();
            let task = tokio::spawn(supervise(self.launch.clone(), self.silence, self.idle_timeout, jobs));
            (queue, AbortOnDropHandle::new(task))
        });
        queue.send(job).ok();
    }
}

async fn supervise(
    launch: Launch,
    silence: Duration,
    idle_timeout: Duration,
    mut jobs: UnboundedReceiver<Job>,
) {
    let mut idle: Option<Process> = None;
    loop {
        let job = match timeout(idle_timeout, jobs.recv()).await {
            Ok(Some(job)) if job.reports.is_closed() => continue,
            Ok(Some(job)) => job,
            Ok(None) => return,
            Err(_) => {
                idle = None;
                continue;
            }
        };
        let alive = idle.take().and_then(Process::if_alive);
        let served = async { alive.map_or_else(|| Process::start(&launch), Ok)?.serve(&job, silence).await };
        match served.await {
            Ok(process) => idle = Some(process),
            Err(error) => drop(job.reports.send(Err(error))),
        }
    }
}

struct Process {
    child: tokio::process::Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    fn start(Launch { command, variable }: &Launch) -> Result<Self, ModelError> {
        let spawn = || {
            let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
            let mut command = Command::new(program);
            command.args(arguments).envs(*variable);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
            let mut child = command.spawn()?;
            let (input, output) =
                child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
            io::Result::Ok(Self { child, input, output: BufReader::new(output).lines() })
        };
        spawn().map_err(|error| unusable(format!("its process did not start ({error}). Restart Alice")))
    }

    fn if_alive(mut self) -> Option<Self> {
        matches!(self.child.try_wait(), Ok(None)).then_some(self)
    }

    async fn send(&mut self, order: &Order) -> Result<(), ModelError> {
        let line = serde_json::to_string(order).map_err(unusable)? + "\n";
        // If the process has died, the next read says how.
        self.input.write_all(line.as_bytes()).await.ok();
        Ok(())
    }

    /// Returns the process if it is fit for another job.
    async fn serve(mut self, job: &Job, silence: Duration) -> Result<Self, ModelError> {
        self.send(&job.order).await?;
        let mut cancelled = false;
        loop {
            let line = tokio::select! {
                line = timeout(silence, self.output.next_line()) => line,
                () = job.reports.closed(), if !cancelled => {
                    cancelled = true;
                    self.send(&Order::Cancel).await?;
                    continue;
                }
            };
            let Ok(Some(line)) = line.map_err(|_| ModelError::silent_for(silence))? else {
                self.child.start_kill().ok();
                let status = self.child.wait().await.map_err(unusable)?;
                return Err(unusable(format!("its process ended ({status}), perhaps for lack of memory")));
            };
            // A library may print lines of its own.
            let Ok(report) = serde_json::from_str(&line) else { continue };
            let last = matches!(report, Report::Done(_) | Report::Failed(_));
            job.reports.send(Ok(report)).ok();
            if last {
                return Ok(self);
            }
        }
    }
}
