// Helpers that read a message's content.

/**
 * Failures are also recognised by their text, because some error results have the status `success`.
 */
const FAILURE_PATTERN = /^(Task failed\. |Task timed out\. )?Error: /;

/**
 * The text of a message's content, without its images and other blocks.
 * @param {Message["content"]} content
 */
export function plainText(content) {
  if (typeof content === "string") return content;
  return content.map((part) => (typeof part === "string" ? part : (part.text ?? ""))).join("");
}

/** @param {Message} result A tool message. */
export const isFailure = (result) => result.status === "error" || FAILURE_PATTERN.test(plainText(result.content));
