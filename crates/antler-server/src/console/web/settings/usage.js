// The settings section that shows what has been spent on models, and how much of the user's quota is left.

import { api } from "../api/client.js";
import { isAdmin } from "../api/user.js";
import { h } from "../ui/dom.js";
import { cost, count, size } from "../ui/format.js";
import { RemoteData } from "../ui/remote-data.js";
import { inputListener } from "../ui/widgets.js";
import { heading, list, row, table } from "./layout.js";

/**
 * @typedef {Record<string, Usage & {breakdown: (Usage & {model: string, caller: string})[]}>} UsageByUser
 * @typedef {{limits: Quota, today: Usage, disk_bytes: number | null}} OwnQuota
 */

const DAY_MS = 24 * 3600 * 1000;
/** The number of days in each period. Zero means all time. */
const PERIODS = { Today: 1, "Last 7 days": 7, "Last 30 days": 30, "All time": 0 };
const COLUMNS = ["Calls", "Input tokens", "Output tokens", "Cost"];

/**
 * The usage of the last `days` days. Days start at 00:00 UTC, as they do for quotas.
 * @param {number} days
 * @returns {Promise<UsageByUser>}
 */
async function fetchRecentUsage(days) {
  const firstDay = new Date(Date.now() - (days - 1) * DAY_MS);
  const since = days ? firstDay.toISOString().slice(0, "YYYY-MM-DD".length) : "";
  return (await api.get(`/api/usage?since=${since}`)).users;
}

export function usageSection() {
  let days = PERIODS["Last 30 days"];
  const usage = new RemoteData(() => fetchRecentUsage(days));
  /** @type {RemoteData<OwnQuota>} */
  const quota = new RemoteData(() => api.get("/api/quota"));
  const periodPicker = () =>
    h(
      "select.chip",
      { "aria-label": "Period", value: String(days), oninput: inputListener((value) => (days = Number(value))) },
      Object.entries(PERIODS).map(([label, value]) => h("option", { value: String(value) }, label)),
    );
  return () => [
    heading("Usage", `What ${isAdmin() ? "all users have" : "you have"} spent on models.`, periodPicker()),
    usage.show(usageView, days),
    quota.show(quotaView),
  ];
}

/** @param {Usage} usage */
const cells = (usage) => [count(usage.calls), count(usage.input_tokens), count(usage.output_tokens), cost(usage)];

/** @param {UsageByUser} users */
function usageView(users) {
  const totals = Object.entries(users).map(([name, usage]) => [name, ...cells(usage)]);
  if (!totals.length) return list([], "No model was called in this period.");
  const byModel = Map.groupBy(
    Object.values(users).flatMap((usage) => usage.breakdown),
    (entry) => entry.model,
  );
  const models = [...byModel].map(([model, entries]) => [model, ...cells(sum(entries))]);
  return [table("By user", ["User", ...COLUMNS], totals), table("By model", ["Model", ...COLUMNS], models)];
}

/** @param {Usage[]} entries */
function sum(entries) {
  /** @type {Required<Usage>} */
  const total = { calls: 0, input_tokens: 0, output_tokens: 0, cached_tokens: 0, cost: {} };
  for (const entry of entries) {
    total.calls += entry.calls;
    total.input_tokens += entry.input_tokens;
    total.output_tokens += entry.output_tokens;
    for (const [currency, amount] of Object.entries(entry.cost ?? {})) {
      total.cost[currency] = (total.cost[currency] ?? 0) + amount;
    }
  }
  return total;
}

/** @param {OwnQuota} quota */
function quotaView({ limits, disk_bytes, today }) {
  /** @param {string} label @param {number} used @param {number | null} max @param {(amount: number) => string} format */
  const meterRow = (label, used, max, format) =>
    max !== null &&
    row(
      h("strong", label),
      h("p", `${format(used)} of ${format(max)}`),
      // The value is a string because the number 0 equals the element's default, so it would not be set, and the bar
      // would show as indeterminate.
      h("progress", { max, value: String(used), "aria-label": label }),
    );
  // The cost limit applies to each currency separately, so the meter shows the currency that is closest to it.
  const highestCost = Math.max(0, ...Object.values(today.cost ?? {}));
  const rows = [
    meterRow("Tokens today", today.input_tokens + today.output_tokens, limits.max_tokens_per_day, count),
    meterRow("Cost today", highestCost, limits.max_cost_per_day, count),
    meterRow("Files", disk_bytes ?? 0, limits.max_disk_bytes, size),
    limits.max_live_runs !== null && row(h("strong", "Runs at a time"), h("p", `Up to ${limits.max_live_runs}`)),
  ].filter(Boolean);
  return rows.length > 0 && [heading("Your quota", "A new day begins at 00:00 UTC."), list(rows, "")];
}
