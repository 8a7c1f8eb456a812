// The timeline of a thread's latest run, as a section that loads only while it is expanded.

import { isLive } from "../api/runs.js";
import { fetchSpans } from "../thread/run-records.js";
import { redraw } from "../ui/dom.js";
import { RemoteData } from "../ui/remote-data.js";
import { collapsible, emptyState } from "../ui/widgets.js";
import { REFRESH_INTERVAL_MS, timelineView } from "./timeline.js";

export class LatestTimeline {
  #thread;
  /** @type {RemoteData<Span[]>} */
  #spans;
  #refreshCount = 0;
  #isRefreshScheduled = false;

  /** @param {{id: string, run: Run | undefined}} thread */
  constructor(thread) {
    this.#thread = thread;
    this.#spans = new RemoteData(() =>
      fetchSpans(thread.id, thread.run?.run_id ?? "").finally(() => this.#scheduleRefresh()),
    );
  }

  view() {
    const { id, run } = this.#thread;
    if (!run) return null;
    // The spans are loaded again whenever this value changes.
    const version = `${run.run_id} ${run.status} ${this.#refreshCount}`;
    return collapsible("raw", `${id}/timeline`, "Timeline of the latest run", () =>
      this.#spans.show(
        (spans) => (spans.length ? timelineView(spans) : emptyState("This run has no recorded spans.")),
        version,
      ),
    );
  }

  /**
   * The spans are reloaded only when `view` renders them, so refreshing stops once the section is collapsed or gone.
   */
  #scheduleRefresh() {
    if (this.#isRefreshScheduled || !isLive(this.#thread.run)) return;
    this.#isRefreshScheduled = true;
    setTimeout(() => {
      this.#isRefreshScheduled = false;
      this.#refreshCount++;
      redraw();
    }, REFRESH_INTERVAL_MS);
  }
}
