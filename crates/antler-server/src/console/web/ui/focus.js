// Saves and restores the keyboard focus.

const FOCUSABLE = "a[href], button:enabled, input:enabled, select:enabled, textarea:enabled, summary, [tabindex]";

/**
 * Returns a function that focuses the element that has the focus now, without scrolling. If that element is gone by
 * then, such as a button in a deleted row, the focus goes to the nearest remaining element.
 */
export function rememberFocus() {
  /** @type {(Element | null)[]} */
  const nearest = [];
  for (let it = document.activeElement; it && it !== document.body; it = it.parentElement) {
    nearest.push(it, it.nextElementSibling, it.previousElementSibling);
  }
  return () => {
    for (const element of nearest) {
      const target = element?.matches(FOCUSABLE) ? element : element?.querySelector(FOCUSABLE);
      if (!(target instanceof HTMLElement)) continue;
      target.focus({ preventScroll: true });
      if (target === document.activeElement) return;
    }
  };
}
