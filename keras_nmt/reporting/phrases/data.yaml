title: {en: Data, zh: 数据}
starter: {en: the built-in starter corpus, zh: 内置入门语料}
origin_read:
  en: >-
    The model learned from {files}. The corpus was read and cleaned again for this report, and its checksum matches the
    one that was recorded in training.
  zh: 模型的训练语料为：{files}。生成本报告时重新读取并清洗了语料，其校验值与训练时的记录一致。
origin_changed:
  en: >-
    The model's config names {files}, but their checksum is no longer the one that was recorded in training. Sections 1
    and 2 describe the files as they are now, which is not exactly what the model learned from.
  zh: 模型配置中的训练语料为：{files}，但其校验值已与训练时的记录不同。第 1、2 节描述的是这些文件的当前内容，与模型实际所学并不完全一致。
origin_stored:
  en: >-
    The model learned from {files}. That corpus is not at hand, so sections 1 and 2 use the counts that were taken from
    it and stored with the model. They include no sentences.
  zh: 模型的训练语料为：{files}。该语料不在本机，因此第 1、2 节使用随模型保存的语料统计，其中不含原句。
origin_missing:
  en: >-
    The model's config names {files}, which could not be read from the directory where this report was made. The lengths
    and frequencies in sections 1 and 2 are therefore those of the pairs scored in section 7.
  zh: 模型配置中的训练语料为：{files}，但在生成报告的目录下无法读取。因此第 1、2 节的句长和词频均统计自第 7 节的评测句对。
origin_unnamed:
  en: >-
    The model's directory does not say which files it learned from. The lengths and frequencies in sections 1 and 2 are
    therefore those of the pairs scored in section 7.
  zh: 模型目录没有记录其训练语料。因此第 1、2 节的句长和词频均统计自第 7 节的评测句对。

cleaning: {en: Cleaning, zh: 清洗}
cleaning_text:
  en: >-
    Each pair is first normalised: traditional characters become simplified, and punctuation and spacing take one form.
    It is then tested against the rules below. Of {read:,} pairs read, {kept:,} were kept. The run had {train:,} training
    pairs, {dev:,} dev pairs for choosing the best weights, and {test:,} test pairs.
  zh: "每个句对先经过规范化（繁体转简体，统一标点和空格），再按下表的规则过滤。共读入 {read:,} 个句对，保留 {kept:,} 个。\
    训练集 {train:,} 对，用于挑选最佳权重的验证集 {dev:,} 对，测试集 {test:,} 对。"
recorded: {en: These counts were recorded by the run., zh: 这些数字来自训练时的记录。}
rules_caption:
  en: Pairs dropped by each cleaning rule. A pair that breaks several rules is counted once.
  zh: 各条清洗规则删除的句对数。违反多条规则的句对只计一次。
meaning: {en: What it drops, zh: 删除对象}
dropped: {en: Dropped, zh: 删除}
left: {en: Left, zh: 剩余}
read: {en: As read, zh: 清洗前}
empty: {en: Empty, zh: 空句}
empty_means: {en: A blank side, zh: 任意一侧为空}
too_long: {en: Too long, zh: 过长}
too_long_means: {en: "Over {max_length} characters or words on a side", zh: "任意一侧超过 {max_length} 个字或词"}
garbled: {en: Garbled, zh: 乱码}
garbled_means: {en: Signs of a wrongly decoded file, zh: 含有解码错误的痕迹}
html: {en: HTML, zh: HTML}
html_means: {en: Tags or entities, zh: 含有标签或实体}
wrong_language: {en: Wrong language, zh: 语种不符}
wrong_language_means: {en: A side that is not in its language, zh: 中文侧不是中文，或英文侧不是英文}
lopsided: {en: Lopsided, zh: 长度悬殊}
lopsided_means: {en: "One side over {max_ratio:g} times as long as the other", zh: "两侧长度之比超过 {max_ratio:g}"}
duplicate: {en: Duplicate, zh: 重复}
duplicate_means: {en: The same as an earlier pair, zh: 与前面的句对相同}
held_out: {en: Held out, zh: 与留出集重合}
held_out_means: {en: A sentence that is also in dev or test, zh: 含有验证集或测试集中的句子}
rewritten_caption:
  en: Sentences of the corpus before and after normalising, with the changes marked.
  zh: 语料中的句子在规范化前后的对比，改动之处已标出。
before: {en: Before, zh: 规范化前}
after: {en: After, zh: 规范化后}
dropped_caption: {en: The first pair that each rule dropped., zh: 每条规则删除的第一个句对。}

lengths: {en: Sentence lengths, zh: 句长分布}
trained_on: {en: Trained on, zh: 训练集}
scored_pairs: {en: Scored pairs, zh: 评测句对}
lengths_caption:
  en: >-
    Sentence lengths, without punctuation. Chinese sentences have {zh_mean:.1f} characters on average and {zh_max:,} at
    most; English ones have {en_mean:.1f} words on average and {en_max:,} at most. The axes take in {fraction:.1%} of the
    sentences.
  zh: "句长分布（不计标点）。中文句子平均 {zh_mean:.1f} 字，最长 {zh_max:,} 字；英文句子平均 {en_mean:.1f} 词，最长 {en_max:,} 词。\
    横轴涵盖 {fraction:.1%} 的句子。"
