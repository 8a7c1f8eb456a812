// The settings section that creates, pauses and deletes crons.

import { catalog } from "../api/catalog.js";
import { api } from "../api/client.js";
import { confirmDeletion, openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { dateTime } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { button, field, iconButton, toggle } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

export function cronsSection() {
  /** @type {RemoteData<Cron[]>} */
  const crons = new RemoteData(() => api.post("/runs/crons/search", { limit: 1000 }));

  /** @param {Cron} cron */
  function cronRow({ cron_id, schedule, timezone, enabled, next_run_date, payload }) {
    const path = `/runs/crons/${cron_id}`;
    const task = taskText(payload);
    const next = next_run_date ? `next on ${dateTime(next_run_date)}` : "ended";
    const toggleEnabled = () => api.patch(path, { enabled: !enabled }).then(() => crons.reload());
    const remove = () => api.delete(path).then(() => crons.reload());
    return row(
      h("strong.clipped", task),
      h("p", h("code", schedule), ` ${timezone ?? "UTC"} · ${enabled ? next : "paused"}`),
      toggle(task, enabled, toggleEnabled),
      iconButton("trash", `Delete ${task}`, () =>
        confirmDeletion("Delete this cron?", "The threads of its runs stay.", remove),
      ),
    );
  }

  /** @param {Record<string, string>} fields */
  async function create({ task, schedule, timezone }) {
    const run = { assistant_id: catalog.value?.assistant, input: { messages: [{ role: "user", content: task }] } };
    await api.post("/runs/crons", { ...run, schedule, timezone, on_run_completed: "keep" });
    await crons.reload();
  }

  const openForm = () => openDialog({ title: "New cron", body: cronFields, action: "Save", submit: create });
  return () => [
    heading("Crons", "Tasks that run on a schedule.", button([icon("plus"), "New cron"], openForm)),
    crons.show((all) => list(all.map(cronRow), "There are no crons.")),
  ];
}

function cronFields() {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const schedule = h("input.code", { name: "schedule", required: true, initial: "0 9 * * MON-FRI" });
  return [
    field("Task", h("textarea.long", { name: "task", required: true }), "Each run gets a new thread."),
    field("Schedule", schedule, "Minute, hour, day, month and weekday."),
    field("Time zone", h("input", { name: "timezone", required: true, initial: timeZone })),
  ];
}

/**
 * The text of the cron's last input message. The API accepts messages in many shapes.
 * @param {Cron["payload"]} payload
 */
function taskText({ input }) {
  const last = /** @type {{content?: unknown} | undefined} */ ([input?.messages].flat().at(-1));
  const content = last?.content ?? last ?? "No message";
  return typeof content === "string" ? content : JSON.stringify(content);
}
