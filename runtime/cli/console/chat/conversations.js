// Every connector's conversations, a page at a time, and searching them.

import { linkTo, moment, titleOf } from "../format.js";
import { useGet } from "../state.js";
import { emptyNote, h, loaded, useLayoutEffect, useRef, useState } from "../ui.js";
import { ConversationMenu } from "./manage.js";
import { Thread } from "./thread.js";

const PAGE = 50;

/** @param {import("../types.js").Conversation} conversation */
function row(conversation) {
  const { connector, excerpt, updatedAt } = conversation;
  return h("li", { key: linkTo(conversation) },
    h("a", { href: linkTo(conversation) },
      h("span", "row", h("strong", "name grow", titleOf(conversation)), connector !== "web" && h("span", "badge", connector), h("time", "faint", moment(updatedAt))),
      excerpt && h("span", "faint excerpt", excerpt)),
    h(ConversationMenu, { conversation }));
}

function List() {
  const [{ query, offset }, setWanted] = useState({ query: "", offset: 0 });
  // One more than a page says whether there is another.
  const found = useGet("api/conversations", { query: query.toWellFormed(), offset, limit: PAGE + 1 });
  const box = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => box.current?.focus(), []);
  const turnTo = (/** @type {number} */ offset) => () => {
    setWanted({ query, offset });
    box.current?.scrollIntoView({ block: "end" });
  };
  return h("div", "column page",
    h("input", { ref: box, type: "search", placeholder: "Search titles and messages", "aria-label": "Search the conversations", maxLength: 500, value: query,
      onInput: (event) => setWanted({ query: event.currentTarget.value, offset: 0 }) }),
    loaded(found, (all) => [
      all.length
        ? h("ul", "found", all.slice(0, PAGE).map(row))
        : query ? emptyNote("Nothing matches", "No title has that, and no message has all of those words.") : emptyNote("No conversations", "Those of every connector appear here."),
      h("div", "row",
        offset > 0 && h("button", { onClick: turnTo(offset - PAGE) }, "Newer"),
        h("span", "grow"),
        all.length > PAGE && h("button", { onClick: turnTo(offset + PAGE) }, "Older")),
    ]));
}

/** @type {import("../types.js").View} */
export function Conversations({ path: [connector, chat] }) {
  return connector && chat ? h(Thread, { key: `${connector}/${chat}`, connector, chat }) : h(List);
}
