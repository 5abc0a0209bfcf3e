// Calls the server.
import { notify } from "./dom.js";

export class Refusal extends Error {
  constructor(status, message) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
  }
}

export async function call(method, path, { query = {}, body, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const request = { method, signal, headers: { "X-Stoker-Console": "1" }, body: body && JSON.stringify(body) };
  const reply = await fetch(`../stoker/v1/${path}?${new URLSearchParams(given)}`, request).catch((error) => {
    throw signal?.aborted ? error : new Refusal(0, "the server does not answer");
  });
  if (reply.ok) return reply.json();
  if (reply.status === 401 && path !== "session") dispatchEvent(new Event("signedout"));
  const said = await reply.json().catch(() => null);
  throw new Refusal(reply.status, said?.error?.message ?? `the server answered with status ${reply.status}`);
}

// Repeats `step` until `signal` aborts. `step` returns the seconds to wait, and `wake` ends that wait.
// A 404 ends the polling.
export function keepUp(signal, step, onMissing = (error) => notify(error.message)) {
  let ring = () => {};
  let isDue = false;
  (async () => {
    let hasFailed = false;
    while (!signal.aborted) {
      let seconds = 3;
      isDue = false;
      try {
        seconds = await step();
        if (hasFailed) notify("");
        hasFailed = false;
      } catch (error) {
        hasFailed = true;
        if (signal.aborted) return;
        if (error.status === 404) return onMissing(error);
        notify(error.message);
      }
      if (!isDue) await new Promise((resolve) => setTimeout((ring = resolve), 1000 * seconds * (document.hidden ? 10 : 1)));
    }
  })();
  const wake = () => {
    isDue = true;
    ring();
  };
  document.addEventListener("visibilitychange", wake, { signal });
  return wake;
}
