//! A guest's only ways onto the network: outgoing `wasi:http` and WebSockets.
//!
//! Both take the same steps: normalise (`target`), match the rules (`policy`),
//! pass the agent's `gate`, add secrets (`bound_secrets`), connect (`client`), scrub.

mod address;
mod bound_secrets;
mod client;
mod egress;
mod error;
mod gate;
mod headers;
mod hooks;
mod named;
mod network;
mod policy;
mod rate;
mod rule;
mod socket;
mod taped;
mod target;
#[cfg(test)]
mod tests;

pub use egress::{Egress, Proxies};
pub(crate) use gate::Gate;
pub use gate::Request;
pub use named::{ClientError, checked_client};
pub(crate) use network::{NetMode, Network};
pub(crate) use policy::NetPolicy;
pub use rule::{RuleError, check_rule, rule_marks, rules_cover};
pub(crate) use socket::Frame;
pub use socket::Socket;
pub use target::exact_url;
