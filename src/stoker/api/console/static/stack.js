// One stack's page: what is wrong first, then a view of its resources. It follows an operation as that runs.
import { button, enable, fill, h, notify } from "./dom.js";
import { graphView } from "./graph.js";
import { askToHeal } from "./heal.js";
import { Model } from "./model.js";
import { resourcePanel } from "./resource.js";
import { call, keepUp } from "./server.js";
import { timelineView } from "./timeline.js";
import { treeView } from "./tree.js";
import { counted, dot, healthOf, isFailed, isRunning, moment, pill, toneOf, wordFor } from "./words.js";

const VIEWS = { tree: treeView, graph: graphView, timeline: timelineView };
const MOST_TROUBLES = 3;

export function stackPage(id, session, signal) {
  const model = new Model();
  const [title, news, tabs, holder] = [h("div.title"), h("div.news"), h("nav.tabs", { "aria-label": "Views" }), h("div.card.views")];
  const check = button("button", "Check", () => call("POST", `stacks/${id}/check/start`).then(wake, (error) => notify(error.message)));
  const heal = button("button.primary", "Heal…", () => askToHeal(model.stack, signal, wake));
  const buttons = h("div.buttons", { hidden: true }, check, session.member && heal);
  const built = {};
  let place = { view: "tree", path: null };

  const linkTo = (path, view = place.view) => `#/${id}/${view}${path ? `?${new URLSearchParams({ path })}` : ""}`;
  const select = (path) => (location.hash = linkTo(path));
  const current = () => (built[place.view] ??= VIEWS[place.view](model, select, signal));
  const panel = resourcePanel({ stackId: id, session, signal, linkTo, onClose: closePanel, onChange: () => wake() });

  function closePanel() {
    select(null);
    current().focus();
  }

  function drawHead() {
    const { stack } = model;
    document.title = `${stack.name} · Stoker`;
    const found = model.troubles();
    const [tone, word] = healthOf(stack, found.filter((it) => it.status !== "CHECK_FAILED").length);
    const when = h("span.faint", {}, word !== wordFor(stack) && [wordFor(stack), ", "], moment(stack.updated));
    fill(title, h("h1", {}, stack.name), h("span", { role: "status" }, pill(tone, word)), when);
    buttons.hidden = stack.status === "DELETE_COMPLETE";
    for (const it of [check, heal]) enable(it, !isRunning(stack.status));
    fill(news, troubles(found), isRunning(stack.status) && progress());
  }

  function troubles(found) {
    const { stack } = model;
    if (!found.length) return isFailed(stack.status) && stack.status !== "CHECK_FAILED" && h("p.reason.bad", {}, stack.reason);
    const item = (it) => h("li", {}, dot(toneOf(it)), h("span", {}, h("a", { href: linkTo(it.path), "data-key": it.path }, it.path), " ", it.reason || wordFor(it)));
    const more = found.length > MOST_TROUBLES && h("li.faint", {}, `and ${(found.length - MOST_TROUBLES).toLocaleString("en")} more`);
    return h(`ul.reason.troubles.${toneOf(found[0])}`, { "aria-label": "What is wrong" }, found.slice(0, MOST_TROUBLES).map(item), more);
  }

  function progress() {
    const { total, settled, running } = model.progress();
    const first = running.find((it) => it.reason) ?? running[0];
    const doing = first && [`${counted(running.length, "step")} running: `, h("a", { href: linkTo(first.path), "data-key": "running" }, first.path), ` ${first.reason}`];
    const isCreate = model.stack.status.startsWith("CREATE");
    const bar = h("progress", { "aria-label": "Progress", max: total || 1, value: isCreate ? settled : null });
    return h("div.reason.busy", {}, h("p.clipped", {}, doing || "Planning…"), bar);
  }

  function show() {
    const tab = (view) => h("a", { href: linkTo(place.path, view), "aria-current": view === place.view && "page", "data-key": view }, view);
    fill(tabs, Object.keys(VIEWS).map(tab));
    const isNew = holder.firstChild !== current().element;
    if (isNew) fill(holder, current().element);
    current().go(place.path);
    if (isNew) current().update();
    panel.go(place.path);
    drawHead();
  }

  // Events do not say everything, such as a holder's status, so the tree is read again when the operation ends.
  async function step() {
    const before = model.stack;
    const latest = before && (await call("GET", `stacks/${id}/news`, { query: { after: model.after }, signal }));
    const isBusy = latest && isRunning(latest.stack.status);
    const hasMoved = !latest || latest.after !== model.after || latest.is_stale || JSON.stringify(latest.stack) !== JSON.stringify(before);
    if (!hasMoved && !isBusy) return 2;
    if (isBusy && !latest.is_stale) model.follow(latest);
    else model.load(await call("GET", `stacks/${id}/tree`, { signal }));
    if (!before) show();
    else if (hasMoved || place.view === "timeline") current().update();
    if (before && hasMoved) drawHead();
    if (before && (!isBusy || latest.is_stale || latest.rows.some(([path]) => path === place.path))) panel.update();
    return isRunning(model.stack.status) ? 0.4 : 2;
  }

  function sayMissing() {
    document.title = "No such stack · Stoker";
    fill(element, h("p.card.empty", { role: "alert" }, "This project has no stack at this address. ", h("a", { href: "#/" }, "See its stacks")));
  }

  function onKey(event) {
    const isTyping = event.target.matches("input[type=search]");
    // In a search box that has text, Escape clears that.
    if (document.querySelector("dialog") || (isTyping && event.target.value)) return;
    if (event.key === "Escape" && place.path) closePanel();
    if (event.key === "/" && !isTyping && holder.querySelector("[type=search]")) {
      event.preventDefault();
      holder.querySelector("[type=search]").focus();
    }
  }

  const wake = keepUp(signal, step, sayMissing);
  addEventListener("keydown", onKey, { signal });
  fill(holder, h("p.empty", {}, "Loading…"));
  const heading = h("div.heading", {}, h("div", {}, h("a.faint", { href: "#/" }, "‹ Stacks"), title), buttons);
  const element = h("div.stack", {}, heading, news, tabs, h("div.columns", {}, holder, panel.element));
  return {
    element,
    go(view, path) {
      place = { view: Object.hasOwn(VIEWS, view) ? view : "tree", path };
      if (model.stack) show();
    },
  };
}
