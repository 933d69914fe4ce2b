// The page's words, as [English, Chinese]. `{}` is filled in. Text only ever enters as textContent.

const BAD_FILE = "This file could not be translated: {}";
const STRINGS = {
  otherLanguage: ["中文", "English"],
  model: ["Model", "模型"],
  swap: ["⇄ Swap", "⇄ 互换"],
  upload: ["Translate a file", "翻译文件"],
  key: ["API key", "API 密钥"],
  useKey: ["Use this key", "使用此密钥"],
  text: ["Your text", "原文"],
  placeholder: ["Type or paste a sentence or a paragraph", "输入或粘贴句子或段落"],
  example: ["Try an example", "试试示例"],
  start: [
    "The translation appears as you type. Then point at one of its sentences to see how the model read it.",
    "边输入边翻译。把指针移到某句译文上，就能看到模型是怎样读这句话的。",
  ],
  translation: ["Translation", "译文"],
  copy: ["Copy", "复制"],
  copied: ["Copied", "已复制"],
  attention: ["Attention", "注意力"],
  layer: ["Layer", "层"],
  head: ["Head", "头"],
  mean: ["mean", "平均"],
  sourceWords: ["Source words", "原文的词"],
  targetWords: ["Translated words", "译文的词"],
  attentionHint: [
    "The shading shows where the model looked as it wrote each word. Point at a word, click it, or use the arrow keys.",
    "底色越浓，表示模型写出这个词时越关注那里。可用指针或方向键选词，点击则固定。",
  ],
  alternatives: ["Alternatives", "候选译文"],
  scoreHint: ["The nearer a score is to 0, the surer the model is.", "分数越接近 0，模型越有把握。"],
  terminal: ["From a terminal", "在终端中调用"],

  pick: [
    "Point at a sentence of the translation, tap it, or use the arrow keys, to see it below.",
    "指向、点击或用方向键选择某句译文，下面就显示那一句。",
  ],
  looksLike: ["This text looks like {}.", "这段文字像是{}。"],
  translateFrom: ["Translate from {}", "从{}翻译"],
  noDetails: [
    "No attention to show: this model gives none, or the sentence is too long.",
    "无法显示注意力：此模型不提供，或者句子太长。",
  ],
  cut: ["The translation of “{}” is incomplete: it grew too long and was cut off.", "“{}”的译文不完整：太长，已被截断。"],
  loops: ["The translation of “{}” repeats itself, and is probably wrong.", "“{}”的译文不断重复，很可能有误。"],
  unchanged: ["“{}” was not translated.", "“{}”未被翻译。"],
  short: ["The translation of “{}” is very short, and probably leaves something out.", "“{}”的译文过短，很可能有遗漏。"],

  loading: ["Loading the models…", "正在加载模型……"],
  waiting: ["Waiting for the server…", "正在等待服务器……"],
  noModels: ["This page tries translators, and the server has none.", "此页面用于试用翻译模型，但服务器上没有。"],
  noList: ["The list of models did not load.", "模型列表加载失败。"],
  retry: ["Try again", "重试"],
  offline: ["The server does not answer.", "服务器没有响应。"],
  needsKey: ["This server needs a valid API key.", "此服务器需要有效的 API 密钥。"],
  tooLong: ["That is too long to translate at once. Try it in smaller parts.", "内容太长，无法一次翻译，请分成几部分。"],
  busy: ["The server is busy.", "服务器正忙。"],
  failed: ["The server could not translate this.", "服务器无法翻译这段内容。"],

  translatingFile: ["Translating {}…", "正在翻译 {}……"],
  download: ["Download {}", "下载 {}"],
  doubtfulFile: ["Sentences that may be incomplete: {}.", "有 {} 句译文可能不完整。"],
  wrongFormat: ["Only these kinds of file can be translated: {}", "只能翻译以下类型的文件：{}"],
  // The server gives the reason in English. Chinese has a sentence for each kind of reason.
  badFile: [BAD_FILE, "无法翻译此文件：内容不符合该格式的规范，请检查或重新导出。"],
  badEncoding: [BAD_FILE, "无法翻译此文件：无法识别其编码，请另存为 UTF-8 纯文本。"],
  badLanguage: [BAD_FILE, "无法翻译此文件：它的语言与所选模型不符，请换一个模型。"],
  badSize: [BAD_FILE, "无法翻译此文件：内容太多或嵌套太深，请拆分或简化。"],
  atLine: ["", "问题在第 {} 行。"],
};

export const EXAMPLES = {
  en: "I like tea. You are tired.\nIt is cold. He is here.",
  zh: "我想跑步。你明天有空吗？\n今天很冷。",
  fr: "J'aime le thé. Tu es fatigué.\nIl fait froid.",
  de: "Ich mag Tee. Du bist müde.\nEs ist kalt.",
  es: "Me gusta el té. Estás cansado.\nHace frío.",
  pt: "Eu gosto de chá. Você está cansado.\nEstá frio.",
};

const preferred = navigator.languages.find((tag) => /^(en|zh)\b/.test(tag)) ?? "en";
export let language = localStorage.getItem("language") ?? preferred.slice(0, 2);

const NAME_A_LANGUAGE = ["looksLike", "translateFrom"];

export function languageName(code) {
  return new Intl.DisplayNames([language], { type: "language" }).of(code.replace("zh-Hans", "zh"));
}

export function words(key, value = "") {
  const filling = NAME_A_LANGUAGE.includes(key) ? languageName(value) : value;
  return STRINGS[key][+(language === "zh")].replace("{}", () => filling);
}

/** Gives an element a text that follows the page's language. Returns the element. */
export function say(element, key, value = "") {
  Object.assign(element.dataset, { say: key, value });
  element.textContent = words(key, value);
  return element;
}

/** A new element with such a text. */
export function saying(tag, key, value) {
  return say(document.createElement(tag), key, value);
}

export function showLanguage() {
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  for (const each of document.querySelectorAll("[data-say]")) say(each, each.dataset.say, each.dataset.value);
  for (const each of document.querySelectorAll("[data-label]")) each.ariaLabel = words(each.dataset.label);
  document.getElementById("text").placeholder = words("placeholder");
}

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("language", language);
  showLanguage();
}
