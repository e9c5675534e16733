//! The tools that Alice provides herself, because they need more than an addon may have, such as the model.
//!
//! The catalog offers them after the addons' tools, and `turns` runs them. To add one, give it a variant here.

use std::sync::{Arc, LazyLock};

use alice_model::Provider;
use serde_json::json;

use super::Tool;
use super::schema::Offered;
use crate::config::Config;

/// The owner must be able to read a question whole, in any chat.
const MAX_QUESTION_CHARS: usize = 2000;

static RESEARCH: LazyLock<Arc<Offered>> = LazyLock::new(|| {
    Offered::new(alice_documents::Tool {
        name: "research".into(),
        description: "Has an assistant search and read the public web, and answer a question with its sources.\n\
            Use it when you would need several pages, or addresses that the owner did not give: the owner approves \
            the question once, and not each page. The assistant knows only the question, and any site may see \
            it, so make it complete and leave out what is private."
            .into(),
        input_schema: json!({
            "type": "object",
            "properties": {"question": {"type": "string", "maxLength": MAX_QUESTION_CHARS}},
            "required": ["question"],
        }),
        // It spends the turn's steps and tokens, so it must not run beside another call.
        read_only: false,
        offered_with: Vec::new(),
    })
});

static DELEGATE: LazyLock<Arc<Offered>> = LazyLock::new(|| {
    Offered::new(alice_documents::Tool {
        name: "delegate".into(),
        description: "Has an assistant with your tools do one part of a big task, in your draft, and report back.\n\
            Use it for work that would fill your context. Calls made together run at the same time, so give them \
            different files. It sees nothing of this conversation: say all that it needs, and what to report."
            .into(),
        input_schema: json!({"type": "object", "properties": {"task": {"type": "string"}}, "required": ["task"]}),
        read_only: false,
        offered_with: Vec::new(),
    })
});

static PROFILE_EDIT: LazyLock<Arc<Offered>> = LazyLock::new(|| {
    Offered::new(alice_documents::Tool {
        name: "profile_edit".into(),
        description:
            "Edits your owner's profile, which is always in your prompt. Keep in it only who they are and \
            their lasting preferences. Replaces `old` by `new`; without `old`, adds a line."
                .into(),
        input_schema: json!({
            "type": "object",
            "properties": {"old": {"type": "string"}, "new": {"type": "string"}},
            "required": ["new"],
        }),
        read_only: false,
        offered_with: Vec::new(),
    })
});

static TOOL_SEARCH: LazyLock<Arc<Offered>> = LazyLock::new(|| {
    Offered::new(alice_documents::Tool {
        name: "tool_search".into(),
        description:
            "Loads the tools that fit a query, so that you can call them. Give their names, or say what \
            you want to do."
                .into(),
        input_schema: json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}),
        read_only: true,
        offered_with: Vec::new(),
    })
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostTool {
    Research,
    Delegate,
    ToolSearch,
    EditProfile,
}

impl HostTool {
    pub(super) const ALL: [Self; 4] = [Self::Research, Self::Delegate, Self::ToolSearch, Self::EditProfile];

    pub(super) fn offered(self) -> Arc<Offered> {
        match self {
            Self::Research => RESEARCH.clone(),
            Self::Delegate => DELEGATE.clone(),
            Self::ToolSearch => TOOL_SEARCH.clone(),
            Self::EditProfile => PROFILE_EDIT.clone(),
        }
    }

    /// A tool of the chat as this one may call it, if it may.
    pub(crate) fn borrow(self, tool: &Tool) -> Option<Tool> {
        match self {
            Self::Research => tool.confined(),
            Self::Delegate => (!tool.needs_turn()).then(|| tool.clone()),
            Self::ToolSearch => Some(tool.clone()),
            // It calls none, but acts under the rules of those that keep the notes.
            Self::EditProfile => tool.entry.config.grants.memory.then(|| tool.clone()),
        }
    }

    /// Whether it is of any use in a chat that has these tools.
    pub(super) fn is_usable(self, config: &Config, is_owners: bool, tools: &[Tool]) -> bool {
        match self {
            Self::Research => {
                config.model.options.provider != Provider::None
                    && tools.iter().any(|tool| self.borrow(tool).is_some())
            }
            Self::Delegate => {
                !tools.is_empty()
                    && !matches!(config.model.options.provider, Provider::None | Provider::Embedded)
            }
            // The prompt adds it when the others do not fit.
            Self::ToolSearch => false,
            Self::EditProfile => is_owners && tools.iter().any(|tool| self.borrow(tool).is_some()),
        }
    }
}
