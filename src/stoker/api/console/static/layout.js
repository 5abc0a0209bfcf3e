// Places one stack's resources in columns, each to the right of what it depends on.
import { lineage } from "./model.js";
import { isBelow, isFailed, isRunning, parentOf } from "./words.js";

const MOST_OPENED = 24;
const MOST_ROWS = 12;
const MOST_COLUMNS = 40;

// What is drawn for a stack: its resources, with nested stacks opened as far as there is room.
export function frontier(level) {
  let shown = level.children;
  while (shown.some((it) => it.children.length)) {
    const deeper = shown.flatMap((it) => (it.children.length ? it.children : [it]));
    if (deeper.length > MOST_OPENED && shown.length > 1) break;
    shown = deeper;
  }
  return shown;
}

// A closed holder has the dependencies of its contents, and the contents of an open one have the holder's.
// A dependency on another stack's resource adds a node for that resource.
function dependencies(model, level) {
  const shown = new Set(frontier(level));
  const needs = new Map([...shown].map((it) => [it, new Set()]));
  const inside = (resource) => [resource, ...resource.children.flatMap(inside)];
  const above = (resource) => lineage(parentOf(resource.path)).filter((it) => it.length > level.path.length);
  const standIns = (path) => {
    const closed = lineage(path).map((it) => model.at(it)).find((it) => shown.has(it));
    const resource = closed ?? model.at(path);
    return !resource ? [] : closed || !isBelow(path, level.path) ? [resource] : inside(resource).filter((it) => shown.has(it));
  };
  for (const node of shown) {
    const paths = [...inside(node), ...above(node).map((it) => model.at(it))].flatMap((it) => it.needs);
    for (const other of [...new Set(paths)].flatMap(standIns)) {
      if (other !== node) needs.get(node).add(other);
      if (!needs.has(other)) needs.set(other, new Set());
    }
  }
  return shown.size > MOST_OPENED ? needs : withoutShortcuts(needs);
}

// Drops each arrow that a longer path already implies.
function withoutShortcuts(needs) {
  for (const others of needs.values()) {
    const indirect = new Set([...others].flatMap((it) => [...needs.get(it)]));
    for (const other of indirect) for (const further of needs.get(other)) indirect.add(further);
    for (const other of indirect) others.delete(other);
  }
  return needs;
}

function columnsOf(needs) {
  const waiters = new Map([...needs.keys()].map((it) => [it, []]));
  for (const [resource, others] of needs) for (const other of others) waiters.get(other).push(resource);
  const lacking = new Map([...needs].map(([resource, others]) => [resource, others.size]));
  const columns = [];
  let column = [...needs.keys()].filter((it) => !lacking.get(it));
  while (column.length) {
    columns.push(column);
    for (const resource of column) lacking.delete(resource);
    column = column.flatMap((it) => waiters.get(it)).filter((it) => !lacking.set(it, lacking.get(it) - 1).get(it));
  }
  // What is left is a cycle: two holders may each need something inside the other.
  return lacking.size ? [...columns, [...lacking.keys()]] : columns;
}

// A long column keeps what matters most, and one node stands for the rest.
export function layout(model, level, selected) {
  const needs = dependencies(model, level);
  const all = columnsOf(needs);
  const weight = (it) => (it.path === selected ? 0 : isFailed(it.status) ? 1 : isRunning(it.status) ? 2 : 3);
  const weights = all.map((column) => column.reduce((least, it) => Math.min(least, weight(it)), 3));
  const middle = weights.indexOf(weights.reduce((least, it) => Math.min(least, it), 3));
  const first = Math.max(0, Math.min(middle - MOST_COLUMNS / 2, all.length - MOST_COLUMNS));
  const nodeOf = new Map();
  const columns = all.slice(first, first + MOST_COLUMNS).map((column, x) => {
    const isLong = column.length > MOST_ROWS;
    const kept = new Set(isLong ? column.toSorted((one, other) => weight(one) - weight(other)).slice(0, MOST_ROWS - 1) : column);
    const above = (it) => [...needs.get(it)].map((other) => nodeOf.get(other)?.y ?? 0);
    const height = (it) => above(it).reduce((sum, y, _, ys) => sum + y / ys.length, 0);
    const nodes = column.filter((it) => kept.has(it)).map((resource) => ({ resource, height: height(resource) }));
    nodes.sort((one, other) => one.height - other.height);
    if (isLong) nodes.push({ rest: column.length - kept.size });
    nodes.forEach((node, y) => nodeOf.set(node.resource, Object.assign(node, { x, y })));
    for (const resource of column) if (!kept.has(resource)) nodeOf.set(resource, nodes.at(-1));
    return nodes;
  });
  const edges = new Map();
  for (const [resource, others] of needs) {
    for (const [to, from] of [...others].map((other) => [nodeOf.get(resource), nodeOf.get(other)])) {
      if (from && to && from !== to) edges.set([from.x, from.y, to.x, to.y].join(), { from, to });
    }
  }
  return { columns, edges: [...edges.values()], first, total: all.length };
}
