//! Decides whether an effect is allowed, needs the owner's approval, or is denied.

use crate::config::ApprovalRule;
use crate::error::AgentError;

/// Why something that is sent can leak nothing of the owner's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reason {
    /// The operator chose its destination for private data.
    Trusted,
    /// It is just an address that the owner typed, or a redirect from one.
    Typed,
    /// It comes from a context that has nothing of the owner's.
    Public,
}

/// An effect, as far as the decision depends on it. Reading a file is none, and nor is a tool's use of its own store.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    /// Staged changes to files, notes, skills or jobs, or a notification.
    Change { is_in_approved_folder: bool },
    /// Staged changes that the scope of the job which makes them covers.
    InScope,
    /// Staged changes that add a job with a scope.
    NewScope,
    /// An HTTP read, or a call to a read-only MCP tool. It changes nothing, but can carry data.
    Read { reason: Option<Reason> },
    /// An HTTP write, a WebSocket handshake or frame, or a call to an MCP tool that is not read-only.
    Send { reason: Option<Reason> },
    /// A first request to a host that only `ask_hosts` covers.
    NewHost { is_approved: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision<'a> {
    /// `by` is what the approval's record shows in place of the owner.
    Allow {
        by: &'static str,
    },
    Ask,
    Deny {
        addon: &'a str,
    },
}

/// `addons` are all that have a part in the effect: the one that makes it, and each that called another on
/// the way there. The strictest of their rules counts.
pub(super) fn decide<'a>(
    addons: impl IntoIterator<Item = (&'a str, ApprovalRule)>,
    effect: Effect,
    always_ask: bool,
) -> Decision<'a> {
    match (addons.into_iter().max_by_key(|(_, rule)| *rule), effect) {
        // A reason is a fact about the request, and no approval, so neither `always_ask` nor a rule undoes it.
        (_, Effect::Read { reason: Some(_) }) => Decision::Allow { by: "its destination" },
        (Some((addon, ApprovalRule::Deny)), _) => Decision::Deny { addon },
        _ if always_ask => Decision::Ask,
        (_, Effect::InScope) => Decision::Allow { by: "the job's scope" },
        // A scope is an approval itself, so only the owner can give one.
        (_, Effect::NewScope) => Decision::Ask,
        (_, Effect::Change { is_in_approved_folder: true } | Effect::NewHost { is_approved: true }) => {
            Decision::Allow { by: "a standing approval" }
        }
        // The grant `ask_hosts` means that the owner wants to be asked, so `allow` does not cover it.
        (_, Effect::NewHost { .. }) => Decision::Ask,
        // Nor does `allow` make a destination fit for the owner's data.
        (_, Effect::Read { reason: None } | Effect::Send { reason: None }) => Decision::Ask,
        (Some((_, ApprovalRule::Allow)), _) => Decision::Allow { by: "approval = \"allow\"" },
        _ => Decision::Ask,
    }
}

pub(super) fn denied_by_rule(addon: &str) -> AgentError {
    AgentError::Denied(format!(
        "Nothing was changed or sent, because `{addon}` has approval = \"deny\". The operator can set it to \"ask\" under [addons.{addon}] in alice.toml."
    ))
}

#[cfg(test)]
mod tests {
    use super::ApprovalRule::{Allow, Ask, Deny};
    use super::*;

    const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
    /// Each effect, whether the owner has approved it ahead, and whether `approval = "allow"` covers it.
    const EFFECTS: [(Effect, bool, bool); 10] = [
        (Effect::InScope, true, true),
        (Effect::NewScope, false, false),
        (Effect::Change { is_in_approved_folder: false }, false, true),
        (Effect::Change { is_in_approved_folder: true }, true, true),
        (Effect::Send { reason: Some(Reason::Trusted) }, false, true),
        (Effect::Send { reason: Some(Reason::Public) }, false, true),
        (Effect::Send { reason: None }, false, false),
        (Effect::Read { reason: None }, false, false),
        (Effect::NewHost { is_approved: false }, false, false),
        (Effect::NewHost { is_approved: true }, true, false),
    ];

    /// Every chain of one to six addons.
    fn chains() -> impl Iterator<Item = Vec<ApprovalRule>> {
        (1..=6).flat_map(|length| {
            (0..3_usize.pow(length)).map(move |number| {
                (0..length).map(|place| [Allow, Ask, Deny][number / 3_usize.pow(place) % 3]).collect()
            })
        })
    }

    #[test]
    fn a_read_with_a_reason_is_allowed_under_any_rule() {
        for rules in chains() {
            for reason in [Reason::Trusted, Reason::Typed, Reason::Public] {
                let effect = Effect::Read { reason: Some(reason) };
                let decision = decide(NAMES.into_iter().zip(rules.clone()), effect, true);
                assert!(matches!(decision, Decision::Allow { .. }), "{rules:?}, {reason:?}");
            }
        }
    }

    #[test]
    fn the_strictest_rule_of_any_chain_counts_for_any_effect() {
        for rules in chains() {
            for (effect, is_approved, can_be_allowed) in EFFECTS {
                for always_ask in [false, true] {
                    let decision = decide(NAMES.into_iter().zip(rules.clone()), effect, always_ask);
                    let case = format!("{rules:?}, {effect:?}, always_ask = {always_ask}: {decision:?}");
                    if let Decision::Deny { addon } = decision {
                        assert_eq!(
                            rules[NAMES.iter().position(|name| *name == addon).unwrap()],
                            Deny,
                            "{case}"
                        );
                        continue;
                    }
                    assert!(!rules.contains(&Deny), "{case}");
                    let is_allowed = !always_ask && (is_approved || can_be_allowed && !rules.contains(&Ask));
                    assert_eq!(decision != Decision::Ask, is_allowed, "{case}");
                }
            }
        }
    }
}
