// The form that signs in with Keystone.
import { fill, h } from "./dom.js";
import { call } from "./server.js";

const field = (label, name, more = {}) =>
  h("label", {}, label, h("input", { name, required: true, autocapitalize: "none", spellcheck: "false", ...more }));

const byPassword = () => [
  field("User", "user", { autocomplete: "username", autofocus: true }),
  field("Password", "secret", { type: "password", autocomplete: "current-password" }),
  field("Project", "project"),
  field("Domain", "domain", { value: "Default" }),
];
const byCredential = () => [field("Credential id", "credential"), field("Secret", "secret", { type: "password" })];

export function signInPage(onSignedIn) {
  document.title = "Sign in · Stoker";
  const fields = h("div.fields");
  const refusal = h("p.refusal", { role: "alert" });
  const other = h("button.link", { type: "button", onclick: () => offer(!isByPassword).querySelector("input").focus() });
  let isByPassword;

  function offer(password) {
    isByPassword = password;
    fill(other, password ? "Use an application credential" : "Use a password");
    return fill(fields, password ? byPassword() : byCredential());
  }

  async function onsubmit(event) {
    event.preventDefault();
    fill(refusal);
    try {
      await call("POST", "session", { body: Object.fromEntries(new FormData(event.target)) });
      await onSignedIn();
    } catch (error) {
      fill(refusal, error.message);
    }
  }

  offer(true);
  const heading = [h("h1", {}, "Sign in"), h("p.faint", {}, "With your OpenStack account.")];
  return { element: h("form.card.signin", { onsubmit }, heading, fields, refusal, h("button.primary", {}, "Sign in"), other) };
}
