//! Installing and updating an addon from the console.
//!
//! The work is done by `alice addon add` or `update` in a child process, whose words and questions the page
//! shows. That child holds the component while it waits, so what it installs is what it showed.

mod child;

use std::path::Path;

use alice_agent::text::random_code;
use alice_agent::{AgentError, Result};
use axum::Json;
use axum::body::Bytes;
use axum::extract::Query;
use futures_util::{Stream, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, watch};
use tokio::task::block_in_place;

use super::{Done, Operator, Route};
use crate::home::settings::expand_tilde;
use crate::terminal::relay::{Kind, Line, Message};
use child::{Child, Folder};

pub const START: Route<Json<Request>, Started> = Route::post("/api/install");
/// Its body is the file, and `source` is the file's name.
pub const UPLOAD: Route<Query<Request>, Started> = Route::post("/api/install/file");
pub const FOLLOW: Route<(), Option<Install>> = Route::get("/api/install/stream");
pub const ANSWER: Route<Json<Answer>, Done> = Route::post("/api/install/answer");
pub const CLOSE: Route<Json<Started>, Done> = Route::post("/api/install/close");

/// How long an install may take, with the owner's answers.
const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3600);
const MAX_ANSWER_BYTES: usize = 16 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// As the command takes it. Without one, an update looks where the addon came from.
    source: Option<String>,
    /// The installed addon of which this is another version.
    update: Option<String>,
    /// The name to install a new addon under.
    name: Option<String>,
    sha256: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Started {
    id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    id: String,
    /// The question's `number`, so that one answer can never be taken for the next.
    question: usize,
    answer: String,
}

#[derive(Clone, Serialize)]
pub struct Install {
    id: String,
    update: Option<String>,
    steps: Vec<Step>,
    stage: Stage,
}

#[derive(Clone, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Step {
    Said {
        lines: Vec<Line>,
    },
    /// A secret is never kept as the answer.
    Answered {
        lines: Vec<Line>,
        answer: Option<String>,
    },
}

#[derive(Clone, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Stage {
    Working,
    Asking { number: usize, kind: Kind, lines: Vec<Line> },
    Done,
    Failed { cause: String },
}

/// The one install that is under way, or has ended and not been closed.
#[derive(Default)]
pub(super) struct Installer {
    shown: watch::Sender<Option<Install>>,
    /// Takes answers to the child. Dropping it ends the child.
    answers: Mutex<Option<mpsc::UnboundedSender<String>>>,
}

impl Installer {
    /// Does nothing once another install has taken the place of `id`.
    fn update(&self, id: &str, change: impl FnOnce(&mut Install)) {
        self.shown.send_if_modified(|shown| shown.as_mut().filter(|it| it.id == id).map(change).is_some());
    }

    /// Passes on what the child says and is told, until it ends.
    async fn relay(
        &self,
        id: &str,
        child: &mut Child,
        mut answers: mpsc::UnboundedReceiver<String>,
    ) -> Result<Stage> {
        let mut failure = None;
        loop {
            tokio::select! {
                answer = answers.recv() => match answer {
                    Some(answer) => child.answer(&answer).await?,
                    None => return Ok(Stage::Failed { cause: "it was cancelled".into() }),
                },
                message = child.next() => match message? {
                    Some(Message::Said(lines)) => self.update(id, |it| it.steps.push(Step::Said { lines })),
                    Some(Message::Asked(kind, lines)) => {
                        self.update(id, |it| it.stage = Stage::Asking { number: it.steps.len(), kind, lines });
                    }
                    Some(Message::Failed(cause)) => failure = Some(cause),
                    None => break,
                },
            }
        }
        Ok(failure.or(child.failure().await?).map_or(Stage::Done, |cause| Stage::Failed { cause }))
    }
}

impl Request {
    /// The arguments after `alice addon`. Each value is attached to its flag or follows `--`, so none can be a flag.
    fn arguments(&self, is_upload: bool) -> Result<Vec<String>> {
        if self.source.is_none() && self.update.is_none() {
            return Err(AgentError::Invalid("choose a file, or say where the addon is".into()));
        }
        let mut arguments =
            vec![if self.update.is_some() { "update" } else { "add" }.into(), "--relay".into()];
        arguments.extend(is_upload.then(|| "--uploaded".to_owned()));
        arguments.extend(self.name.iter().map(|name| format!("--name={name}")));
        arguments.extend(self.sha256.iter().map(|digest| format!("--sha256={digest}")));
        arguments.push("--".into());
        arguments.extend(self.update.clone());
        arguments.extend(self.source.iter().map(|source| match is_upload {
            true => format!("./{source}"),
            false => expand_tilde(source).to_string_lossy().into_owned(),
        }));
        Ok(arguments)
    }
}

pub async fn start(operator: Operator, request: Request) -> Result<Started> {
    begin(operator, request, Folder::new()?, false)
}

pub async fn upload(operator: &Operator, request: Request, content: Bytes) -> Result<Started> {
    let name = request.source.as_deref().filter(|name| Path::new(name).file_name() == Some(name.as_ref()));
    let name = name.ok_or_else(|| AgentError::Invalid("`source` must be the file's plain name".into()))?;
    let folder = Folder::new()?;
    block_in_place(|| folder.put(name, &content))?;
    begin(operator.clone(), request, folder, true)
}

fn begin(operator: Operator, request: Request, folder: Folder, is_upload: bool) -> Result<Started> {
    let killed = operator.agent.env.switch.next_engagement();
    operator.check_not_killed()?;
    operator.check_not_stopping()?;
    let (id, (sender, answers)) = (random_code(8), mpsc::unbounded_channel());
    let mut child = Child::start(&operator.agent.env.home, &request.arguments(is_upload)?, folder)?;
    {
        let mut current = operator.installer.answers.lock();
        let install =
            Install { id: id.clone(), update: request.update, steps: Vec::new(), stage: Stage::Working };
        operator.installer.shown.send_replace(Some(install));
        *current = Some(sender);
    }
    let started = Started { id: id.clone() };
    tokio::spawn(async move {
        let failed = |cause: &str| Stage::Failed { cause: cause.into() };
        let stage = tokio::select! {
            biased;
            () = killed.cancelled() => failed("the kill switch stopped it"),
            () = operator.closing.cancelled() => failed("Alice was stopped"),
            () = tokio::time::sleep(TIMEOUT) => failed("it was not finished within an hour"),
            ended = operator.installer.relay(&id, &mut child, answers) => {
                ended.unwrap_or_else(|error| failed(&error.to_string()))
            }
        };
        drop(child);
        operator.installer.update(&id, |install| install.stage = stage);
    });
    Ok(started)
}

/// The install as it is, and again after each change.
pub async fn follow(operator: Operator, (): ()) -> Result<impl Stream<Item = Option<Install>>> {
    let mut shown = operator.installer.shown.subscribe();
    shown.mark_changed();
    Ok(stream::unfold(shown, |mut shown| async {
        shown.changed().await.ok()?;
        let install = shown.borrow_and_update().clone();
        Some((install, shown))
    }))
}

pub async fn answer(operator: Operator, Answer { id, question, answer }: Answer) -> Result<Done> {
    operator.check_not_killed()?;
    if answer.len() > MAX_ANSWER_BYTES {
        return Err(AgentError::Invalid(format!("an answer can have at most {MAX_ANSWER_BYTES} bytes")));
    }
    let (answer, mut is_taken) = (answer.trim().to_owned(), false);
    let sender = operator.installer.answers.lock();
    operator.installer.update(&id, |install| {
        if let Stage::Asking { number, kind, lines } = install.stage.clone()
            && number == question
        {
            let answer = (kind != Kind::Secret || answer.is_empty()).then(|| answer.clone());
            install.steps.push(Step::Answered { lines, answer });
            (install.stage, is_taken) = (Stage::Working, true);
        }
    });
    let sent = sender.as_ref().filter(|_| is_taken).and_then(|sender| sender.send(answer).ok());
    sent.map(|()| Done {}).ok_or_else(|| AgentError::Conflict("that question is no longer open".into()))
}

/// Cancels an install, or puts away one that has ended.
pub async fn close(operator: Operator, Started { id }: Started) -> Result<Done> {
    let mut sender = operator.installer.answers.lock();
    if operator.installer.shown.send_if_modified(|shown| shown.take_if(|it| it.id == id).is_some()) {
        *sender = None;
    }
    Ok(Done {})
}
