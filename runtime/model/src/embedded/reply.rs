//! Puts the reply together. What was changed, what failed and what was denied is told from the calls' results,
//! and never by the model.

use alice_documents::markdown::fenced;

use super::{
    claims::{Fault, Guard},
    conversation::Step,
    plans::{self, Answer, Stop, Task},
    prompt::{self, MAX_SOURCE},
    words,
};
use crate::{Block, ModelError, Progress, markup::Sieve};

const NOTHING_DONE: &str = "I have not changed, saved or sent anything for this message.";
const READ_IN_PART: &str =
    "The text is too long for me, so I read only a part of it. A larger model can read it all.";
const MAX_QUOTED: usize = 300;
const MAX_RECALLED: usize = 2;

pub struct Reply<'a> {
    progress: &'a (dyn Fn(Progress) + Send + Sync),
    pub text: String,
    pub truncated: bool,
}

impl<'a> Reply<'a> {
    pub fn new(progress: &'a (dyn Fn(Progress) + Send + Sync)) -> Self {
        Self { progress, text: String::new(), truncated: false }
    }

    /// `stop` is why the rest of the message was not served.
    pub async fn write(
        &mut self,
        task: &mut Task<'_, '_>,
        answers: Vec<Answer>,
        stop: Option<Stop>,
    ) -> Result<(), ModelError> {
        let steps = &task.conversation.current.steps;
        let has_failed = matches!(stop, Some(Stop::Failed));
        let mut has_changed = false;
        for (at, step) in steps.iter().enumerate() {
            let changes = !task.only_reads(step.tool);
            has_changed |= changes && !step.failed;
            if changes || (has_failed && step.failed && at + 1 == steps.len()) {
                let place = if step.is_staged { "In my draft: " } else { "" };
                self.paragraph(&format!("{place}{}", outcome(step)));
            }
        }
        for answer in answers {
            match answer {
                Answer::Done => {}
                // It was read for the sake of the change.
                Answer::File { .. } if has_changed => {}
                Answer::Text(text) => self.paragraph(&text),
                Answer::File { path, text } => {
                    self.paragraph(&format!("{path} says:\n\n{}", fenced("", &text)))
                }
                Answer::From { question, source, origin, is_partial } => {
                    self.answer_from(task, &question, &source, &origin).await?;
                    if is_partial {
                        self.paragraph(READ_IN_PART);
                    }
                }
                Answer::Talk { is_fiction, disclaim } => {
                    self.talk(task, is_fiction, disclaim, has_changed).await?
                }
            }
        }
        match stop {
            Some(Stop::Unfit(reason)) => self.paragraph(&reason),
            Some(_) if !steps.last().is_some_and(|step| step.failed) => {
                self.paragraph("I lost track of this request and went no further. Please ask again.");
            }
            _ => {}
        }
        Ok(())
    }

    fn paragraph(&mut self, text: &str) {
        let addition = format!(
            "{}{text}",
            if self.text.is_empty() || self.text.ends_with("\n\n") { "" } else { "\n\n" }
        );
        if !addition.is_empty() {
            self.text += &addition;
            (self.progress)(Progress::Text(addition));
        }
    }

    /// The line that best matches the question follows the answer, so that a misreading can be seen. The whole
    /// source replaces an answer that claims an action or has a number from nowhere.
    async fn answer_from(
        &mut self,
        task: &mut Task<'_, '_>,
        question: &str,
        source: &str,
        origin: &str,
    ) -> Result<(), ModelError> {
        let (mut guard, mut answer) = (Guard::new(false), String::new());
        let on_text = |piece: &str| {
            answer += &guard.push(piece);
            guard.fault.is_none()
        };
        let truncated = task.models.generate(prompt::answer(question, source), on_text).await?;
        answer += &guard.finish();
        let known = numbers(&format!("{source} {question}"));
        let is_sound = guard.fault.is_none() && numbers(&answer).iter().all(|number| known.contains(number));
        let says = |text: &str, most| format!("{origin} says:\n\n{}", fenced("", &prompt::clip(text, most)));
        if !is_sound || answer.trim().is_empty() {
            self.paragraph(&says(source, MAX_SOURCE));
            return Ok(());
        }
        let best = words::best_matches(&words::masked(question, "", ""), source.lines());
        let line = best.first().filter(|line| best.len() == 1 && !answer.contains(line.trim()));
        // The model often says that the text lacks what is plainly there, and then the line is the better answer.
        let gives_up = words::has_any(&answer, "text") && words::has_any(&answer, "not t");
        if !gives_up || line.is_none() {
            self.truncated = truncated;
            self.paragraph(answer.trim());
        }
        if let Some(line) = line {
            self.paragraph(&says(line, MAX_QUOTED));
        }
        Ok(())
    }

    async fn talk(
        &mut self,
        task: &mut Task<'_, '_>,
        is_fiction: bool,
        disclaim: bool,
        has_changed: bool,
    ) -> Result<(), ModelError> {
        let current = &task.conversation.current;
        let known: String = current.recalled().take(MAX_RECALLED).flat_map(|note| [note, "\n"]).collect();
        let message = format!("{known}{}{}", task.message, current.extras);
        let prompt = prompt::talk(task.system, &task.conversation.past, &message, task.now.date());
        let (mut guard, mut sieve) = (Guard::new(is_fiction), Sieve::new(self.progress));
        self.paragraph("");
        let on_text = |piece: &str| {
            sieve.push(&guard.push(piece));
            guard.fault.is_none()
        };
        self.truncated = task.models.generate(prompt, on_text).await?;
        sieve.push(&guard.finish());
        if let Some(Block::Text { text }) = sieve.finish(|_| None).first() {
            self.text += text;
        }
        match guard.fault {
            Some(Fault::Denial) => self.paragraph(&plans::abilities(task)),
            fault if (fault.is_some() || disclaim) && !has_changed => self.paragraph(NOTHING_DONE),
            _ => {}
        }
        Ok(())
    }
}

/// A call's result, with the text that it stored if the result does not show it.
fn outcome(step: &Step) -> String {
    let result = prompt::clip(step.result.trim(), MAX_SOURCE);
    if step.failed {
        return format!("That did not go through: {result}");
    }
    let stored = ["newText", "content", "text"].iter().find_map(|key| step.input[key].as_str());
    match (step.tool, stored.map(str::trim).filter(|text| !text.is_empty())) {
        ("bash", _) => fenced("", &result),
        ("cron_add", _) if let Some((_, next)) = result.rsplit_once(" Next: ") => {
            format!("Scheduled {}. Next: {next}.", step.input["prompt"])
        }
        ("edit_file" | "write_file" | "memory_save", Some(text)) => {
            format!("{result}\n\n{}", fenced("", &prompt::clip(text, MAX_QUOTED)))
        }
        _ if result.is_empty() => format!("I ran {}, which gave no output.", step.tool),
        _ => result,
    }
}

fn numbers(text: &str) -> Vec<String> {
    let runs = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    runs.map(|digits| digits.trim_start_matches('0').to_owned()).collect()
}
