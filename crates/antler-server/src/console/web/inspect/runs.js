// The Runs tab: a thread's runs, beside the details of the selected run.

import { api } from "../api/client.js";
import { href } from "../shell/router.js";
import { h } from "../ui/dom.js";
import { dateTime } from "../ui/format.js";
import { RemoteData } from "../ui/remote-data.js";
import { emptyState, navLink } from "../ui/widgets.js";
import { RunDetail } from "./run.js";
import { statusBadge } from "./status.js";

/** @import { Conversation } from "../thread/conversation.js" */

export class RunsTab {
  #conversation;
  /** @type {RemoteData<Pick<Run, "run_id" | "status" | "stop_reason" | "created_at">[]>} */
  #runs;
  /** @type {RunDetail | undefined} */
  #detail;

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
    this.#runs = new RemoteData(() =>
      api.get(`/threads/${conversation.id}/runs?limit=1000&select=run_id,status,stop_reason,created_at`),
    );
  }

  /** @param {string} [selectedId] Defaults to the newest run. */
  view(selectedId) {
    const { id, run: latest } = this.#conversation;
    // Passing `latest` to `show` reloads the list whenever the conversation's run changes.
    return this.#runs.show((runs) => {
      const runId = selectedId ?? runs[0]?.run_id;
      if (!runId) return emptyState("This thread has no runs.");
      if (this.#detail?.id !== runId) {
        this.#detail?.close();
        this.#detail = new RunDetail(this.#conversation, runId);
      }
      const rows = runs.map((run) =>
        navLink(
          href("threads", id, "runs", run.run_id),
          run.run_id === runId,
          h("span.line", h("span.clipped", this.#label(run.run_id)), statusBadge(run, this.#conversation)),
          h("span.meta", dateTime(run.created_at)),
        ),
      );
      return h("div.split", h("nav.index", { "aria-label": "Runs" }, rows), this.#detail.view());
    }, latest);
  }

  /** @param {string} runId */
  #label(runId) {
    const [first] = this.#conversation.history.runCheckpoints(runId);
    if (!first) return "No step saved";
    if (first.source === "input") return first.messages.at(-1)?.excerpt || "Input";
    return { fork: "Run again", loop: "Continued", update: "Continued" }[first.source];
  }
}
