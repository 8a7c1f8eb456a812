// Makes a double click on a button count once. The first click often puts another button under the pointer, such as
// Stop in place of Send, so a check in the first button's listener would not be enough.

/** The buttons that people click several times in a row on purpose. */
const REPEATABLE = "[aria-pressed], [aria-checked], [aria-expanded], .fork button";

export function ignoreDoubleClicks() {
  /** @param {MouseEvent} event */
  const ignoreRepeat = (event) => {
    const button = /** @type {Element} */ (event.target).closest("button");
    if (event.detail < 2 || !button || button.matches(REPEATABLE)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignoreRepeat, { capture: true });
}
