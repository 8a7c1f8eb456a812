// Shows CSV files and workbooks as tables. A cell is always plain text.

import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { button } from "../ui/widgets.js";

/** @typedef {{name: string, rows: string[][], notes: string[]}} Sheet */

const MAX_ROWS = 1000;
/** The header row is read too, and one extra row, which shows whether the table has more than `MAX_ROWS`. */
const MAX_PARSED_ROWS = MAX_ROWS + 2;
const MAX_COLUMNS = 100;
const DELIMITERS = [";", "\t", ","];
const SAMPLE_ROWS = 20;
const NUMBER = /^[-+(]?\p{Sc}?\s?\d[\d.,\s]*[%)\p{Sc}]?$/u;

/** @param {string} text @param {boolean} isTabSeparated @returns {Sheet[]} */
export function parseCsv(text, isTabSeparated) {
  // As in Excel, a first line such as `sep=;` declares the delimiter.
  const [declaration = "", declared] = text.match(/^sep=([,;\t|])\r?\n/) ?? [];
  const content = text.slice(declaration.length);
  const delimiter = declared ?? (isTabSeparated ? "\t" : likeliestDelimiter(content));
  return [{ name: "", rows: readRows(content, delimiter, MAX_PARSED_ROWS), notes: [] }];
}

/**
 * Picks the delimiter that splits the most rows into the same number of fields. The delimiter varies, because
 * spreadsheets save CSV with semicolons in locales that use a decimal comma.
 * @param {string} text
 */
function likeliestDelimiter(text) {
  const scores = DELIMITERS.map((delimiter) => {
    const widths = readRows(text, delimiter, SAMPLE_ROWS).map((row) => row.length);
    const countRowsOfWidth = (/** @type {number} */ width) => widths.filter((it) => it === width).length;
    return Math.max(0, ...widths.filter((width) => width > 1).map(countRowsOfWidth));
  });
  return DELIMITERS[scores.indexOf(Math.max(...scores))] ?? ",";
}

/** @param {string} text @param {string} delimiter @param {number} maxRows */
function readRows(text, delimiter, maxRows) {
  // A field has an optional quoted part and an unquoted rest, and ends with the delimiter or the line.
  const field = new RegExp(`(?:"([^"]*(?:""[^"]*)*)")?([^${delimiter}\\r\\n]*)([${delimiter}]|\\r\\n?|\\n|$)`, "gy");
  const rows = [];
  let row = [];
  for (const [whole, quoted = "", unquoted, end] of text.matchAll(field)) {
    const isBlankLine = !row.length && whole === end && end !== delimiter;
    if (isBlankLine) continue;
    row.push(quoted.replaceAll('""', '"') + unquoted);
    if (end === delimiter) continue;
    rows.push(row);
    row = [];
    if (rows.length === maxRows) break;
  }
  return rows;
}

/**
 * Reads the sheets from a workbook's Markdown copy. The copy escapes nothing but `|`, so a Markdown renderer would
 * change a cell such as `2*3*4`.
 * @param {string} markdown
 */
export function parseWorkbook(markdown) {
  /** @type {Sheet[]} */
  const sheets = [];
  for (const block of markdown.trimEnd().split("\n\n")) {
    const sheet = sheets.at(-1);
    if (block.startsWith("## ")) sheets.push({ name: block.slice(3), rows: [], notes: [] });
    else if (sheet?.rows.length === 0 && block.startsWith("|")) sheet.rows = tableRows(block);
    else sheet?.notes.push(block);
  }
  return sheets;
}

/** @param {string} table */
function tableRows(table) {
  // The second line is the Markdown table's header separator.
  const lines = table.split("\n", MAX_PARSED_ROWS + 1).toSpliced(1, 1);
  const unescaped = (/** @type {string} */ cell) => cell.trim().replaceAll("\\|", "|").replaceAll("<br>", "\n");
  return lines.map((line) =>
    line
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map(unescaped),
  );
}

export class Tables {
  #selected = 0;

  /** @param {Sheet[]} sheets */
  view(sheets) {
    const sheet = sheets[this.#selected] ?? sheets[0];
    const sheetButtons = sheets.map((it, index) =>
      button(it.name, () => (this.#selected = index), { class: "chip", "aria-pressed": it === sheet }),
    );
    return [
      sheets.length > 1 && h("div.sheets", { role: "group", "aria-label": "Sheets" }, sheetButtons),
      sheet && h("div.sheet", { key: sheet.name, memo: [sheet], tabindex: 0 }, () => sheetView(sheet)),
    ];
  }
}

/** @param {Sheet} sheet */
function sheetView({ rows, notes }) {
  const [header = [], ...body] = rows;
  const width = Math.max(0, ...rows.map((row) => row.length));
  const columns = Array.from({ length: Math.min(width, MAX_COLUMNS) }, (_, column) => {
    const isNumeric = body.every((row) => !row[column] || NUMBER.test(row[column]));
    return { class: isNumeric ? "number" : null };
  });
  /** @param {string} tag @param {string[]} row */
  const rowView = (tag, row) =>
    h(
      "tr",
      columns.map((props, column) => h(tag, { ...props }, row[column])),
    );
  const bodyRows = body.slice(0, MAX_ROWS).map((row) => rowView("td", row));
  return [
    h("table", h("thead", rowView("th", header)), h("tbody", bodyRows)),
    body.length > MAX_ROWS &&
      h("p.hint", `These are the first ${count(MAX_ROWS)} rows. Download the file for the rest.`),
    width > MAX_COLUMNS && h("p.hint", `These are the first ${MAX_COLUMNS} columns. Download the file for the rest.`),
    notes.map((note) => h("p.hint", note)),
  ];
}
