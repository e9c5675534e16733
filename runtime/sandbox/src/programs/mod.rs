//! What programs have that tools do not. A program is a WASI command that a guest runs beside itself.
//!
//! Each has a `launch`, and exchanges bytes with its caller through `pipes`. All the programs of one tool's
//! call are a `group`, whose limits and fate they share.

mod group;
mod launch;
mod pipes;
mod transcript;

pub(crate) use self::group::{Group, ProgramMemory};
pub(crate) use self::launch::{CommandLine, Launch};
pub(crate) use self::pipes::{Event, Pipes};
pub(crate) use transcript::{Transcript, size, takes_same_input, write_again};
