//! End-to-end tests: the real binary and real components, against fakes on loopback.

#[path = "../support/mod.rs"]
mod support;

mod main_job;
