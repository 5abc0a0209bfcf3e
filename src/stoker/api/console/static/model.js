// One stack's resources. It is read whole once, and then follows the events.
import { isFailed, isRunning, parentOf } from "./words.js";

const CONSEQUENCES = /^(stopped|interrupted|superseded|$)/;

export class Model {
  byPath = new Map();
  root = { path: "", children: [] };
  stack = null;
  after = 0;

  load({ stack, rows, after }) {
    Object.assign(this, { stack, after, byPath: new Map(), root: { path: "", children: [] } });
    for (const [path, type, id, status, reason, holder, needs] of rows) {
      Object.assign(this.#add(path), { type, id, status, reason, holder, needs });
    }
  }

  follow({ stack, rows, after }) {
    Object.assign(this, { stack, after });
    const emptied = new Set();
    for (const [path, type, id, status, reason] of rows) {
      const known = this.byPath.get(path);
      // The delete of an old copy leaves the resource as it is.
      if (status.startsWith("DELETE") && known?.id !== id) continue;
      if (status === "DELETE_COMPLETE") {
        this.byPath.delete(path);
        emptied.add(this.at(parentOf(path)));
      } else Object.assign(known ?? this.#add(path), { type, id, status, reason });
    }
    for (const holder of emptied) if (holder) holder.children = holder.children.filter((it) => this.at(it.path) === it);
  }

  at(path) {
    return path ? this.byPath.get(path) : this.root;
  }

  // The resources that failed themselves, not through their contents. Those stopped by another's failure come last.
  troubles() {
    const failed = [...this.byPath.values()].filter((it) => isFailed(it.status));
    const above = new Set(failed.flatMap((it) => lineage(parentOf(it.path))));
    const rank = (it) => (CONSEQUENCES.test(it.reason) ? 2 : it.status === "CHECK_FAILED" ? 1 : 0);
    return failed.filter((it) => !above.has(it.path)).sort((one, other) => rank(one) - rank(other));
  }

  progress() {
    const all = [...this.byPath.values()];
    const running = all.filter((it) => isRunning(it.status) || it.reason.includes("paused until"));
    const waiting = all.filter((it) => it.status === "INIT_COMPLETE" && !it.reason).length;
    return { total: all.length, settled: all.length - running.length - waiting, running: running.filter((it) => !it.holder) };
  }

  #add(path) {
    const holder = this.at(parentOf(path)) ?? this.#add(parentOf(path));
    const depth = path.split("/").length - 1;
    const resource = { path, depth, type: "", status: "INIT_COMPLETE", reason: "", holder: false, needs: [], children: [] };
    holder.holder = true;
    holder.children.push(resource);
    this.byPath.set(path, resource);
    return resource;
  }
}

// The path, then each holder above it.
export function lineage(path) {
  return path ? [path, ...lineage(parentOf(path))] : [];
}
