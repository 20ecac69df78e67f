// A query that the server refused, shown with its fault marked.

import { h } from "./dom.js";

export function queryProblem(query, error) {
  if (error?.position == null) return null;
  const characters = [...(query ?? "")]; // The server counts code points.
  const [before, at, after] = [
    [0, error.position],
    [error.position, error.position + 1],
    [error.position + 1],
  ].map((bounds) => characters.slice(...bounds).join(""));
  return h(
    "div.query-problem",
    { id: "query-problem", role: "alert" },
    h("code", {}, before, h("mark.negative.strong", {}, at || "\u00a0"), after),
    h("p.problem", {}, error.message),
  );
}
