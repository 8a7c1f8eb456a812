// Displays a tool call: its icon, a one-line summary, and its arguments.

import { h } from "../ui/dom.js";
import { highlighted } from "../ui/markdown.js";
import { preformatted } from "../ui/widgets.js";
import { todoProgress } from "./todos.js";

/** @import { IconName } from "../ui/icons.js" */

/** @type {Map<string, IconName>} */
const TOOL_ICONS = new Map([
  ["bash", "terminal"],
  ["ls", "folder"],
  ["glob", "search"],
  ["grep", "search"],
  ["read_file", "file"],
  ["write_file", "edit"],
  ["str_replace", "edit"],
  ["web_search", "globe"],
  ["web_fetch", "globe"],
  ["write_todos", "list"],
  ["task", "agent"],
]);
/** The arguments that best summarise a call, in order of preference. */
const SUMMARY_ARGUMENTS = ["description", "command", "query", "url", "pattern", "path", "prompt"];
const MAX_DETAIL_CHARS = 200;

/** @param {{name: string, args: unknown}} call */
export function describeCall({ name, args }) {
  const fields = /** @type {Json} */ (args && typeof args === "object" ? args : {});
  const candidates = [...SUMMARY_ARGUMENTS.map((key) => fields[key]), ...Object.values(fields).flat()];
  const detail = name === "write_todos" ? planDetail(fields) : candidates.find((it) => it && typeof it === "string");
  return { iconName: TOOL_ICONS.get(name) ?? "tool", detail: String(detail ?? "").slice(0, MAX_DETAIL_CHARS) };
}

/** @param {Json} args The model's arguments, which are unvalidated and may have any shape. */
function planDetail({ todos }) {
  if (!Array.isArray(todos)) return "";
  return todos.find((todo) => todo?.status === "in_progress")?.content ?? todoProgress(todos);
}

/** @param {{args: Json | string}} call */
export function argumentsView({ args }) {
  if (typeof args === "string") return preformatted(args);
  const rows = Object.entries(args).map(([name, value]) => [
    h("dt.label", name),
    h("dd", typeof value === "string" ? preformatted(value) : highlighted("json", JSON.stringify(value, null, 2))),
  ]);
  return rows.length > 0 && h("dl.arguments", rows);
}
