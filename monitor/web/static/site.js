// What every screen needs to know about the server, or about the report that is embedded in the page.

/** Null unless this page is a report. */
export const report = JSON.parse(document.getElementById("report").textContent);

export const seconds = (isoTime) => (isoTime ? Date.parse(isoTime) / 1000 : null);

/** Filled from each answer of `/api/table`. */
export const site = { about: {}, status: null };

export function learn(table) {
  const { about, status } = table;
  const isArchive = about.kind === "archive";
  const now_s = seconds(status.now);
  Object.assign(site, {
    table,
    about,
    status,
    isArchive,
    now_s,
    /** Nothing is known about the time after this. */
    until_s: isArchive || status.state === "live" ? now_s : (seconds(status.counted_until) ?? now_s),
    hasTimes: !isArchive || status.complete_since !== null,
  });
}

/** A table that the API gives as one list a column, as one record a row. */
export function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, row) =>
    Object.fromEntries(names.map((name) => [name, columns[name][row]])),
  );
}
