// Saves tables as CSV, and charts as SVG or PNG.

import { MOOD_FIELDS } from "./buckets.js";
import { button, h } from "./dom.js";
import { fileTime } from "./time.js";

const PNG_SCALE = 2;
/** What a saved picture needs of the page's style sheet, which does not go with it. */
const PICTURE_STYLES =
  "fill fill-opacity stroke stroke-width stroke-linejoin stroke-linecap font-family font-size font-weight".split(
    " ",
  );

function save(name, extension, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: `moodwire-${name}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A leading quote keeps a spreadsheet from running the text as a formula.
  const text = value.replace(/^(\s*[=+\-@＝＋－＠]|[\t\r])/, "'$1");
  return `"${text.replaceAll('"', '""')}"`;
}

/** A button that saves the records that `rows()` gives, under a header that is there even with none. */
export function csvButton(text, name, columns, rows) {
  const onclick = () => {
    const lines = [columns, ...rows().map((row) => columns.map((column) => csvCell(row[column])))];
    // The byte order mark tells Excel that this is UTF-8.
    save(
      name,
      "csv",
      new Blob(["\uFEFF", ...lines.map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" }),
    );
  };
  return button("button", onclick, text);
}

export const MOOD_COLUMNS = ["start", "end", ...MOOD_FIELDS, "counted"];

/** The cells of MOOD_COLUMNS. Time that was not counted has no figures, never zeros. */
export const moodCells = (span, mood, partial) => ({
  ...mood,
  start: span && fileTime(span.start_s),
  end: span && fileTime(span.end_s),
  counted: mood?.posts == null ? "no" : partial ? "partly" : "yes",
});

/** An SVG file that looks the same anywhere: in the light colours, with its styles written out. */
function svgText(picture) {
  const stage = h("div.stage", {}, picture);
  document.body.append(stage);
  const elements = [picture, ...picture.querySelectorAll("*")];
  const styles = elements
    .map(getComputedStyle)
    .map((style) => PICTURE_STYLES.map((name) => style.getPropertyValue(name)));
  stage.remove();
  elements.forEach((element, index) =>
    PICTURE_STYLES.forEach((name, at) => element.setAttribute(name, styles[index][at])),
  );
  // XML has no way to write most control characters.
  return new XMLSerializer().serializeToString(picture).replace(/\p{Cc}/gu, " ");
}

async function pngBlob(picture) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svgText(picture))}`;
  await image.decode();
  const canvas = new OffscreenCanvas(PNG_SCALE * image.width, PNG_SCALE * image.height);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

/** Buttons that save the `svg` element that `picture()` gives. */
export const pictureButtons = (name, picture) => [
  button("button", async () => save(name, "png", await pngBlob(picture())), "PNG"),
  button("button", () => save(name, "svg", new Blob([svgText(picture())], { type: "image/svg+xml" })), "SVG"),
];
