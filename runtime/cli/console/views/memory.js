// What she remembers: the owner's profile, and the notes of each scope.

import { moment, plural } from "../format.js";
import { useKept } from "../kept.js";
import { act, useGet } from "../state.js";
import { emptyNote, h, iconButton, loaded, scroller, useLayoutEffect, useRef, useState } from "../ui.js";
import { button, Confirm, Field, formFoot, isConflict, sectionHead, tabs, useSubmit } from "./forms.js";

/** @import { Note, ProfileFile } from "../types.js" */

const OWNER = "owner";
const PAGE = 50;
const TABS = [["#/memory/notes", "Notes"], ["#/memory/profile", "Profile"]];

/** @param {{ profile: ProfileFile }} props */
function Profile({ profile }) {
  const [draft, setDraft] = useKept("profile", /** @type {{ text: string, version: string } | null} */ (null));
  const { outcome, submit } = useSubmit();
  const { text, version } = draft ?? profile;
  const size = new TextEncoder().encode(text).length;
  const isBehind = version !== profile.version && text !== profile.text;
  const onSubmit = submit(async () => {
    await act("api/profile", { text, version: isBehind ? profile.version : version }).catch((error) => {
      throw isConflict(error) ? new Error("Nothing was saved, because the profile has changed meanwhile.") : error;
    });
    setDraft(null);
    return "Saved. She reads it from your next message on.";
  });
  return h("form", { class: "card stack", onSubmit },
    sectionHead("About you", "She reads this before every answer in your own chats. Strangers' chats never get it."),
    profile.problem && h("p", "callout", profile.problem),
    h(Field, {
      label: "Profile", rows: 12, value: text, onValue: (text) => setDraft({ text, version }),
      input: { placeholder: "Your name, where you live, and how you like to be answered." },
      hint: h("span", size > profile.maxBytes ? "bad" : "", `${size.toLocaleString("en")} of ${plural(profile.maxBytes, "byte")}`),
    }),
    isBehind && h("div", { role: "alert", class: "callout stack" }, "The profile has changed since you began. It now says:", scroller("listing", "The saved profile", profile.text)),
    formFoot(outcome, draft && button("Discard my edit", () => setDraft(null)), h("button", "primary", isBehind ? "Replace it with mine" : "Save")));
}

const ProfileTab = () => loaded(useGet("api/profile"), (profile) => h(Profile, { profile }));

/** @typedef {{ id?: string, scope: string, text: string }} Draft A note that is being written. A new one has no id. */

/** It stands above the list, so that it outlasts a search and the note itself. @param {{ draft: Draft, setDraft: (draft: Draft | null) => void }} props */
function Editor({ draft, setDraft }) {
  const { outcome, submit } = useSubmit();
  const ref = useRef(/** @type {HTMLFormElement | null} */ (null));
  useLayoutEffect(() => ref.current?.querySelector("textarea")?.focus(), [draft.id]);
  function close() {
    setDraft(null);
    document.querySelector("main")?.focus();
  }
  const onSubmit = submit(() => act(draft.id ? "api/memory/edit" : "api/memory/add", draft).then(close, (error) => {
    if (error.status !== 404) throw error;
    setDraft({ ...draft, id: undefined });
    throw new Error("That note was changed or forgotten meanwhile. Save again to keep your text as a new note.");
  }));
  return h("form", { ref, class: "card stack", onSubmit },
    h(Field, { label: draft.id ? "The note" : "A new note", hint: draft.scope !== OWNER && `For ${draft.scope}`, rows: 3, value: draft.text, onValue: (text) => setDraft({ ...draft, text }), input: { required: true } }),
    formFoot(outcome, button("Cancel", close), h("button", "primary", "Save")));
}

/** @typedef {(notes: Note[]) => import("../vendor/preact.js").Children} DrawRows */

/** Each page draws the next from its own cursor, so none repeats a note. @param {{ scope: string, before?: number, rows: DrawRows }} props @returns {import("../vendor/preact.js").Children} */
function Page({ scope, before, rows }) {
  const [showsNext, setShowsNext] = useState(false);
  return loaded(useGet("api/memory/notes", { scope, before, limit: PAGE }), ({ notes, total, next }) => [
    total === 0 && emptyNote("No notes yet", "Tell her to remember something, or add a note."),
    rows(notes),
    next !== null && (showsNext ? h(Page, { scope, before: next, rows }) : h("div", "entry more", button("Show older", () => setShowsNext(true)))),
  ]);
}

/** @param {{ scope: string, query: string, rows: DrawRows }} props */
function Found({ scope, query, rows }) {
  return loaded(useGet("api/memory/search", { scope, query, limit: PAGE }), (notes) => (notes.length ? rows(notes) : emptyNote("Nothing found", "No note matches that.")));
}

function Notes() {
  const [scope, setScope] = useState(OWNER);
  const [query, setQuery] = useState("");
  const [draft, setDraft] = useKept("note", /** @type {Draft | null} */ (null));
  const [forgotten, setForgotten] = useState(/** @type {Note | undefined} */ (undefined));
  const scopes = [...new Set([OWNER, ...(useGet("api/memory/scopes").data ?? []).map((it) => it.scope), scope])];
  /** A note that is being written is not thrown away for another. @param {Draft} next */
  const begin = (next) => (draft?.text ? document.querySelector("textarea")?.focus() : setDraft(next));
  /** @type {DrawRows} */
  const rows = (notes) => notes.map((note) => h("article", { key: note.id, class: "entry row note" },
    h("div", "grow", h("p", "written", note.text), h("time", "faint", moment(note.savedAt))),
    iconButton("edit", "Edit", () => begin({ id: note.id, scope, text: note.text })),
    iconButton("trash", "Forget", () => setForgotten(note))));
  return [
    h("div", "wrap filters",
      scopes.length > 1 && h("select", { "aria-label": "Whose notes", value: scope, onChange: (event) => setScope(event.currentTarget.value) },
        scopes.map((name) => h("option", { value: name }, name === OWNER ? "Your own" : name))),
      h("input", { type: "search", class: "grow", placeholder: "Search the notes", "aria-label": "Search the notes", onInput: (event) => setQuery(event.currentTarget.value.trim()) }),
      button("Add a note", () => begin({ scope, text: "" }), { class: "primary" })),
    draft && h(Editor, { draft, setDraft }),
    h("div", "card rows", query ? h(Found, { key: scope, scope, query, rows }) : h(Page, { key: scope, scope, rows })),
    forgotten && h(Confirm, { title: "Forget this note?", verb: "Forget it", action: () => act("api/memory/forget", { id: forgotten.id, scope }), onClose: () => setForgotten(undefined) },
      scroller("listing", "The note", forgotten.text), h("p", "faint", "This cannot be undone.")),
  ];
}

/** @type {import("../types.js").View} */
export function Memory({ path: [tab] }) {
  const isProfile = tab === "profile";
  return h("div", "column page", tabs("Memory", TABS, TABS[isProfile ? 1 : 0][0]), isProfile ? h(ProfileTab) : h(Notes));
}
