// Names the conversation that an approval or a change comes from.

import { linkTo } from "../format.js";
import { useGet } from "../state.js";
import { h } from "../ui.js";

/** @import { Place } from "../types.js" */
/** @typedef {(place: Place) => import("../vendor/preact.js").VNode} ChatLink */

const MAX_TITLED = 200;

/** One of the console's latest chats goes by its title. Any other goes by its id, since a stranger may have written its title. @returns {ChatLink} */
export function useChatLink() {
  const latest = useGet("api/conversations", { connector: "web", limit: MAX_TITLED }).data ?? [];
  return (place) => {
    const title = latest.find(({ connector, chat }) => connector === place.connector && chat === place.chat)?.title;
    return h("a", { href: linkTo(place) }, title ? `“${title}”` : `${place.connector}/${place.chat}`);
  };
}
