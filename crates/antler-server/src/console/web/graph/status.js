// The status shown below a graph's steps: the running nodes, a failure, interrupts to answer, or a way to continue.

import { Approval } from "../chat/approval.js";
import { h } from "../ui/dom.js";
import { bind, Draft } from "../ui/draft.js";
import { isObject, jsonTree, parseJson } from "../ui/json.js";
import { markdown } from "../ui/markdown.js";
import { button, collapsible, errorBox, field, preformatted, submitListener, submitOnEnter } from "../ui/widgets.js";

/** @import { Marks } from "./diagram.js" */
/** @import { RunForm } from "./run-form.js" */
/** @import { GraphThread } from "./thread.js" */

/** @param {GraphTask[]} tasks */
const namesOf = (tasks) => [...new Set(tasks.map((task) => task.name))];

/** @param {GraphThread} thread @returns {Marks} */
export function nodeMarks({ activity, branch, run, isLive }) {
  const pending = namesOf(branch.pendingTasks);
  if (isLive && run?.status === "running") {
    // Another client's run may not stream task events. Its pending tasks are then assumed to be running.
    const streamsTasks = run.kwargs.resumable && run.kwargs.stream_mode.includes("tasks");
    return { running: streamsTasks ? [...new Set(activity.running.values())] : pending };
  }
  const interruptedSubgraphNodes = activity.interrupted.filter((node) =>
    pending.some((name) => node.startsWith(`${name}:`)),
  );
  return {
    failed: namesOf(branch.pendingTasks.filter((task) => task.error)),
    next: [...pending, ...interruptedSubgraphNodes],
  };
}

/** @param {GraphThread} thread @param {RunForm} form */
export function statusView(thread, form) {
  const { activity, branch, run, isBusy } = thread;
  const interrupts = branch.pendingTasks.flatMap((task) => task.interrupts ?? []);
  // Screen readers announce each change to an element with this role.
  const indicator = h("div.working", { role: "status" }, statusText(thread, interrupts.length > 0));
  if (thread.isLive) {
    const texts = [...activity.texts.values()].map((text) => markdown(text));
    const events = activity.customEvents.map((event, index) => jsonTree(`${run?.run_id}/custom/${index}`, event));
    return [h("div.graph-output", texts, events), indicator];
  }
  const hasFailed = Boolean(run?.error) && branch.isAtHead && !isEditedSinceLastRun(thread);
  const canContinue = branch.pendingTasks.length > 0 && !interrupts.length && !hasFailed;
  const pausedText = `Paused before ${namesOf(branch.pendingTasks).join(", ")}.`;
  const actions = [
    hasFailed && failureView(thread, form),
    interrupts.map((interrupt) => interruptView(thread, interrupt)),
    canContinue &&
      h(
        "div.paused",
        pausedText,
        button("Continue", () => thread.runFrom(), { disabled: isBusy }),
      ),
  ];
  return [h("div.graph-actions", actions), indicator];
}

/** @param {GraphThread} thread @param {boolean} isInterrupted */
function statusText(thread, isInterrupted) {
  if (thread.isBusy) {
    const { running = [] } = nodeMarks(thread);
    const textWithoutNodes = thread.run?.status === "running" ? "Running…" : "Waiting to start…";
    return [h("span.pulse"), running.length ? `Running ${running.join(", ")}…` : textWithoutNodes];
  }
  return (
    thread.run && h("span.visually-hidden", isInterrupted ? "The graph waits for an answer." : "The run has ended.")
  );
}

/**
 * Whether the state was edited after the last run. That run's failure then no longer describes the thread.
 * @param {GraphThread} thread
 */
function isEditedSinceLastRun({ branch: { tip }, run }) {
  return tip?.metadata.source === "update" && new Date(tip.created_at) > new Date(run?.updated_at ?? 0);
}

/** @param {GraphThread} thread @param {RunForm} form */
function failureView(thread, form) {
  const { run_id, error, kwargs } = /** @type {Required<Run>} */ (thread.run);
  const { traceback } = error;
  const editInput = thread.historyError
    ? button("Edit its input in a new thread", () => form.openNewThread(kwargs.input))
    : button("Edit its input", () => (form.input.value = kwargs.input));
  return errorBox(
    h("strong", "The run failed"),
    h("p", `${error.error}: ${error.message}`),
    traceback && collapsible("traceback", `${run_id}/traceback`, "Traceback", () => preformatted(traceback)),
    h(
      "div.line",
      thread.branch.pendingTasks.length > 0 && button("Retry", () => thread.runFrom()),
      kwargs.input !== null && editInput,
    ),
  );
}

/** @param {GraphThread} thread @param {GraphInterrupt} interrupt */
function interruptView(thread, interrupt) {
  const { id, value } = interrupt;
  if (isApprovalRequest(value)) return new Approval(thread, /** @type {Interrupt} */ (interrupt)).view();
  const draft = Draft.of(`answer.${thread.id}.${id}`);
  const isJson = draft.values.format === "json";
  const onsubmit = submitListener(async ({ answer = "" }) => {
    await thread.resume(interrupt, isJson ? parseJson("The answer", answer) : answer);
    draft.clear();
  });
  const switchFormat = () => draft.update({ format: isJson ? undefined : "json" });
  return h(
    "form.card.approval",
    { key: id, "aria-label": "Interrupt", onsubmit },
    h("h2", "The graph waits for an answer"),
    typeof value === "string" ? h("p.question", value) : jsonTree(`${id}/value`, value),
    field("Answer", h(isJson ? "textarea.code" : "textarea", { ...bind(draft, "answer"), onkeydown: submitOnEnter })),
    h(
      "div.buttons",
      button("JSON", switchFormat, { class: "chip", "aria-pressed": isJson, "aria-label": "Answer in JSON" }),
      h("button.button.primary", "Resume"),
    ),
  );
}

/**
 * Whether an interrupt's value has the shape of LangChain's human-in-the-loop middleware.
 * @param {unknown} value
 */
function isApprovalRequest(value) {
  if (!isObject(value) || !Array.isArray(value.action_requests) || !Array.isArray(value.review_configs)) return false;
  return value.action_requests.every((call) => typeof call?.name === "string" && isObject(call.args));
}
