// The badge that shows a run's status, or why it stopped.

import { badge } from "../ui/widgets.js";

/** @import { Conversation } from "../thread/conversation.js" */

const STATUSES = /** @type {const} */ ({
  pending: ["Pending", "waiting"],
  running: ["Running", "waiting"],
  success: ["Done", "good"],
  error: ["Failed", "bad"],
  interrupted: ["Stopped", "plain"],
});
/** Two labels for each stop reason: one for the thread's latest run, and one for earlier runs. */
const STOP_LABELS = /** @type {const} */ ({
  approval: ["Waiting for approval", "Asked for approval"],
  interrupt: ["Waiting for input", "Asked for input"],
  breakpoint: ["At a breakpoint", "Reached a breakpoint"],
  budget_exhausted: ["Out of budget", "Out of budget"],
  loop_detected: ["Stopped in a loop", "Stopped in a loop"],
});

/** @param {Pick<Run, "run_id" | "status" | "stop_reason">} run @param {Conversation} conversation */
export function statusBadge({ run_id, status, stop_reason }, conversation) {
  if (!stop_reason) {
    const [label, tone] = STATUSES[status];
    return badge(label, tone);
  }
  const [current, past] = STOP_LABELS[stop_reason];
  return run_id === conversation.run?.run_id ? badge(current, "waiting") : badge(past);
}
