// The stack as a tree that unfolds.
import { fill, h, searchBox } from "./dom.js";
import { lineage } from "./model.js";
import { Rows } from "./rows.js";
import { counted, dot, isFailed, isRunning, nameOf, parentOf, toneOf, wordFor } from "./words.js";

const SMALL = 60;

export function treeView(model, select) {
  const folds = new Map();
  const count = h("span.faint", { role: "status" });
  const filter = searchBox({ placeholder: "Find a path, type or id", "aria-label": "Find a resource", oninput: search }, toResults);
  const troubled = h("input", { type: "checkbox", onchange: search });
  const rows = new Rows({ role: "tree", label: "Resources", height: 34, draw, onPick, onKey });
  let selected = null;
  let fitting = null;

  function isOpen(resource) {
    return Boolean(fitting) || (folds.get(resource.path) ?? (model.byPath.size <= SMALL || !resource.depth));
  }

  function draw(resource) {
    const { path, depth, type, reason, children } = resource;
    const tone = toneOf(resource);
    const state = { "aria-level": depth + 1, "aria-selected": String(path === selected), "data-path": path };
    return h(
      `div.row.resource.${tone}`,
      { role: "treeitem", "aria-expanded": children.length ? String(isOpen(resource)) : null, ...state },
      h(
        "span.label",
        { style: { paddingLeft: `${depth * 18}px` } },
        h("span.fold", { "aria-hidden": "true" }),
        dot(tone),
        h("span.clipped", { title: path }, nameOf(path)),
        children.length > 0 && h("span.tally", {}, children.length.toLocaleString("en")),
      ),
      h("span.faint.clipped.wide", {}, type),
      h("span.word", {}, wordFor(resource)),
      h("span.faint.clipped.wide", { title: reason }, reason),
    );
  }

  function onPick(resource, event) {
    if (event.target.matches(".fold") && resource.children.length) fold(resource, !isOpen(resource));
    else select(resource.path);
  }

  function onKey(resource, key) {
    const canFold = resource.children.length > 0 && !fitting;
    if (key === "ArrowRight") canFold && !isOpen(resource) ? fold(resource, true) : rows.moveTo(rows.cursor + resource.holder);
    else if (key !== "ArrowLeft") return false;
    else if (canFold && isOpen(resource)) fold(resource, false);
    else if (resource.depth) rows.moveTo(indexOf(parentOf(resource.path)));
    return true;
  }

  function fold(resource, open) {
    folds.set(resource.path, open);
    update();
  }

  function indexOf(path, items = rows.items) {
    return items.findIndex((it) => it.path === path);
  }

  function search() {
    update();
    rows.moveTo(0);
  }

  // The holders above a match are shown too, and are passed over.
  function toResults() {
    if (!rows.items.length) return;
    const found = new Set(matches());
    if (found.size) rows.moveTo(rows.items.findIndex((it) => found.has(it)));
    rows.element.focus();
  }

  function matches() {
    const text = filter.value.trim().toLowerCase();
    if (!text && !troubled.checked) return null;
    const fits = (it) => !text || `${it.path}\n${it.type}\n${it.id ?? ""}`.toLowerCase().includes(text);
    const isTroubled = (it) => isFailed(it.status) || isRunning(it.status);
    return [...model.byPath.values()].filter((it) => fits(it) && (!troubled.checked || isTroubled(it)));
  }

  function update() {
    const found = matches();
    fitting = found && new Set(found.flatMap((it) => lineage(it.path)));
    const visible = [];
    const descend = (holder) => {
      for (const it of holder.children) {
        if (fitting && !fitting.has(it.path)) continue;
        visible.push(it);
        if (isOpen(it)) descend(it);
      }
    };
    descend(model.root);
    rows.show(visible, indexOf(rows.items[rows.cursor]?.path, visible));
    const waiting = found ? 0 : [...model.byPath.values()].filter((it) => it.status === "INIT_COMPLETE").length;
    fill(count, found && `${found.length.toLocaleString("en")} of `, counted(model.byPath.size, "resource"), waiting > 0 && `, ${waiting.toLocaleString("en")} not begun`);
  }

  function reveal(path) {
    for (const holder of lineage(parentOf(path))) folds.set(holder, true);
    update();
    if (indexOf(path) >= 0) rows.moveTo(indexOf(path), { centred: true });
  }

  const tools = h("div.tools", {}, filter, h("label.check", {}, troubled, "Failed or running"), count);
  return {
    element: h("div.view", {}, tools, rows.element),
    update,
    focus: () => rows.element.focus(),
    go(path) {
      const first = path ?? (rows.items.length ? null : model.troubles()[0]?.path);
      selected = path;
      first ? reveal(first) : update();
    },
  };
}
