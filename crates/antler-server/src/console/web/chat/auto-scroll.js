// Keeps the end of a transcript in view.

/** Within this distance of the bottom, the transcript counts as scrolled to the end. */
const END_THRESHOLD_PX = 48;

export function scrollToEnd() {
  const transcript = document.querySelector(".transcript");
  transcript?.removeAttribute("data-scrolled-up");
  transcript?.scrollTo(0, transcript.scrollHeight);
}

/**
 * Keeps the end in view as the transcript grows, unless the user has scrolled up.
 * @param {HTMLElement} transcript
 */
export function autoScroll(transcript) {
  let lastTop = 0;
  const trackScroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = transcript;
    if (scrollHeight - scrollTop - clientHeight < END_THRESHOLD_PX) transcript.removeAttribute("data-scrolled-up");
    else if (scrollTop < lastTop) transcript.setAttribute("data-scrolled-up", "");
    lastTop = scrollTop;
  };
  transcript.addEventListener("scroll", trackScroll);
  // Stop auto-scrolling when the user expands a section, so that its summary is not pushed out of view.
  transcript.addEventListener("click", ({ target }) => {
    const opens = /** @type {Element} */ (target).closest("details:not([open]) > summary");
    if (opens) transcript.setAttribute("data-scrolled-up", "");
  });
  const resizeObserver = new ResizeObserver(() => {
    if (!transcript.hasAttribute("data-scrolled-up")) transcript.scrollTop = transcript.scrollHeight;
    // Record the position now. The end moves up when earlier turns shrink, and the next scroll event would mistake that
    // for the user scrolling up.
    trackScroll();
  });
  for (const element of [transcript, ...transcript.children]) resizeObserver.observe(element);
}
