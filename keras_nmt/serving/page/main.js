// The page's controller, which translates as the user types.

import { enableHoverHighlighting, renderText } from "./alignment.js";
import { getLabel, localizePage } from "./labels.js";

const DEBOUNCE_DELAY_MS = 250;
const MAX_SHORT_TEXT_LENGTH = 200; // above this length the font is smaller and no alternatives are requested
const MAX_ALIGNED_TEXT_LENGTH = 5000;

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const getBaseLanguage = (code) => code.split("-")[0];

let models = [];
let chineseTargetCode = /^zh-(Hant|TW|HK|MO)/.test(navigator.language) ? "zh-Hant" : "zh"; // the last selection
let debounceTimer, abortController;

const getOppositeCode = (code) => (getBaseLanguage(code) === "en" ? chineseTargetCode : "en");
const getSelectedModels = () => models.filter((model) => !ui.model.value || model.name === ui.model.value);
const findModel = (code) => getSelectedModels().find((model) => model.targets.includes(code));

async function postJson(path, fields, signal) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...fields, api_key: ui.key.value }),
    signal,
  });
  const body = await response.json();
  if (response.headers.has("WWW-Authenticate")) ui["key-form"].hidden = false;
  if (!response.ok) throw { reason: body.error };
  return body;
}

async function requestTranslation() {
  cancelPendingRequest();
  const sourceText = ui.source.value;
  if (!sourceText.trim()) return;
  const { signal } = (abortController = new AbortController());
  ui.result.setAttribute("aria-busy", true);
  try {
    let source = ui.from.value;
    if (source === "auto") {
      const [detection] = await postJson("detect", { q: sourceText }, signal);
      if (detection.confidence) applyDetectedLanguage(detection.language);
    }
    const translation = await postJson(
      "translate",
      {
        q: sourceText,
        source,
        target: ui.to.value,
        model: ui.model.value || null,
        alternatives: sourceText.length <= MAX_SHORT_TEXT_LENGTH ? 3 : 0,
        alignment: sourceText.length <= MAX_ALIGNED_TEXT_LENGTH && Boolean(findModel(ui.to.value)?.aligns),
      },
      signal,
    );
    renderResult(translation);
  } catch (error) {
    if (!signal.aborted) renderResult({ error: error.reason ?? getLabel("unreachable") });
  }
}

// A stale response must not be rendered after the source text has changed.
function cancelPendingRequest() {
  clearTimeout(debounceTimer);
  abortController?.abort();
}

function applyDetectedLanguage(language) {
  ui.from.options[0].textContent = getLabel(language) + getLabel("detected");
  if (findModel(getOppositeCode(language))) ui.to.value = getOppositeCode(language);
}

function renderResult({ translatedText = "", alternatives = [], alignment = [], error = "" }) {
  renderText(ui.mirror, ui.source.value, alignment, "source");
  renderText(ui.target, translatedText, alignment, "target");
  ui.target.lang = ui.alternatives.lang = ui.to.value;
  ui.alternatives.replaceChildren(...alternatives.map(createAlternativeButton));
  ui.error.textContent = error;
  ui.error.hidden = !error;
  ui["alternatives-panel"].hidden = !alternatives.length;
  ui.hint.hidden = !alignment.length;
  ui.copy.hidden = !translatedText;
  ui.copy.textContent = getLabel("copy");
  ui.result.setAttribute("aria-busy", false);
  updateLanguageOptions();
}

// Clicking an alternative swaps it with the translation. The alignment is dropped, since it no longer applies.
function createAlternativeButton(text) {
  const button = document.createElement("button");
  button.textContent = text;
  button.onclick = () => {
    const previousTranslation = ui.target.textContent;
    const alternatives = [...ui.alternatives.children].map((child) =>
      child === button ? previousTranslation : child.textContent,
    );
    renderResult({ translatedText: text, alternatives });
  };
  return button;
}

function updateLanguageOptions() {
  for (const option of ui.to.options) option.disabled = !findModel(option.value);
  for (const option of ui.from.options) {
    option.disabled = option.value !== "auto" && !findModel(getOppositeCode(option.value));
  }
  if (models.length && !findModel(ui.to.value)) {
    ui.to.value = getOppositeCode(ui.to.value);
    ui.from.value = "auto";
  }
  ui.swap.disabled = !findModel(getOppositeCode(ui.to.value));
}

function handleSourceInput(event) {
  cancelPendingRequest();
  const text = ui.source.value;
  renderText(ui.mirror, text);
  document.body.classList.toggle("long", text.length > MAX_SHORT_TEXT_LENGTH);
  ui.clear.hidden = !text;
  ui.examples.hidden = Boolean(text);
  ui.result.setAttribute("aria-busy", true);
  if (!text.trim()) {
    ui.from.options[0].textContent = getLabel("auto");
    renderResult({});
  } else if (!event?.isComposing) {
    // During IME composition the textarea contains pinyin, which would be detected as English.
    debounceTimer = setTimeout(requestTranslation, event ? DEBOUNCE_DELAY_MS : 0);
  }
}

function setSourceText(text) {
  ui.source.value = text;
  ui.source.focus();
  handleSourceInput();
}

ui.source.oninput = handleSourceInput;
ui.source.addEventListener("compositionend", handleSourceInput);
ui.clear.onclick = () => setSourceText("");
for (const example of ui.examples.querySelectorAll("button")) {
  example.onclick = () => {
    ui.from.value = "auto";
    setSourceText(example.textContent);
  };
}

ui.swap.onclick = () => {
  if (ui.from.value !== "auto" || !ui.source.value) ui.from.value = getBaseLanguage(ui.to.value);
  ui.to.value = getOppositeCode(ui.to.value);
  setSourceText(ui.target.textContent || ui.source.value);
};
ui.from.onchange = () => {
  if (ui.from.value !== "auto") ui.to.value = getOppositeCode(ui.from.value);
  requestTranslation();
};
ui.to.onchange = () => {
  if (ui.to.value !== "en") chineseTargetCode = ui.to.value;
  // Language detection would override the user's choice of the opposite direction.
  const reversesDirection =
    ui.source.value.trim() && getBaseLanguage(ui.to.value) !== getBaseLanguage(ui.target.lang);
  if (ui.from.value !== "auto" || reversesDirection) ui.from.value = getBaseLanguage(getOppositeCode(ui.to.value));
  requestTranslation();
};
ui.model.onchange = () => {
  updateLanguageOptions();
  requestTranslation();
};

ui.copy.onclick = () => {
  // navigator.clipboard exists only on https and localhost, and a server on a local network is neither.
  getSelection().selectAllChildren(ui.target);
  if (document.execCommand("copy")) ui.copy.textContent = getLabel("copied");
  getSelection().removeAllRanges();
};
ui["key-form"].onsubmit = (event) => {
  event.preventDefault();
  ui["key-form"].hidden = true;
  requestTranslation();
};

localizePage();
ui.source.placeholder = getLabel("source");
ui.swap.title = getLabel("swap");
enableHoverHighlighting(document.querySelector(".panes"));

({ models } = await (await fetch("health")).json());
ui.model.append(...models.map((model) => new Option(model.name, model.name)));
ui.model.hidden = models.length < 2;
updateLanguageOptions();
handleSourceInput(); // the browser may have restored the text after a reload
