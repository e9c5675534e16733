// The views, in the sidebar's order. The first is shown for any other address.

import { Conversations } from "../chat/conversations.js";
import { Chat } from "../chat/thread.js";
import { Approvals } from "../review/approvals.js";
import { Changes } from "../review/changes.js";
import { Activity } from "./activity.js";
import { Addons } from "./addons.js";
import { Jobs } from "./jobs.js";
import { Memory } from "./memory.js";
import { Model } from "./model.js";
import { Setup } from "./setup.js";

/** One with no icon is not in the sidebar. @type {{ name: string, label: string, icon?: keyof typeof import("../icons.js").ICONS, view: import("../types.js").View }[]} */
export const VIEWS = [
  { name: "chat", label: "Chat", view: Chat },
  { name: "conversations", label: "Search", icon: "search", view: Conversations },
  { name: "approvals", label: "Approvals", icon: "approvals", view: Approvals },
  { name: "changes", label: "Changes", icon: "changes", view: Changes },

  { name: "memory", label: "Memory", icon: "memory", view: Memory },
  { name: "jobs", label: "Jobs", icon: "jobs", view: Jobs },
  { name: "addons", label: "Addons", icon: "addons", view: Addons },
  { name: "activity", label: "Activity", icon: "activity", view: Activity },
  { name: "model", label: "Model", icon: "model", view: Model },
  { name: "setup", label: "Set-up", icon: "setup", view: Setup },
];
