// The views, in the sidebar's order. The first is shown for any other address.

import { legacy } from "../dom.js";
import { activity } from "./activity.js";
import { addons } from "./addons.js";
import { approvals } from "./approvals.js";
import { chat } from "./chat.js";
import { model } from "./model.js";

/** One with no icon is not in the sidebar. @type {{ name: string, label: string, icon?: keyof typeof import("../icons.js").ICONS, view: import("../types.js").View }[]} */
export const VIEWS = [
  { name: "chat", label: "Chat", icon: "chat", view: legacy(chat) },
  { name: "approvals", label: "Approvals", icon: "approvals", view: legacy(approvals) },

  { name: "addons", label: "Addons", icon: "addons", view: legacy(addons) },
  { name: "activity", label: "Activity", icon: "activity", view: legacy(activity) },
  { name: "model", label: "Model", icon: "model", view: legacy(model) },
];
