// The form for an owner who did not come by the link.

import { signIn } from "../api.js";
import { refresh } from "../state.js";
import { h, submitting, useState } from "../ui.js";

export function SignIn() {
  const [pasted, setPasted] = useState("");
  return h("main", "sign-in",
    h("form", { class: "stack", onSubmit: submitting(() => signIn(pasted).then(refresh)) },
      h("img", { src: "console/icon.svg", alt: "", width: 44, height: 44 }),
      h("h1", {}, "Sign in to Alice"),
      h("p", "faint", "Paste the link that ", h("code", {}, "alice run"), " prints, or the token from ", h("code", {}, "alice token owner"), "."),
      h("label", {}, "Token or link",
        h("input", { type: "password", required: true, autocomplete: "current-password", value: pasted, onInput: (event) => setPasted(event.currentTarget.value) })),
      h("button", "primary", "Sign in")));
}
