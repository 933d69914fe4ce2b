// Sends a file to be translated, and offers the result.

import { ask, failure } from "./api.js";
import { saying } from "./strings.js";

const notice = document.getElementById("file-notice");
const REASONS = {
  badEncoding: /UTF-8|NUL bytes/,
  badLanguage: /is written in|holds translations into/,
  badSize: /split it$|nests |a cue of over/,
};
let inFlight, address;

export async function translateFile(file, model, suffixes) {
  inFlight?.abort();
  const controller = (inFlight = new AbortController());
  if (!suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix))) {
    return notice.replaceChildren(saying("span", "wrongFormat", suffixes.join(" ")));
  }
  const form = new FormData();
  form.append("model", model);
  form.append("file", file);
  notice.replaceChildren(saying("span", "translatingFile", file.name));
  try {
    const { translatedFileUrl, warnings } = await ask("translate_file", form, controller);
    // Behind a proxy, only the end of the address is sure to be right.
    const path = translatedFileUrl.split("/").slice(-3);
    const link = saying("a", "download", decodeURIComponent(path[2]));
    // The server forgets the file after a while, so the page keeps it.
    const translation = await ask(path.join("/"), undefined, controller);
    URL.revokeObjectURL(address);
    link.href = address = URL.createObjectURL(translation);
    link.download = link.dataset.value;
    notice.replaceChildren(link, warnings ? saying("span", "doubtfulFile", warnings.length) : "");
  } catch (error) {
    if (controller.signal.aborted) return;
    if (error.status === 400) notice.replaceChildren(...refusal(error.detail));
    else notice.replaceChildren(...failure(error, () => translateFile(file, model, suffixes)));
  }
}

function refusal(detail) {
  const reason = Object.keys(REASONS).find((key) => REASONS[key].test(detail)) ?? "badFile";
  const line = /\bline (\d+)/.exec(detail);
  return [saying("span", reason, detail), line ? saying("span", "atLine", line[1]) : ""];
}
