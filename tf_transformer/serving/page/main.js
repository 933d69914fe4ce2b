// Sends what is typed to the REST API. Text only ever enters the page as textContent.

import { showAttention } from "./attention.js";

const PAUSE_MS = 200;
const element = (id) => document.getElementById(id);
const [menu, input, output] = ["model", "text", "translation"].map(element);
let models = [];
let timer, inFlight;

function predictUrl() {
  return new URL(`v1/models/${encodeURIComponent(menu.value)}:predict`, location).href;
}

function shellQuoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

function showCurl() {
  const body = `{"instances": [${JSON.stringify(input.value.trim())}]}`;
  element("curl").textContent = `curl ${shellQuoted(predictUrl())} -d ${shellQuoted(body)}`;
  element("copy").textContent = "Copy";
}

async function post(request, signal) {
  const response = await fetch(predictUrl(), { method: "POST", body: JSON.stringify(request), signal });
  return response.json();
}

/** Gives {translation, explained, message}, each of which may be missing. */
async function ask(text, signal) {
  if (!text) return {};
  const { outputs, error } = await post({ signature_name: "explain", inputs: text }, signal);
  if (outputs) return { translation: outputs.translations[0], explained: outputs };
  const plain = await post({ instances: [text] }, signal);
  if (plain.error) return { message: `Not translated: ${plain.error}.` };
  const reason = error.includes("not found in signature def")
    ? "this SavedModel has no explain signature. If its model has attention, tf-transformer export adds one"
    : error;
  return {
    translation: plain.predictions[0].translation,
    message: `No alternatives or attention: ${reason}.`,
  };
}

function hypothesis(text, score) {
  const [item, words, number] = ["li", "bdi", "data"].map((tag) => document.createElement(tag));
  words.textContent = text;
  number.value = score;
  number.textContent = score.toFixed(2);
  item.append(words, number);
  return item;
}

function show({ translation = "", explained, message = "" }) {
  output.textContent = translation;
  element("message").textContent = message;
  element("attention").hidden = element("alternatives").hidden = !explained;
  if (!explained) return;
  const { translations, scores } = explained;
  element("hypotheses").replaceChildren(...translations.map((text, n) => hypothesis(text, scores[n])));
  showAttention(explained);
}

function cancel() {
  clearTimeout(timer);
  inFlight?.abort(); // so that a slow answer cannot replace a newer one
}

async function translate() {
  cancel();
  showCurl();
  const { signal } = (inFlight = new AbortController());
  output.ariaBusy = "true";
  const answer = await ask(input.value.trim(), signal).catch(() => ({
    message: "The server does not answer. Press Enter to try again.",
  }));
  if (signal.aborted) return;
  output.ariaBusy = "false";
  show(answer);
}

function translateAfterPause(event) {
  cancel();
  // An input method's unfinished spelling, such as pinyin, is not text yet.
  if (!event.isComposing) timer = setTimeout(translate, PAUSE_MS);
}

function chooseModel() {
  const { source, target } = models[menu.selectedIndex];
  input.lang = element("source-words").lang = source;
  output.lang = element("target-words").lang = element("hypotheses").lang = target;
  translate();
}

input.addEventListener("input", translateAfterPause);
input.addEventListener("compositionend", translateAfterPause);
input.addEventListener("keydown", (event) => {
  // Safari ends a composition before the Enter that confirms it, which it marks with 229.
  if (event.key !== "Enter" || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  translate();
});
menu.addEventListener("change", chooseModel);
element("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(element("curl").textContent);
    element("copy").textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(element("curl")); // the clipboard needs HTTPS or localhost
  }
});

models = await (await fetch("page/models")).json();
for (const { name, source, target } of models) {
  menu.add(new Option(`${name} (${source} → ${target})`, name));
}
if (models.length) chooseModel();
else {
  input.disabled = menu.disabled = true;
  show({ message: "This page tries translators, and none is served. Call POST /v1/models/NAME:predict." });
}
