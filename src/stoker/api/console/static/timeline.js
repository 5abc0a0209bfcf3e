// One operation's steps on a time axis, and what each waited for.
import { button, enable, fill, h, notify } from "./dom.js";
import { Rows } from "./rows.js";
import { call } from "./server.js";
import { counted, dot, duration, moment, pill, toneOf, wordFor } from "./words.js";

const MOST_NAMED = 3;

export function timelineView(model, select, signal) {
  const heading = h("span.operation");
  const chain = h("p.waited");
  const axis = h("div.ticks");
  const critical = h("input", { type: "checkbox", onchange: list });
  const earlier = button("button", "‹ Earlier", () => turnTo([...pages, shown.first_event]));
  const later = button("button", "Later ›", () => turnTo(pages.slice(0, -1)));
  const rows = new Rows({ role: "listbox", label: "Steps", height: 46, draw, onPick: (span) => model.at(span.path) && select(span.path) });
  let pages = [];
  let turns = 0;
  let shown = null;
  let selected = null;
  let [isReading, isDue] = [false, false];

  function draw(span) {
    const state = { status: `${span.verb}_${span.progress}`, reason: span.note };
    const share = (seconds) => `${(100 * seconds) / (shown.seconds || 1)}%`;
    const why = [wordFor(state), span.after && `after ${span.after}`, span.note].filter(Boolean).join(" · ");
    const bar = h(`span.bar.${span.critical ? "critical" : ""}.${span.holder ? "hollow" : ""}`, { style: { left: share(span.start), width: share(span.end - span.start) } });
    return h(
      `div.row.span.${toneOf(state)}`,
      { role: "option", "aria-selected": String(span.path === selected), "data-path": span.path },
      h("span.label", {}, dot(toneOf(state)), h("span.about", {}, h("span.clipped", {}, span.path), h("span.faint.clipped", { title: why }, why))),
      h("span.track", {}, h("span.wait", { style: { width: share(span.start) } }), bar),
      h("span.faint.took", {}, duration(span.end - span.start)),
    );
  }

  function list() {
    rows.show(shown?.spans.filter((span) => span.critical || !critical.checked) ?? []);
  }

  function describe() {
    const longest = shown.spans.filter((it) => it.critical).sort((one, other) => other.end - other.start - (one.end - one.start));
    const named = longest.slice(0, MOST_NAMED).map((it, index) => [index > 0 && ", ", h("b", {}, it.path), ` (${duration(it.end - it.start)})`]);
    const subject = shown.path && ` of ${shown.path}`;
    fill(heading, pill(toneOf(shown), wordFor(shown)), h("span.faint", {}, counted(shown.spans.length, "step"), subject, ` in ${duration(shown.seconds)}, from `, moment(shown.began)));
    fill(chain, named.length ? ["It waited longest for ", named, ". Solid bars are the chain of steps that decided its time."] : "No resource had a step to take.");
    fill(axis, [0, 0.5, 1].map((part) => h("span", {}, part ? duration(part * shown.seconds) : "0")));
  }

  async function turnTo(wanted) {
    const turn = ++turns;
    const found = await call("GET", `stacks/${model.stack.id}/timeline`, { query: { before: wanted.at(-1) }, signal }).catch((error) => {
      if (!signal.aborted) notify(error.message);
    });
    if (turn !== turns) return;
    if (found === null) wanted.length ? notify("There is no earlier operation on record.") : fill(chain, "No operation is on record.");
    if (!found) return;
    [pages, shown] = [wanted, found];
    enable(earlier, shown.has_earlier);
    enable(later, pages.length > 0);
    describe();
    list();
  }

  // A large operation takes a while to read, so each read is followed by a pause as long as the read.
  async function update() {
    isDue = true;
    if (isReading || pages.length) return;
    for (isReading = true; isDue && !pages.length && !signal.aborted; ) {
      const began = performance.now();
      isDue = false;
      await turnTo([]);
      await new Promise((resolve) => setTimeout(resolve, 2 * (performance.now() - began)));
    }
    isReading = false;
  }

  for (const it of [earlier, later]) enable(it, false);
  const tools = h("div.tools", {}, heading, h("label.check", {}, critical, "Only the deciding chain"), h("span.pair", {}, earlier, later));
  return {
    element: h("div.view", {}, tools, chain, h("div.span.axis", { "aria-hidden": "true" }, h("span"), axis), rows.element),
    update,
    focus: () => rows.element.focus(),
    go(path) {
      selected = path;
      list();
    },
  };
}
