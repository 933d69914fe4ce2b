// The translation, sentence by sentence, and the details of the sentence under the pointer.

import { ask, failure } from "./api.js";
import { onRest, showAttention } from "./attention.js";
import { saying } from "./strings.js";

const element = (id) => document.getElementById(id);
const [output, details, notice] = ["translation", "details", "details-notice"].map(element);
let chosen = 0;
let shown, inFlight;

export function showSentences(model, { translation, sentences }) {
  const spans = [];
  let end = 0;
  output.replaceChildren();
  for (const sentence of sentences) {
    const start = translation.indexOf(sentence.translation, end);
    if (start < 0) continue;
    const span = document.createElement("span");
    const index = spans.push(span) - 1;
    const choose = () => {
      chosen = index;
      for (const other of spans) {
        other.ariaCurrent = other === span && spans.length > 1;
        other.tabIndex = other === span ? 0 : -1; // one tab stop, and arrows between sentences
      }
      explain(model, sentence.source, spans.length > 1);
    };
    span.textContent = sentence.translation;
    span.classList.toggle("doubtful", Boolean(sentence.problem));
    span.addEventListener("keydown", (event) => {
      const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
      const next = { Home: spans[0], End: spans.at(-1) }[event.key] ?? spans[index + steps[event.key]];
      if (!next) return;
      event.preventDefault();
      next.focus();
    });
    span.addEventListener("focus", choose);
    span.addEventListener("click", choose);
    onRest(span, choose);
    output.append(translation.slice(end, start), span);
    end = start + sentence.translation.length;
  }
  output.append(translation.slice(end));
  details.hidden = !spans.length;
  spans[Math.min(chosen, spans.length - 1)]?.click();
}

async function explain(model, text, isOneOfSeveral) {
  const request = JSON.stringify([model, text, isOneOfSeveral]);
  if (request === shown) return; // keeps the chosen word
  shown = request;
  inFlight?.abort();
  const controller = (inFlight = new AbortController());
  details.ariaBusy = "true";
  const answer = await ask("page/explain", { model, text }, controller).catch((error) => ({ error }));
  if (controller.signal.aborted) return;
  details.ariaBusy = "false";
  element("attention").hidden = element("alternatives").hidden = !answer.attention;
  if (answer.error) {
    shown = undefined;
    notice.replaceChildren(...failure(answer.error, () => explain(model, text, isOneOfSeveral)));
  } else if (!answer.attention) {
    notice.replaceChildren(saying("span", "noDetails"));
  } else {
    notice.replaceChildren(isOneOfSeveral ? saying("span", "pick") : "");
    element("hypotheses").replaceChildren(...answer.alternatives.map(hypothesis));
    showAttention(answer);
  }
}

function hypothesis([text, score]) {
  const [item, words, number] = ["li", "bdi", "data"].map((tag) => document.createElement(tag));
  words.textContent = text;
  number.value = score;
  number.textContent = score.toFixed(2);
  item.append(words, number);
  return item;
}
