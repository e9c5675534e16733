//! The run of an added program. It is a recorded call of its own, and an input of its caller's.

use std::sync::Arc;

use super::{Invocation, Recorder, Report};
use crate::denial::Denials;
use crate::log::Log;
use crate::programs::{CommandLine, Launch, Pipes, Transcript, size, takes_same_input, write_again};
use crate::tape::{Asked, Command, ENTRY_BYTES, Handover, Outcome, Request, Run, Unrecorded};

fn request(command: &CommandLine) -> Request {
    Request { line: format!("run {:?} in {}", command.arguments, command.directory), ..Request::default() }
}

pub(super) struct TapedRun {
    own: Recorder,
    /// With the run's place among those of the caller.
    caller: Option<(Recorder, usize)>,
    transcript: Arc<Transcript>,
    handover: Handover,
}

impl TapedRun {
    /// Returns `None` unless `call` is that of an added program with a recorder.
    pub(super) fn begin(call: &mut Invocation, caller: Option<&Recorder>, pipes: &Pipes) -> Option<Self> {
        let (own, handover) = (call.recorder.clone()?, Handover::default());
        let nested = call.nested.as_mut()?;
        let line = nested.launch.as_ref().filter(|launch| launch.is_added)?.command.clone();
        nested.handover = Some(handover.clone());
        own.begin(call);
        let caller = caller.and_then(|caller| {
            caller.tape().note_request(&request(&line));
            let index = caller.tape().keep(ENTRY_BYTES, |taken| {
                taken.inputs.runs.push(Run::default());
                taken.inputs.runs.len() - 1
            });
            Some((caller.clone(), index?))
        });
        let CommandLine { arguments, environment, directory } = line;
        let command = Command { arguments, environment, directory, ..Command::default() };
        own.tape().json(&command);
        let transcript = Arc::new(Transcript::new(command, own.tape().max_bytes()));
        pipes.transcribe(transcript.clone());
        Some(Self { own, caller, transcript, handover })
    }

    pub(super) async fn end(self, report: &Report<u8>, pipes: &Pipes) {
        let Self { own, caller, transcript, handover } = self;
        let (command, mut streams) = transcript.take().unwrap_or_else(|| {
            let tapes = caller.iter().map(|(caller, _)| caller.tape()).chain([own.tape()]);
            tapes.for_each(|tape| tape.abandon(Unrecorded::TooLarge(tape.max_bytes())));
            Default::default()
        });
        streams.status = report.result.as_ref().ok().copied();
        let (bytes, denials) = (size(&command, &streams), own.denials().take());
        if pipes.is_output_closed() {
            own.tape().abandon(Unrecorded::Unrepeatable("its caller did not read all of its output"));
        }
        own.tape().reserve(bytes as u64);
        let run = caller.as_ref().map(|_| Run {
            command: Command { environment: Vec::new(), ..command.clone() },
            streams: streams.clone(),
            denials: denials.clone(),
            ..Run::default()
        });
        let outcome =
            Outcome { streams: Some(streams), denials, fuel: report.usage.fuel, ..Outcome::default() };
        own.end(Asked::Program(command), outcome, report.result.as_ref().err()).await;
        let Some(((caller, index), run)) = caller.zip(run) else { return };
        let left = caller.take_over(&handover);
        caller.tape().json(&left);
        caller
            .tape()
            .keep(bytes, |taken| taken.inputs.runs.get_mut(index).map(|kept| *kept = Run { left, ..run }));
    }
}

/// Stands in for an added program in its caller's replay, and returns the status to exit with.
pub(super) fn stand_in(
    caller: Recorder,
    launch: Launch,
    denials: Denials,
) -> impl Future<Output = u8> + Send {
    let (tape, command) = (caller.tape().clone(), &launch.command);
    let asked = request(command);
    tape.note_request(&asked);
    let is_same =
        |run: &&Run| run.command.arguments == command.arguments && run.command.directory == command.directory;
    let runs: Vec<_> = tape.recorded().into_iter().flat_map(|inputs| &inputs.runs).filter(is_same).collect();
    let run = tape.next(&asked.line, &runs).map(|run| Run::clone(run));
    async move {
        let Some(run) = run else {
            tape.miss(&format!("the {}", asked.line));
            return 1;
        };
        if !takes_same_input(&launch, &run.command).await {
            tape.miss(&format!("the {} with this input", asked.line));
            return 1;
        }
        write_again(&launch, &run, &Log::new(&Default::default(), None)).await;
        run.denials.into_iter().for_each(|denial| denials.record(denial));
        caller.leave_again(run.left).await;
        run.streams.status.unwrap_or(1)
    }
}
