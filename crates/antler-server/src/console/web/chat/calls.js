// Displays a tool call: its icon, a one-line summary, and its arguments.

import { isFailure, plainText } from "../thread/messages.js";
import { h } from "../ui/dom.js";
import { highlighted } from "../ui/markdown.js";
import { badge, preformatted } from "../ui/widgets.js";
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
const REJECTION_PATTERN = /^(Task failed\. )?Error: the user rejected this call/;
const UNKNOWN_OUTCOME_PREFIX = "Error: this call was interrupted while it was running";
/** The exit code is on the result's last line, unless a note in brackets follows it. */
const EXIT_CODE_PATTERN = /\nExit Code: (\d+)(?:\s+\[[^\n]*\])*\s*$/;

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

/**
 * A badge that says why a call failed, or null if it succeeded.
 * @param {Message} result A tool message.
 */
export function failureBadge(result) {
  if (!isFailure(result)) return null;
  const text = plainText(result.content);
  if (REJECTION_PATTERN.test(text)) return badge("Rejected");
  if (text.startsWith(UNKNOWN_OUTCOME_PREFIX)) return badge("Outcome unknown", "waiting");
  const exitCode = result.name === "bash" ? EXIT_CODE_PATTERN.exec(text)?.[1] : undefined;
  return badge(exitCode ? `Exit code ${exitCode}` : "Failed", "bad");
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
