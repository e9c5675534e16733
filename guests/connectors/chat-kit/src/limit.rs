//! A service's rate limits. They are kept in the store, as every delivery runs in an instance of its own.

use std::time::Duration;

use alice_sdk::{log, runtime};

use crate::download::{self, Meanwhile};
use crate::{SendError, SendResult, expiring};

/// Fails with the longest wait that any of these limits has left.
pub fn check(limits: &[&str]) -> SendResult<()> {
    let mut longest = None;
    for limit in limits {
        longest = longest.max(expiring::remaining(limit)?);
    }
    longest.map_or(Ok(()), |wait| Err(SendError::Wait(wait)))
}

/// Keeps a wait that the service named, and returns it.
pub fn hold(limit: &str, seconds: f64) -> SendError {
    let error = SendError::wait_seconds(seconds);
    if let SendError::Wait(wait) = error
        && let Err(failure) = expiring::set(limit, &(), wait)
    {
        log!("A rate limit was not saved: {failure}");
    }
    error
}

/// Repeats a request after each wait, for a receive loop, which has no one to hand a wait to.
pub fn patiently<T>(
    timeout: Duration,
    meanwhile: Meanwhile,
    mut request: impl FnMut(Meanwhile) -> SendResult<T>,
) -> SendResult<T> {
    loop {
        meanwhile();
        runtime::alive(timeout * 3);
        match request(meanwhile) {
            Err(SendError::Wait(wait)) => {
                runtime::alive(wait + timeout);
                download::pause(wait, meanwhile);
            }
            other => return other,
        }
    }
}
