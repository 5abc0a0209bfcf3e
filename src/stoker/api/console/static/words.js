// How statuses, numbers and times are shown.
import { h } from "./dom.js";

const SIGNS = { good: "✓", bad: "✕", warn: "!", busy: "", idle: "" };
const DOING = { CREATE: "creating", UPDATE: "updating", DELETE: "deleting", CHECK: "checking", ROLLBACK: "rolling back" };
const DONE = { CREATE: "created", UPDATE: "updated", DELETE: "deleted", CHECK: "checked", ROLLBACK: "rolled back", SUSPEND: "suspended", RESUME: "resumed" };

export const isRunning = (status) => status.endsWith("IN_PROGRESS");
export const isFailed = (status) => status.endsWith("FAILED");
export const parentOf = (path) => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const isBelow = (path, holder) => !holder || path.startsWith(`${holder}/`);
export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);
export const isDamaged = ({ status, reason = "" }) => status === "CHECK_FAILED" && reason.startsWith("damaged: one of its records");
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function toneOf({ status, reason = "" }) {
  if (isRunning(status)) return "busy";
  if (status === "CHECK_FAILED") return /(^|: )(missing|broken)\b/.test(reason) ? "bad" : "warn";
  if (isFailed(status)) return "bad";
  return /^(INIT|DELETE|SUSPEND)/.test(status) ? "idle" : "good";
}

export function wordFor({ status, reason = "" }) {
  const verb = status.split("_")[0];
  if (isRunning(status)) return DOING[verb] ?? `${verb.toLowerCase()} under way`;
  if (status === "CHECK_FAILED") return /^(missing|broken|drifted|unknown)\b/.exec(reason)?.[0] ?? "unhealthy";
  if (isFailed(status)) return `${verb.toLowerCase()} failed`;
  return verb === "INIT" ? "not begun" : (DONE[verb] ?? `${verb.toLowerCase()} done`);
}

// A stack's findings and marks count, however its last operation ended. A check does not hide an unfinished operation.
// Only its own page knows how many resources have `failed`.
export function healthOf(stack, failed = 0) {
  const { status, findings, lost, marks, unfinished } = stack;
  if (isDamaged(stack)) return ["bad", "damaged"];
  if (isRunning(status) || (isFailed(status) && status !== "CHECK_FAILED")) return [toneOf(stack), wordFor(stack)];
  if (unfinished) return ["bad", `${unfinished} unfinished`];
  if (failed) return ["bad", counted(failed, "failed resource")];
  const troubles = [findings && counted(findings, "finding"), marks && counted(marks, "mark")].filter(Boolean);
  if (troubles.length) return [lost ? "bad" : "warn", troubles.join(", ")];
  if (isFailed(status)) return ["warn", "check failed"];
  return /^(DELETE|SUSPEND|ROLLBACK)/.test(status) ? ["idle", wordFor(stack)] : ["good", "healthy"];
}

export const dot = (tone) => h(`span.dot.${tone}`, { "aria-hidden": "true" }, SIGNS[tone]);
export const pill = (tone, word) => h(`span.pill.${tone}`, {}, dot(tone), word);

export function duration(seconds) {
  if (seconds < 1) return seconds < 0.001 ? "<1 ms" : `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function moment(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = isToday ? date.toLocaleTimeString() : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return h("time", { datetime: date.toISOString(), title: date.toString() }, text);
}
