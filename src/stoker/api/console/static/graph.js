// The dependencies within one stack. A holder that has no room to be opened leads to its own graph.
import { fill, h } from "./dom.js";
import { frontier, layout } from "./layout.js";
import { lineage } from "./model.js";
import { counted, dot, isBelow, nameOf, parentOf, toneOf, wordFor } from "./words.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [188, 52, 232, 66, 20];

export function graphView(model, select) {
  const trail = h("nav.trail", { "aria-label": "Nested stacks" });
  const remark = h("span.faint");
  const board = h("div.board");
  const frame = h("div.graph", {}, board);
  let level = null;
  let selected = null;

  function enter(path) {
    level = path;
    update();
    frame.scrollTo(0, 0);
    board.querySelector("button")?.focus();
  }

  function node({ resource, rest, x, y }) {
    const style = { left: `${MARGIN + x * ACROSS}px`, top: `${MARGIN + y * DOWN}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
    if (rest) return h("div.node.others", { style }, `${rest.toLocaleString("en")} more, in the tree`);
    const { path, type, children } = resource;
    const isOutside = !isBelow(path, level);
    const title = `${path}\n${type}\n${wordFor(resource)}`;
    const about = [h("b.clipped", {}, isOutside || !level ? path : path.slice(level.length + 1)), h("span.faint.clipped", {}, type.replace(/^OS::/, ""))];
    const opener = { "data-key": `${path}/`, "aria-label": `Open ${path}`, title: counted(children.length, "resource") };
    return h(
      `div.node.${toneOf(resource)}.${isOutside ? "outside" : ""}.${path === selected ? "selected" : ""}`,
      { style },
      h("button", { "data-key": path, "aria-label": title, title, onclick: () => select(path) }, dot(toneOf(resource)), h("span.about", {}, about)),
      children.length > 0 && h("button.enter", { ...opener, onclick: () => enter(path) }, `${children.length.toLocaleString("en")} ›`),
    );
  }

  function edge({ from, to }) {
    const [x1, y1] = [MARGIN + from.x * ACROSS + WIDTH, MARGIN + from.y * DOWN + HEIGHT / 2];
    const [x2, y2] = [MARGIN + to.x * ACROSS - 2, MARGIN + to.y * DOWN + HEIGHT / 2];
    const bend = (ACROSS - WIDTH) / 2;
    // One that skips a column runs between the rows.
    const lane = y1 + (y2 < y1 ? -1 : 1) * (DOWN / 2);
    const skip = `C${x1 + bend} ${y1} ${x1 + bend} ${lane} ${x1 + 2 * bend} ${lane}H${x2 - 2 * bend}C${x2 - bend} ${lane}`;
    const way = to.x - from.x > 1 ? skip : `C${x1 + bend} ${y1}`;
    const isLit = selected && [from, to].some((it) => it.resource?.path === selected);
    return h(`path.${isLit ? "lit" : ""}`, { d: `M${x1} ${y1}${way} ${x2 - bend} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4` });
  }

  function update() {
    level = [...lineage(level ?? ""), ""].find((path) => !path || model.at(path)?.children.length);
    const { columns, edges, first, total } = layout(model, model.at(level), selected);
    const width = 2 * MARGIN + Math.max(0, columns.length - 1) * ACROSS + WIDTH;
    const height = 2 * MARGIN + Math.max(0, ...columns.map((it) => it.length)) * DOWN;
    Object.assign(board.style, { width: `${width}px`, height: `${height}px` });
    fill(board, h("svg", { width, height, "aria-hidden": "true" }, edges.map(edge)), columns.flat().map(node));
    const crumb = (path) => h("button.link", { "data-key": `/${path}`, onclick: () => enter(path) }, nameOf(path) || model.stack.name);
    fill(trail, ["", ...lineage(level).reverse()].map((path, index) => [index > 0 && " / ", crumb(path)]));
    const part = `Columns ${first + 1} to ${first + columns.length} of ${total.toLocaleString("en")}. Select a resource to move there.`;
    fill(remark, total > columns.length ? part : "An arrow leads to what waits.");
  }

  return {
    element: h("div.view", {}, h("div.tools", {}, trail, remark), frame),
    update,
    focus: () => board.querySelector("button")?.focus(),
    go(path) {
      const shows = (holder) => model.at(holder) && frontier(model.at(holder)).includes(model.at(path));
      if (path) level = [level ?? "", "", ...lineage(parentOf(path)).reverse()].find(shows) ?? path;
      selected = path;
      update();
      board.querySelector(".selected")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
  };
}
