// Removes the escape sequences with which programs colour and control a terminal.

/** Control sequences such as colours, operating system commands such as links, and the short escapes. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: The pattern must match control characters.
const ESCAPE_SEQUENCE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;

/** @param {string} text */
export const stripAnsi = (text) => text.replace(ESCAPE_SEQUENCE, "");
