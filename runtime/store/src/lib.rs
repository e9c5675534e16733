//! Sessions, the event log and the state database.
