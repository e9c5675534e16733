//! How Slack names a conversation and a message.

use std::fmt;

use alice_sdk::{Value, json};

/// A message's `ts`, which is both its id in a channel and its time, in microseconds since 1970.
pub fn micros(ts: &Value) -> Option<i64> {
    let (seconds, fraction) = ts.as_str()?.split_once('.')?;
    let fraction: u32 = format!("{fraction:0<6}").get(..6)?.parse().ok()?;
    i64::from(seconds.parse::<u32>().ok()?).checked_mul(1_000_000)?.checked_add(fraction.into())
}

/// A channel or a direct message, or a thread in one. The host knows a thread as `CHANNEL_TS`.
#[derive(Clone, Debug, PartialEq)]
pub struct Chat {
    pub channel: String,
    pub thread: Option<String>,
}

impl Chat {
    pub fn parse(id: &str) -> Option<Self> {
        let in_thread = id.rsplit_once('_').filter(|&(_, ts)| micros(&ts.into()).is_some());
        let (channel, thread) = in_thread.map_or((id, None), |(channel, ts)| (channel, Some(ts)));
        let is_valid = channel.starts_with(|c: char| c.is_ascii_uppercase())
            && channel.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        is_valid.then(|| Self { channel: channel.into(), thread: thread.map(String::from) })
    }

    /// Where a message is. The one that starts a thread is still in the channel.
    pub fn of(channel: &str, message: &Value) -> Self {
        let thread = message["thread_ts"].as_str().filter(|&thread| message["ts"] != thread);
        Self { channel: channel.into(), thread: thread.map(String::from) }
    }

    /// A direct message with several people has the id of a channel.
    pub fn is_private(&self) -> bool {
        self.channel.starts_with('D')
    }

    /// Adds the arguments that post a message here.
    pub fn address(&self, mut arguments: Value) -> Value {
        arguments["channel"] = json!(self.channel);
        if let Some(thread) = &self.thread {
            arguments["thread_ts"] = json!(thread);
        }
        arguments
    }
}

impl fmt::Display for Chat {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.thread {
            Some(thread) => write!(formatter, "{}_{thread}", self.channel),
            None => formatter.write_str(&self.channel),
        }
    }
}
