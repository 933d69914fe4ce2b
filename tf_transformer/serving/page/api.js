// Calls the server, and says in plain words what went wrong.

import { saying } from "./strings.js";

const PATIENCE_MS = 60_000;
const REASONS = { 401: "needsKey", 403: "needsKey", 413: "tooLong", 503: "busy" };

/** Gives the answer's JSON or file. Throws {reason, status, detail}, where `reason` is in strings.js. */
export async function ask(path, body, controller = new AbortController()) {
  const key = sessionStorage.getItem("key");
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  let response, answer;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body instanceof FormData ? body : JSON.stringify(body),
      headers: key ? { Authorization: `Bearer ${key}` } : {},
      signal: AbortSignal.any([controller.signal, patience.signal]),
    });
    answer = await (response.headers.has("Content-Disposition") ? response.blob() : response.json());
  } catch {
    throw { reason: REASONS[response?.status] ?? "offline" };
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return answer;
  const reason = REASONS[response.status] ?? "failed";
  if (reason === "needsKey") document.getElementById("key-form").hidden = false;
  throw { reason, status: response.status, detail: answer.error };
}

/** The elements that tell of a failure, with a button where another try may help. */
export function failure({ reason }, retry) {
  const parts = [saying("span", reason)];
  if (reason === "needsKey" || reason === "tooLong") return parts;
  const button = saying("button", "retry");
  button.addEventListener("click", retry);
  return [...parts, button];
}
