//! The sandbox's promises, shown on real components. `scripts/test-guests` builds them.

mod approvals;
mod cache;
mod connectors;
mod files;
mod kill;
mod library;
mod limits;
mod loading;
mod nested;
mod network;
mod ordinary;
mod services;
mod support;
mod threads;
