// Formats numbers, times, sizes and errors for display.

const NUMBER_FORMAT = new Intl.NumberFormat("en");
const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} number */
export const count = (number) => NUMBER_FORMAT.format(number);

/** @param {number} number @param {string} noun */
export const pluralize = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} timestamp */
export const dateTime = (timestamp) => DATE_TIME_FORMAT.format(new Date(timestamp));

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1) return "<1 ms";
  // The thresholds allow for rounding, so that the result is never `1000 ms` or `60.0 s`.
  if (milliseconds < 999.5) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 59_950) return `${(milliseconds / 1000).toFixed(1)} s`;
  const seconds = Math.round(milliseconds / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {Usage} usage */
export function cost(usage) {
  const amounts = Object.entries(usage.cost ?? {});
  return amounts.map(([currency, amount]) => `${amount.toFixed(amount < 1 ? 4 : 2)} ${currency}`).join(" + ") || "–";
}

/** @param {unknown} error */
export const errorMessage = (error) => (error instanceof Error ? error.message : String(error));
