// The settings section that lists crons with their last results, and creates, edits, pauses and deletes them.

import { catalog } from "../api/catalog.js";
import { api } from "../api/client.js";
import { isLive } from "../api/runs.js";
import { poll } from "../api/updates.js";
import { href } from "../shell/router.js";
import { confirmDeletion } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bind } from "../ui/draft.js";
import { openDraftDialog, unsavedBadge } from "../ui/draft-dialog.js";
import { icon } from "../ui/icons.js";
import { isObject, parseJson } from "../ui/json.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, button, field, iconButton, toggle } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

/**
 * @typedef {Pick<Run, "run_id" | "status" | "created_at"> & {thread_id: string}} CronRun
 * @typedef {Cron & {lastRun: CronRun | null}} ListedCron
 * @typedef {() => Promise<unknown>} Reload
 */

const RESULTS = /** @type {const} */ ({
  pending: ["Waiting", "waiting"],
  running: ["Running", "waiting"],
  success: ["Done", "good"],
  error: ["Failed", "bad"],
  timeout: ["Timed out", "bad"],
  interrupted: ["Stopped", "plain"],
});

/** @param {AbortSignal} signal */
export function cronsSection(signal) {
  /** @type {RemoteData<ListedCron[]>} */
  const crons = new RemoteData(() => listCrons(crons.value ?? []));
  const reload = () => crons.reload();
  poll(reload, signal);
  const create = button([icon("plus"), "New cron"], () => openForm(reload));
  return () => [
    heading("Crons", "Tasks that run on a schedule.", create),
    crons.show((all) => {
      const rows = all.map((cron) => cronRow(cron, reload));
      return list(rows, "There are no crons.");
    }),
  ];
}

/**
 * A cron's last run is requested again only if the cron has fired since the last load, or that run was still live.
 * @param {ListedCron[]} previous
 */
async function listCrons(previous) {
  /** @type {Cron[]} */
  const crons = await api.post("/runs/crons/search", { limit: 1000 });
  /** @param {Cron} cron @returns {Promise<ListedCron>} */
  const withLastRun = async (cron) => {
    const known = previous.find((it) => it.cron_id === cron.cron_id && it.next_run_date === cron.next_run_date);
    if (known && !isLive(known.lastRun ?? undefined)) return { ...cron, lastRun: known.lastRun };
    return { ...cron, lastRun: await api.get(`/runs/crons/${cron.cron_id}/last-run`) };
  };
  return Promise.all(crons.map(withLastRun));
}

/** @param {ListedCron} cron @param {Reload} reload */
function cronRow(cron, reload) {
  const { cron_id, schedule, enabled, next_run_date, payload } = cron;
  const path = `/runs/crons/${cron_id}`;
  const task = taskText(payload) ?? JSON.stringify(payload.input ?? {});
  const zone = cron.timezone ?? "UTC";
  const next = next_run_date ? `next on ${formatInZone(zone, next_run_date)}` : "ended";
  const toggleEnabled = () => api.patch(path, { enabled: !enabled }).then(reload);
  const remove = () => api.delete(path).then(reload);
  return row(
    [h("strong.clipped", task), unsavedBadge(`cron.${cron_id}`)],
    [h("p", h("code", schedule), ` ${zone} · ${enabled ? next : "paused"}`), h("p", lastResult(cron, zone))],
    iconButton("edit", `Edit ${task}`, () => openForm(reload, cron)),
    iconButton("trash", `Delete ${task}`, () =>
      confirmDeletion("Delete this cron?", "The threads of its runs stay.", remove),
    ),
    toggle(task, enabled, toggleEnabled),
  );
}

/** @param {ListedCron} cron @param {string} zone */
function lastResult({ lastRun, on_run_completed }, zone) {
  if (!lastRun) return on_run_completed === "delete" ? "Its results are not kept." : "It has no result yet.";
  const [label, tone] = RESULTS[lastRun.status];
  const link = h(
    "a",
    { href: href("threads", lastRun.thread_id) },
    `Last run on ${formatInZone(zone, lastRun.created_at)}`,
  );
  return [link, " ", badge(label, tone)];
}

/** @param {string} timeZone @param {string} timestamp */
function formatInZone(timeZone, timestamp) {
  const time = new Date(timestamp);
  try {
    return time.toLocaleString(undefined, { timeZone, dateStyle: "medium", timeStyle: "medium" });
  } catch {
    // The server's table of time zones may be newer than the browser's.
    return time.toUTCString();
  }
}

/** @param {Reload} reload @param {Cron} [cron] */
function openForm(reload, cron) {
  const initialTask = cron ? taskText(cron.payload) : "";
  const isJson = initialTask === undefined;
  const initialText = initialTask ?? JSON.stringify(cron?.payload.input ?? {}, null, 2);
  const initialZone = cron ? (cron.timezone ?? "UTC") : Intl.DateTimeFormat().resolvedOptions().timeZone;
  openDraftDialog(`cron.${cron?.cron_id ?? "new"}`, {
    title: cron ? "Edit a cron" : "New cron",
    body: (draft) => [
      field(
        isJson ? "Input, as JSON" : "Task",
        h("textarea.long", { ...bind(draft, "task", initialText), required: true }),
        !cron && "Each run gets a new thread.",
      ),
      field(
        "Schedule",
        h("input.code", { ...bind(draft, "schedule", cron?.schedule ?? "0 9 * * MON-FRI"), required: true }),
        "Minute, hour, day, month and weekday.",
      ),
      field("Time zone", h("input", { ...bind(draft, "timezone", initialZone), required: true })),
    ],
    action: "Save",
    async submit({ task = "", schedule, timezone }) {
      const input = isJson ? parseJson("The input", task) : withTask(cron?.payload.input, task);
      if (cron) {
        await api.patch(`/runs/crons/${cron.cron_id}`, { schedule, timezone, ...(task !== initialText && { input }) });
      } else {
        const assistant_id = catalog.value?.defaultAssistant?.assistant_id;
        await api.post("/runs/crons", { assistant_id, input, schedule, timezone, on_run_completed: "keep" });
      }
      await reload();
    },
  });
}

/**
 * The text of the cron's last input message, if that is plain text. The API accepts messages in many shapes.
 * @param {Cron["payload"]} payload
 */
function taskText({ input }) {
  const last = [input?.messages].flat().at(-1);
  const content = isObject(last) ? last.content : last;
  return typeof content === "string" ? content : undefined;
}

/**
 * Replaces the text of the last message, and keeps the rest of the input.
 * @param {Cron["payload"]["input"]} input
 * @param {string} content
 */
function withTask(input, content) {
  const messages = [input?.messages ?? []].flat();
  const last = messages.pop();
  return { ...input, messages: [...messages, { ...(isObject(last) ? last : { role: "user" }), content }] };
}
