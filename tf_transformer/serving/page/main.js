// Chooses a model, and translates what is typed.

import { ask, failure } from "./api.js";
import { showSentences } from "./sentences.js";
import { EXAMPLES, languageName, say, saying, showLanguage, switchLanguage } from "./strings.js";
import { translateFile } from "./upload.js";

const PAUSE_MS = 200;
const SLOW_MS = 2000; // then the last translation goes, so that it is not taken for the answer
const NOTHING = { translation: "", sentences: [] };
const element = (id) => document.getElementById(id);
const on = (id, type, listener) => element(id).addEventListener(type, listener);
const [menu, input, output, message] = ["model", "text", "translation", "message"].map(element);
let models = [];
let suffixes, timer, inFlight;
let swapped; // {before, after}: the page on each side of the last swap

const model = () => models[menu.selectedIndex];
const between = (from, to) => models.find(({ source, target }) => from && to && source === from && target === to);
const reverse = () => between(model().target, model().source);
const state = () => ({ model: menu.value, text: input.value });
const address = () => `?${new URLSearchParams({ model: menu.value })}`;
const example = () => EXAMPLES[model().source?.split("-")[0]];

async function loadModels() {
  message.replaceChildren(saying("span", "loading"));
  try {
    ({ models, suffixes } = await ask("page/models"));
  } catch (error) {
    const first = error.reason === "needsKey" ? "" : saying("span", "noList");
    const reason = error.reason === "failed" ? "offline" : error.reason;
    return message.replaceChildren(first, ...failure({ reason }, loadModels));
  }
  element("key-form").hidden = true;
  if (!models.length) return message.replaceChildren(saying("span", "noModels"));
  menu.replaceChildren(...models.map(({ name }) => new Option(name, name)));
  const wanted = new URLSearchParams(location.search).get("model") ?? sessionStorage.getItem("model");
  menu.selectedIndex = Math.max(0, models.findIndex(({ name }) => name === wanted));
  menu.disabled = element("upload").disabled = false;
  element("file").accept = suffixes.join();
  nameModels();
  chooseModel();
}

function nameModels() {
  models.forEach(({ name, source, target }, index) => {
    if (source && target) menu[index].text = `${languageName(source)} → ${languageName(target)} (${name})`;
  });
}

function chooseModel() {
  const { name, source, target } = model();
  history.replaceState(state(), "", address()); // for Back and Reload
  sessionStorage.setItem("model", name);
  input.lang = element("source-words").lang = source ?? "";
  output.lang = element("target-words").lang = element("hypotheses").lang = target ?? "";
  element("swap").disabled = !reverse();
  translate();
}

function restore({ model: name, text }) {
  if (models.some((each) => each.name === name)) menu.value = name;
  if (input.value !== text) input.value = text;
  translateAfterPause();
  chooseModel();
}

/** Makes the translation the text. A second swap, undo and Back each bring back what was typed. */
async function swap() {
  const before = state();
  let text = before.text;
  if (swapped?.after.text === text && swapped.after.model === before.model) text = swapped.before.text;
  else if (text.trim()) {
    if (element("copy-translation").disabled && !(await translate())) return;
    text = output.textContent;
  }
  history.replaceState(before, "");
  history.pushState(null, "");
  menu.value = reverse().name;
  input.select();
  if (text) document.execCommand("insertText", false, text); // unlike `value`, it can be undone
  restore({ model: menu.value, text });
  swapped = { before, after: state() };
}

function followUndo({ inputType }) {
  const side = { historyUndo: swapped?.before, historyRedo: swapped?.after }[inputType];
  if (side?.text === input.value) restore(side);
}

/** Says what language the text seems to be in, with a button if a model reads that. */
function languageHint(code) {
  const readers = models.filter(({ source }) => source?.split("-")[0] === code.split("-")[0]);
  const into = (language) => readers.find(({ target }) => target === language);
  const better = into(model().target) ?? into(model().source) ?? readers[0];
  const hint = saying("span", "looksLike", code);
  if (!better) return [hint];
  const button = saying("button", "translateFrom", code);
  button.addEventListener("click", () => restore({ model: better.name, text: input.value }));
  return [hint, button];
}

function showCurl() {
  const { name, source, target } = model();
  const which = between(source, target) === model() ? { source, target } : { model: name };
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const body = JSON.stringify({ q: input.value, ...which });
  const key = sessionStorage.getItem("key") ? ' -H "Authorization: Bearer $API_KEY"' : "";
  element("curl").textContent = `curl ${quoted(new URL("translate", location).href)}${key} -d ${quoted(body)}`;
}

/** What is shown is now out of date. */
function cancel() {
  clearTimeout(timer);
  inFlight?.abort(); // so that a slow answer cannot replace a newer one
  output.ariaBusy = "true";
  element("copy-translation").disabled = true;
}

function show(answer, ...notices) {
  showSentences(model().name, answer);
  output.ariaBusy = "false";
  element("copy-translation").disabled = !answer.translation;
  const doubtful = answer.sentences.filter(({ problem }) => problem).slice(0, 5);
  const shortened = (text) => text.replace(/^(.{40}).+/su, "$1…");
  message.replaceChildren(...notices, ...doubtful.map((each) => saying("div", each.problem, shortened(each.source))));
}

/** Resolves to whether the translation is now shown. */
async function translate() {
  if (!models.length) return;
  history.replaceState(state(), "");
  cancel();
  const isEmpty = !input.value.trim();
  element("start").hidden = !isEmpty;
  element("example").hidden = !isEmpty || !example();
  element("terminal").hidden = isEmpty;
  if (isEmpty) return show(NOTHING);
  showCurl();
  const controller = (inFlight = new AbortController());
  timer = setTimeout(() => show(NOTHING, saying("span", "waiting")), SLOW_MS);
  const request = { model: model().name, text: input.value };
  const answer = await ask("page/translate", request, controller).catch((error) => ({ error }));
  if (controller.signal.aborted) return;
  clearTimeout(timer);
  if (answer.error) show(NOTHING, ...failure(answer.error, translate));
  else show(answer, ...(answer.detected ? languageHint(answer.detected) : []));
  return !answer.error;
}

function translateAfterPause(event) {
  sessionStorage.setItem("text", input.value.slice(0, 1_000_000));
  cancel();
  // An input method's unfinished spelling, such as pinyin, is not text yet.
  if (!event?.isComposing) timer = setTimeout(translate, PAUSE_MS);
}

function copyOnClick(id, source) {
  on(id, "click", async () => {
    getSelection().selectAllChildren(source); // the clipboard needs HTTPS or localhost
    if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
    else document.execCommand("copy");
    getSelection().empty();
    say(element(id), "copied");
    setTimeout(() => say(element(id), "copy"), 2000);
  });
}

function useKey() {
  sessionStorage.setItem("key", element("key").value.replace(/[^!-~]/g, ""));
  loadModels();
}

on("text", "input", translateAfterPause);
on("text", "compositionend", translateAfterPause);
on("model", "change", chooseModel);
on("swap", "click", swap);
on("text", "input", followUndo);
addEventListener("popstate", (event) => event.state && models.length && restore(event.state));
on("example", "click", () => {
  input.value = example();
  translateAfterPause();
});
on("upload", "click", () => element("file").click());
on("file", "change", ({ target }) => {
  if (target.files.length) translateFile(target.files[0], model().name, suffixes);
  target.value = ""; // so that the same file can be chosen again
});
on("language", "click", () => {
  switchLanguage();
  nameModels();
});
on("use-key", "click", useKey);
on("key", "keydown", ({ key }) => key === "Enter" && useKey());
copyOnClick("copy-translation", output);
copyOnClick("copy-curl", element("curl"));

input.value ||= sessionStorage.getItem("text") ?? "";
showLanguage();
loadModels();
