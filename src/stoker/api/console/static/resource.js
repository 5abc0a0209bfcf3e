// The panel that shows one resource: its finding, its properties and its events.
import { fill, h, notify } from "./dom.js";
import { call } from "./server.js";
import { dot, isRunning, moment, pill, toneOf, wordFor } from "./words.js";

const MOST_NEEDS = 20;

const value = (it) => h("code.value", {}, typeof it === "string" && it ? it : JSON.stringify(it, null, 2));
const pairs = (entries) => h("dl", {}, entries.map(([name, it]) => [h("dt", {}, name), h("dd", {}, it)]));

export function resourcePanel({ stackId, session, signal, linkTo, onClose, onChange }) {
  const element = h("aside.card.panel", { hidden: true, "aria-label": "Resource", tabindex: -1 });
  let path = null;
  let [isReading, isDue] = [false, false];

  async function mark(clear) {
    const reason = clear ? "the mark is cleared in the console" : "marked in the console";
    await call("POST", `stacks/${stackId}/mark`, { body: { path, clear, reason } }).then(onChange, (error) => notify(error.message));
  }

  function head() {
    const close = h("button.close", { "data-key": "close", "aria-label": "Close", onclick: onClose }, "✕");
    return h("div.heading", {}, h("h2", {}, path), close);
  }

  function draw({ row: [, type, id, status, reason, , needs], properties, finding, mark: marked, protected: isProtected, events }) {
    const state = { status, reason };
    const links = needs.slice(0, MOST_NEEDS).map((it) => h("a", { href: linkTo(it), "data-key": it }, it));
    const facts = [["Type", type], id && ["Id", value(id)], needs.length && ["Waits for", [links, needs.length > MOST_NEEDS && "…"]], isProtected && ["Protected", "Yes"]];
    const marking = { "data-key": "mark", disabled: isRunning(status), onclick: () => mark(marked != null) };
    fill(
      element,
      head(),
      h("p.state", {}, pill(toneOf(state), wordFor(state)), id && session.member && h("button", marking, marked != null ? "Clear the mark" : "Mark for replacement")),
      reason && h(`p.reason.${toneOf(state)}`, {}, reason),
      pairs(facts.filter(Boolean)),
      finding?.drift.length > 0 && [h("h3", {}, "Drift"), finding.drift.map(drift)],
      Object.keys(properties).length > 0 && [h("h3", {}, "Properties"), pairs(Object.entries(properties).map(([name, it]) => [name, value(it)]))],
      events.length > 0 && [h("h3", {}, "Events"), h("ol.events", {}, events.map(event))],
    );
  }

  async function update() {
    isDue = true;
    if (isReading) return;
    for (isReading = true; isDue && path; ) {
      const asked = path;
      isDue = false;
      const outcome = await call("GET", `stacks/${stackId}/resource`, { query: { path }, signal }).catch((error) => error);
      if (asked === path) outcome instanceof Error ? fill(element, head(), h("p.faint", {}, outcome.message)) : draw(outcome);
    }
    isReading = false;
  }

  return {
    element,
    update,
    go(wanted) {
      if (wanted === path) return;
      path = wanted;
      element.hidden = !path;
      fill(element, path && head());
      update();
    },
  };
}

function drift({ property, wanted, found, mendable }) {
  const name = h("p", {}, h("b", {}, property), !mendable && h("span.faint", {}, " cannot be mended in place"));
  return [name, pairs([["Wanted", value(wanted)], ["Found", value(found)]])];
}

function event({ time, verb, progress, reason }) {
  const state = { status: `${verb}_${progress}`, reason };
  return h("li", {}, dot(isRunning(state.status) ? "idle" : toneOf(state)), h("span", {}, wordFor(state), reason && h("span.faint", {}, ` ${reason}`)), h("span.faint", {}, moment(time)));
}
