//! Prompts that run later.

use alice_sdk::documents::{Job, NewJob};
use alice_sdk::{Capability, Failure, Result, ToolOutput, export, json, manifest, schedule, tool};

/// Schedules a reminder or task. Give exactly one of at, every and cron.
#[tool]
#[allow(clippy::too_many_arguments, reason = "they are the tool's schema")]
fn cron_add(
    /// What you should do when it is time.
    prompt: String,
    /// Run once, at a time such as 2030-01-31T09:00.
    at: Option<String>,
    /// Repeat at an interval such as 30m or 2h.
    every: Option<String>,
    /// Repeat by a cron expression such as 0 9 * * 1-5.
    cron: Option<String>,
    /// Such as Europe/Paris.
    time_zone: Option<String>,
    /// The connector that gets the result.
    to: Option<String>,
    /// The files and folders that the task must change. Its runs then do so without waiting for approval.
    write: Option<Vec<String>>,
    /// The exact URLs that the task must fetch. Its runs then do so without waiting for approval.
    fetch: Option<Vec<String>>,
) -> Result<ToolOutput> {
    // Small models fill every field, and leave the ones that they do not mean blank.
    let [at, every, cron, time_zone, to] =
        [at, every, cron, time_zone, to].map(|field| field.filter(|text| !text.trim().is_empty()));
    if [&at, &every, &cron].into_iter().flatten().count() != 1 {
        return Err(Failure::invalid("Give exactly one of at, every and cron."));
    }
    let [write, fetch] = [write, fetch]
        .map(|list| list.into_iter().flatten().filter(|text| !text.trim().is_empty()).collect());
    let job = schedule::add(&NewJob { prompt, at, every, cron, time_zone, to, write, fetch })?;
    Ok(ToolOutput::new(format!("Scheduled. {}", describe(&job))).with_data(json!(job)))
}

/// Lists this chat's scheduled jobs, each with how its last run went.
#[tool(read_only)]
fn cron_list() -> Result<ToolOutput> {
    let jobs = schedule::jobs()?;
    Ok(ToolOutput::lines(jobs.iter().map(describe), "Nothing is scheduled.")
        .with_data(json!({ "jobs": jobs })))
}

/// Cancels a scheduled job.
#[tool]
fn cron_remove(
    /// The job's id, from cron_list.
    id: &str,
) -> Result<String> {
    schedule::remove(id)?;
    Ok(format!("Removed job {id}."))
}

fn describe(job: &Job) -> String {
    let to = job.to.as_ref().map(|to| format!(", to {to}")).unwrap_or_default();
    let next = if job.next.is_empty() { "never".into() } else { job.next.join("; ") };
    let mut line =
        format!("Job {}: {:?}, {} ({}){to}. Next: {next}", job.id, job.prompt, job.schedule, job.time_zone);
    for (verb, list) in [("write", &job.write), ("fetch", &job.fetch)] {
        if !list.is_empty() {
            line += &format!(". May {verb}: {list:?}");
        }
    }
    if let Some(run) = &job.last_run {
        line += &format!(". Last run: {} at {}, {:?}", run.state, run.at, run.text);
        if !run.changed.is_empty() {
            line += &format!(", and it did: {:?}", run.changed);
        }
    }
    if let Some(warning) = &job.warning {
        line += &format!(". {warning}");
    }
    line
}

export! {
    manifest: manifest!().request([Capability::Schedule]),
    tools: [cron_add, cron_list, cron_remove],
}

#[cfg(test)]
mod tests {
    use alice_sdk::ToolFunction;

    #[test]
    fn a_job_needs_exactly_one_schedule() {
        for arguments in [r#"{"prompt":"p","at":" "}"#, r#"{"prompt":"p","every":"1h","cron":"* * * * *"}"#] {
            let failure = super::cron_add::call(arguments).unwrap_err();
            assert_eq!(failure.message, "Give exactly one of at, every and cron.");
        }
    }
}
