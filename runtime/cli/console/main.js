// Starts the page: takes a token from the address, then draws the sign-in or the console.

import { signIn } from "./api.js";
import { keepFocus } from "./frame/focus.js";
import { Frame, Toasts } from "./frame/frame.js";
import { SignIn } from "./frame/sign-in.js";
import { restoreTheme } from "./frame/theme.js";
import { readAddress } from "./route.js";
import { keepFresh, live, refresh, useLive } from "./state.js";
import { attempt, dismiss } from "./toasts.js";
import { h, render } from "./ui.js";

/** Takes the token out of the address bar and the history before anything else happens. */
async function takeToken() {
  const link = location.hash;
  if (!link.startsWith("#token=")) return;
  history.replaceState(null, "", location.pathname);
  await attempt(signIn)(link);
}

function Page() {
  const { link } = useLive();
  return [link === "refused" ? h(SignIn) : h(Frame), h(Toasts)];
}

onhashchange = async () => {
  dismiss();
  await takeToken();
  readAddress();
  if (live.value.link === "refused") await refresh();
};

restoreTheme();
await takeToken();
readAddress();
await refresh();
render(h(Page), document.body);
keepFocus();
keepFresh();
