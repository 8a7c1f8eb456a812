// The run's status under the last message: a progress indicator, or the reason it stopped and a way to continue.

import { h } from "../ui/dom.js";
import { button, errorBox } from "../ui/widgets.js";
import { Approval } from "./approval.js";

/** @import { Conversation } from "../thread/conversation.js" */

export class RunStatus {
  #conversation;
  /** @type {Approval | undefined} */
  #approval;

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
  }

  indicatorView() {
    const { isBusy, liveTrace, run, snapshot } = this.#conversation;
    const working = [
      h("span.pulse"),
      liveTrace?.notice || (run?.status === "pending" ? "Waiting to start…" : "Working…"),
    ];
    const idleText = snapshot.interrupts.length ? "The agent waits for your approval." : "The agent has finished.";
    // Screen readers announce each change to an element with this role.
    return h("div.working", { role: "status" }, isBusy ? working : h("span.visually-hidden", idleText));
  }

  actionsView() {
    const conversation = this.#conversation;
    const { run, snapshot, isBusy, isOnLatestBranch } = conversation;
    if (isBusy) return null;
    if (run?.error && isOnLatestBranch) {
      const retry = button("Retry", () => conversation.retry());
      return errorBox(h("strong", "The run failed"), h("p", `${run.error.error}: ${run.error.message}`), retry);
    }
    const [interrupt] = snapshot.interrupts;
    if (interrupt?.value?.action_requests) {
      if (this.#approval?.id !== interrupt.id) this.#approval = new Approval(conversation, interrupt);
      return this.#approval.view(interrupt.value.error);
    }
    if (!snapshot.next.length) return null;
    return h(
      "div.paused",
      "The agent stopped before it was done.",
      snapshot.next.includes("tools") && " A command that was stopped will not run again.",
      button("Continue", () => conversation.runFrom()),
    );
  }
}
