// The page's labels, in English and Chinese. The browser's locale selects the language.

const LABELS = {
  subtitle: ["Chinese ⇄ English", "中英互译"],
  auto: ["Detect language", "自动检测"],
  detected: [" (detected)", "（已检测）"],
  zh: ["Chinese", "中文"],
  en: ["English", "英语"],
  "zh-Hans": ["Chinese (simplified)", "简体中文"],
  "zh-Hant": ["Chinese (traditional)", "繁体中文"],
  from: ["Translate from", "源语言"],
  to: ["Translate into", "目标语言"],
  source: ["Type or paste Chinese or English", "输入或粘贴中文或英文"],
  swap: ["Swap the languages", "交换语言"],
  clear: ["Clear", "清空"],
  copy: ["Copy", "复制"],
  copied: ["Copied", "已复制"],
  alternatives: ["Alternatives", "其他译法"],
  hint: ["Point at a word on either side to see its counterpart.", "将指针移到任一侧的词上，即可看到对应的词。"],
  examples: ["Try", "试一试"],
  model: ["Model", "模型"],
  anyModel: ["Any model", "任意模型"],
  needsKey: ["This server needs an API key", "此服务器需要 API 密钥"],
  useKey: ["Use key", "使用密钥"],
  unreachable: ["The server did not answer. Check that it is running.", "服务器没有响应，请确认它正在运行。"],
};

const isChineseLocale = navigator.language.startsWith("zh");

export const getLabel = (key) => LABELS[key][isChineseLocale ? 1 : 0];

export function localizePage() {
  document.documentElement.lang = isChineseLocale ? "zh" : "en";
  for (const element of document.querySelectorAll("[data-text]")) {
    element.textContent = getLabel(element.dataset.text);
  }
  for (const element of document.querySelectorAll("[data-label]")) {
    element.setAttribute("aria-label", getLabel(element.dataset.label));
  }
}
