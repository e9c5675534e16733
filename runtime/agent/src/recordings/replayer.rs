//! Judges a version of an addon by a recorded call. It needs no home.

use std::sync::Arc;

use alice_sandbox::recording::{
    Asked, Difference, Outcome, Recording, Replay, Replayed, Setup, differences, mask,
};
use alice_sandbox::{Addon, Authority, Failure, Sandbox, Scrubber};
use serde_json::{Map, Value, json};

use crate::addons::{BundledProgram, BundledSet, check_arguments, with_settings};
use crate::config::Config;

pub enum Verdict {
    Compared {
        differences: Vec<Difference>,
        /// Before and now.
        fuel: (u64, u64),
    },
    /// The call says nothing about this version, for this reason.
    Skipped(&'static str),
}

pub struct Replayer {
    sandbox: Sandbox,
    programs: Arc<BundledSet>,
    scrubber: Scrubber,
}

impl Replayer {
    /// `sandbox` must be able to run the addons that it is then given.
    pub fn new(sandbox: &Sandbox, programs: &[BundledProgram]) -> Self {
        let programs = Arc::new(BundledSet::new(sandbox, programs));
        Self { sandbox: sandbox.clone(), programs, scrubber: Scrubber::default() }
    }

    /// Keeps a home's secrets out of the verdicts. An addon may decode one from an input in which it was not found.
    pub fn masking(self, config: &Config) -> Self {
        Self { scrubber: Scrubber::new(config.secret_values()), ..self }
    }

    /// Masks the secrets in what a run gave out, and returns whether there were any.
    pub fn mask(&self, replayed: &mut Replayed) -> bool {
        let mut json = json!([replayed.outcome, replayed.missing]);
        let is_masked = mask(&mut json, &self.scrubber);
        if is_masked {
            *replayed = match serde_json::from_value(json) {
                Ok((outcome, missing)) => Replayed { outcome, missing },
                Err(_) => Failure::new("denied", "It gave out a secret that cannot be masked.").into(),
            };
        }
        is_masked
    }

    async fn run_masked(&self, recording: &Arc<Recording>, addon: &Addon) -> Replayed {
        let mut replayed = self.run(recording, addon).await;
        self.mask(&mut replayed);
        replayed
    }

    /// Runs `addon` under the recorded grants, so that it is refused what the recorded version would have been.
    pub async fn run(&self, recording: &Arc<Recording>, addon: &Addon) -> Replayed {
        let mut asked = recording.call.clone();
        if let Err(failure) = check_call(&mut asked, addon) {
            return failure.into();
        }
        let settings = settings(&recording.setup, addon);
        let requested = with_settings(addon.grantable(), &settings);
        let authority =
            match Authority::new(&recording.addon, &requested, &recording.setup.grants, Vec::new()) {
                Ok(authority) => authority,
                Err(error) => return Failure::new("invalid", error).into(),
            };
        let (sandbox, programs, recording) = (&self.sandbox, self.programs.clone(), recording.clone());
        Replay { sandbox, addon, recording, asked, authority, settings: settings.into(), programs }
            .run()
            .await
    }

    /// Compares `addon` with what was recorded, whatever the cause of a difference.
    pub async fn test(&self, recording: &Arc<Recording>, addon: &Addon) -> Verdict {
        compare(recording, &recording.outcome.clone().into(), &self.run_masked(recording, addon).await)
    }

    /// As [`Self::test`], but it blames `addon` for no difference that the recorded version has too. That happens
    /// where a secret was masked, or where the call depended on the timing of its programs.
    pub async fn judge(
        &self,
        recording: &Arc<Recording>,
        addon: &Addon,
        recorded: Option<&Addon>,
    ) -> Verdict {
        let (kept, replayed) =
            (Replayed::from(recording.outcome.clone()), self.run_masked(recording, addon).await);
        let verdict = compare(recording, &kept, &replayed);
        let again = match recorded {
            _ if !verdict.differs() => return verdict,
            Some(recorded) if recorded.digest == addon.digest => replayed.clone(),
            Some(recorded) => self.run_masked(recording, recorded).await,
            None if recording.is_masked => {
                return Verdict::Skipped(
                    "a secret in its input is masked, and the version that served it is gone",
                );
            }
            None => return verdict,
        };
        if !compare(recording, &kept, &again).differs() {
            return verdict;
        }
        // Two versions that both stumble over the mask have not been shown to be the same.
        let stumbles = !again.missing.is_empty() || has_failed(&again.outcome) && !has_failed(&kept.outcome);
        match compare(recording, &again, &replayed) {
            verdict if verdict.differs() || recording.is_masked && !stumbles => verdict,
            _ if recording.is_masked => {
                Verdict::Skipped("it does not work once the secret in its input is masked")
            }
            _ => Verdict::Skipped("the version that served it does not repeat it either"),
        }
    }
}

impl Verdict {
    pub fn differs(&self) -> bool {
        matches!(self, Self::Compared { differences, .. } if !differences.is_empty())
    }
}

fn compare(recording: &Recording, old: &Replayed, new: &Replayed) -> Verdict {
    let differences = differences(&recording.inputs, old, new);
    Verdict::Compared { differences, fuel: (old.outcome.fuel, new.outcome.fuel) }
}

fn has_failed(Outcome { output, streams, error, .. }: &Outcome) -> bool {
    error.is_some()
        || output.as_ref().is_some_and(|output| output.is_error)
        || streams.as_ref().is_some_and(|streams| streams.status != Some(0))
}

/// Converts the arguments, or fails, as a live call would before it reached the guest.
fn check_call(call: &mut Asked, addon: &Addon) -> Result<(), Failure> {
    match call {
        Asked::Program(_) if addon.exports.program => Ok(()),
        Asked::Program(_) => Err(Failure::new("not-found", "This version is not a program.")),
        Asked::Tool { name, arguments } => {
            let missing = || Failure::new("not-found", format!("This version has no tool `{name}`."));
            let tool = addon.tools.iter().find(|tool| tool.name == *name).ok_or_else(missing)?;
            Ok(check_arguments(tool, arguments)?)
        }
    }
}

/// The recorded settings that this version takes, with its own defaults where the config set nothing.
fn settings(setup: &Setup, addon: &Addon) -> Map<String, Value> {
    let recorded = setup.settings.as_object().cloned().unwrap_or_default();
    if addon.ordinary.is_some() {
        return recorded;
    }
    let values = addon.manifest.settings.iter().filter_map(|spec| {
        let (kept, default) = (recorded.get(&spec.name), spec.default.as_ref());
        let value = if setup.defaulted.contains(&spec.name) { default.or(kept) } else { kept.or(default) };
        Some((spec.name.clone(), value?.clone()))
    });
    values.collect()
}
