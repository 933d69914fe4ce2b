// Two rows of words. Choosing a word shades the other row by attention.

import { say } from "./strings.js";
import { joinPieces, wordWeights } from "./words.js";

const REST_MS = 250;
const rows = {
  source: document.getElementById("source-words"),
  target: document.getElementById("target-words"),
};
const layerMenu = document.getElementById("layer");
const headMenu = document.getElementById("head");
let attention, words, weights, chosen, isPinned;

/** Calls `listener` when the pointer stays on an element, and not when it only passes over. */
export function onRest(element, listener) {
  let timer;
  element.addEventListener("pointerenter", () => (timer = setTimeout(() => element.isConnected && listener(), REST_MS)));
  element.addEventListener("pointerleave", () => clearTimeout(timer));
}

export function showAttention(outputs) {
  attention = outputs.attention;
  words = { source: joinPieces(outputs.source), target: joinPieces(outputs.target) };
  fillMenu(layerMenu, attention.length);
  fillMenu(headMenu, attention[0].length);
  for (const side in rows) {
    rows[side].replaceChildren(...words[side].map((word, index) => wordButton(word, side, index)));
  }
  chosen = { side: "target", index: 0 };
  isPinned = false;
  reweigh();
}

function fillMenu(menu, count) {
  if (menu.length === count + 1) return; // keeps the reader's choice
  const numbered = Array.from({ length: count }, (_, index) => new Option(index + 1, index));
  menu.replaceChildren(say(new Option("", ""), "mean"), ...numbered);
}

function wordButton(word, side, index) {
  const button = document.createElement("button");
  const text = document.createElement("span");
  text.textContent = word.text || "␣";
  button.append(text, document.createElement("small"));
  button.tabIndex = index === 0 ? 0 : -1; // Tab moves between rows, and arrows within one
  // A word that is only passed, as on the way to a menu, is shown but not chosen.
  for (const type of ["pointerenter", "focus"]) button.addEventListener(type, () => shade({ side, index }));
  for (const type of ["pointerleave", "blur"]) button.addEventListener(type, () => shade(chosen));
  onRest(button, () => isPinned || (chosen = { side, index }));
  button.addEventListener("click", () => {
    isPinned = true;
    shade((chosen = { side, index }));
  });
  button.addEventListener("keydown", (event) => {
    const { previousSibling, nextSibling, parentNode } = button;
    const next = {
      ArrowLeft: previousSibling,
      ArrowRight: nextSibling,
      Home: parentNode.firstChild,
      End: parentNode.lastChild,
    }[event.key];
    if (!next) return;
    event.preventDefault();
    for (const other of parentNode.children) other.tabIndex = other === next ? 0 : -1;
    next.focus();
    next.click();
  });
  return button;
}

function reweigh() {
  const [layer, head] = [layerMenu, headMenu].map(({ value }) => (value === "" ? null : +value));
  weights = wordWeights(attention, layer, head, words.target, words.source);
  shade(chosen);
}

function shade(word) {
  const shares = word.side === "target" ? weights[word.index] : weights.map((row) => row[word.index]);
  for (const side in rows) {
    [...rows[side].children].forEach((button, index) => {
      const share = side === word.side ? null : shares[index];
      button.setAttribute("aria-pressed", side === word.side && index === word.index);
      button.style.setProperty("--weight", share ?? 0);
      button.lastChild.textContent = share === null ? "" : `${Math.round(100 * share)}%`;
    });
  }
}

layerMenu.addEventListener("change", reweigh);
headMenu.addEventListener("change", reweigh);
