// Requests to the JSON API.

import { withParameters } from "./address.js";

const TOKEN_KEY = "moodwire-token";

/** The server gave no answer, or said why it has none. `position` is that of a fault in a query. */
export class ApiError extends Error {
  constructor(message, status = null, position = null) {
    super(message);
    this.status = status;
    this.position = position;
    /** Asking again may help, for the fault is not in the question. */
    this.mayPass = status === null || status >= 500;
  }
}

/** The token lasts as long as the tab. */
export const savedToken = () => sessionStorage.getItem(TOKEN_KEY);
export const saveToken = (token) =>
  token ? sessionStorage.setItem(TOKEN_KEY, token) : sessionStorage.removeItem(TOKEN_KEY);

export const apiUrl = (path, parameters = {}) => `api/${path}?${withParameters(parameters)}`;

function sentence(detail) {
  const text = Array.isArray(detail) ? detail.map(({ msg }) => msg).join("; ") : String(detail);
  return `${text[0].toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}

export async function request(url, { method = "GET", body, signal, token = savedToken() } = {}) {
  let reply, answer;
  try {
    const headers = {
      "Content-Type": "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
    };
    // A page opened as user:password@host may not fetch relative to that.
    const address = new URL(url, location.origin + location.pathname);
    reply = await fetch(address, { method, headers, body: JSON.stringify(body), signal });
    answer = reply.status === 204 ? {} : await reply.json();
  } catch {
    throw new ApiError(
      reply?.ok === false ? `The server failed (${reply.status}).` : "The server cannot be reached.",
    );
  }
  if (!reply.ok) throw new ApiError(sentence(answer.detail), reply.status, answer.position);
  return answer;
}
