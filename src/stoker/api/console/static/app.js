// Shows the page that the address names: #/ or #/STACK/VIEW?path=PATH.
import { fill, h, notify } from "./dom.js";
import { call } from "./server.js";
import { signInPage } from "./signin.js";
import { stackPage } from "./stack.js";
import { stacksPage } from "./stacks.js";

const main = document.getElementById("page");
let session = null;
let shown = null;

function open(key, build) {
  shown?.closing.abort();
  const closing = new AbortController();
  shown = { key, closing, ...build(closing.signal) };
  notify("");
  fill(main, shown.element);
  main.querySelector("[autofocus]")?.focus();
}

function route() {
  if (!session) return;
  const [place, query] = location.hash.slice(2).split("?");
  const [id, view] = place.split("/");
  if (shown?.key !== id) open(id, (signal) => (id ? stackPage(id, session, signal) : stacksPage(session, signal)));
  shown.go?.(view, new URLSearchParams(query).get("path"));
}

function askToSignIn() {
  session = null;
  fill(document.getElementById("who"));
  if (shown?.key !== null) open(null, () => signInPage(start));
}

async function signOut() {
  try {
    const { revoked } = await call("DELETE", "session");
    askToSignIn();
    if (!revoked) notify("This browser is signed out, but Keystone has not revoked its token.");
  } catch (error) {
    notify(error.message);
  }
}

async function start() {
  try {
    session = await call("GET", "session");
  } catch (error) {
    if (error.status !== 401) return notify(error.message);
    return shown?.key === null ? notify("The browser did not keep the session. Let it take this site's cookie.") : askToSignIn();
  }
  const who = [h("span", {}, `${session.user} in ${session.project}`), h("button", { onclick: signOut }, "Sign out")];
  fill(document.getElementById("who"), session.sandbox ? h("span", {}, "sandbox") : who);
  route();
}

addEventListener("hashchange", () => {
  if (session) notify("");
  route();
});
addEventListener("signedout", askToSignIn);
start();
