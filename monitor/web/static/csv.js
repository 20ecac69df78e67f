// Downloads a table as CSV.

import { h } from "./dom.js";

const MOOD_FIELDS = "posts negative neutral positive unscored reposts net net_low net_high".split(" ");

export const moodCells = (mood) => Object.fromEntries(MOOD_FIELDS.map((field) => [field, mood?.[field]]));

export const downloadButton = () => h("button", { type: "button", name: "download" }, "Download CSV");

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A leading quote keeps a spreadsheet from running the text as a formula.
  const text = value.replace(/^(\s*[=+\-@＝＋－＠]|[\t\r])/, "'$1");
  return `"${text.replaceAll('"', '""')}"`;
}

/** `rows` are records with the same fields. */
export function download(name, rows) {
  const lines = [Object.keys(rows[0] ?? {}), ...rows.map((row) => Object.values(row).map(csvCell))];
  // The byte order mark tells Excel that this is UTF-8.
  const file = new Blob(["\uFEFF", ...lines.map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" });
  h("a", { href: URL.createObjectURL(file), download: `moodwire-${name}.csv` }).click();
}
