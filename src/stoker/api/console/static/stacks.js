// The project's stacks, those in trouble first.
import { fill, h, searchBox } from "./dom.js";
import { call, keepUp } from "./server.js";
import { counted, healthOf, isDamaged, isFailed, isRunning, moment, pill } from "./words.js";

const ORDER = ["bad", "warn", "busy", "good", "idle"];

export function stacksPage(session, signal) {
  document.title = "Stacks · Stoker";
  const list = h("ul.card.stacks");
  const filter = searchBox({ placeholder: "Filter by name", "aria-label": "Filter by name", oninput: draw }, () => list.querySelector("a")?.focus());
  let stacks = [];

  function draw() {
    const rank = (stack) => ORDER.indexOf(healthOf(stack)[0]);
    const fitting = stacks.filter((stack) => stack.name.toLowerCase().includes(filter.value.trim().toLowerCase()));
    fitting.sort((one, other) => rank(one) - rank(other));
    fill(list, fitting.map(item), !fitting.length && h("li.empty", {}, stacks.length ? "No stack has such a name." : advice(session)));
  }

  keepUp(signal, async () => {
    const latest = await call("GET", "summaries", { signal });
    if (!list.hasChildNodes() || JSON.stringify(latest) !== JSON.stringify(stacks)) {
      stacks = latest;
      draw();
    }
    return stacks.some((stack) => isRunning(stack.status)) ? 1 : 3;
  });
  return { element: h("div.narrow", {}, h("div.heading", {}, h("h1", {}, "Stacks"), filter), list) };
}

function item(stack) {
  const link = h(
    "a",
    { href: `#/${stack.id}`, "data-key": stack.id },
    h("span.name", {}, h("b", {}, stack.name), isFailed(stack.status) && h("span.faint.clipped", {}, stack.reason)),
    pill(...healthOf(stack)),
    h("span.faint", {}, !isDamaged(stack) && counted(stack.resources, "resource"), stack.unfinished && " so far"),
    h("span.faint", {}, moment(stack.updated)),
  );
  return h("li", {}, link);
}

function advice(session) {
  const command = session.sandbox ? "stoker apply NAME -t FILE --cloud sandbox" : "openstack stack create -t FILE NAME";
  return ["There is no stack yet. Make one with ", h("code", {}, command), "."];
}
