// The arrows that switch between the branches of a fork, in a chat or in a graph's thread.

import { h } from "../ui/dom.js";
import { iconButton } from "../ui/widgets.js";

/**
 * @template Branch
 * @param {{ readonly isBusy: boolean, switchTo: (branch: Branch) => unknown }} thread
 * @param {{ branches: Branch[], selected: number }} fork
 * @param {string} noun What the arrows' labels call a branch.
 */
export function branchSwitcher(thread, { branches, selected }, noun) {
  /** @param {"left" | "right"} direction @param {string} label @param {Branch | undefined} branch */
  const arrowButton = (direction, label, branch) => {
    const target = thread.isBusy ? undefined : branch;
    // Use `aria-disabled`, because a button with `disabled` would lose the focus.
    return iconButton(direction, label, () => target && thread.switchTo(target), { "aria-disabled": !target });
  };
  return h(
    "span.fork",
    arrowButton("left", `Previous ${noun}`, branches[selected - 1]),
    `${selected + 1} / ${branches.length}`,
    arrowButton("right", `Next ${noun}`, branches[selected + 1]),
  );
}
