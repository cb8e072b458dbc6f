title: {en: Vocabulary, zh: 词表}
introduction:
  en: >-
    The network reads numbers, not text. A sentence is cut into tokens, and each token is replaced by its id in the
    vocabulary. The mark ▁ stands for a space before a word, so that the tokens can be joined back into the sentence.
  zh: 网络处理的是数字而不是文字。句子先切分为词元，每个词元再替换为它在词表中的编号。符号 ▁ 表示词前的空格，因此词元可以还原为句子。
encoding_caption: {en: One of the scored pairs on its way to ids., zh: 一个评测句对从文本到编号的过程。}
text: {en: Text, zh: 文本}
tokens: {en: Tokens, zh: 词元}
ids: {en: Ids, zh: 编号}

merges: {en: Subwords, zh: 子词切分}
merges_text:
  en: >-
    Byte-pair encoding (BPE) starts from single characters, and again and again joins the two neighbours that occur
    together most often in the corpus. Common words end up as one token, and rare words as several.
  zh: 字节对编码（BPE）从单个字符出发，反复合并语料中最常相邻出现的两个单元。常见词最终成为一个词元，罕见词则由多个词元组成。
by_character:
  en: Chinese is read one character at a time, so it needs no merges but for its Latin words.
  zh: 中文按单字切分，因此除其中的拉丁字母词外无需合并。
by_jieba:
  en: Chinese is first cut into words by jieba, and characters are merged only within a word.
  zh: 中文先用 jieba 分词，合并只在词内进行。
sentencepiece:
  en: >-
    This model came with a SentencePiece vocabulary, which stores its pieces but no merges to replay. It is one
    list for both languages.
  zh: 该模型自带两种语言共用的 SentencePiece 词表，其中只保存子词，没有可供逐步演示的合并规则。
whole_words:
  en: This model keeps words whole, so there are no merges. A word outside its vocabulary is read as <unk>.
  zh: 该模型以整词为单位，没有合并规则。词表之外的词一律读作 <unk>。
no_merges:
  en: No English merges were learned, so English words are spelled out letter by letter.
  zh: 没有学到英文的合并规则，因此英文单词按字母切分。
merges_caption:
  en: >-
    The first of the {merges:,} {language} merges, applied to one sentence step by step, and then some later stages.
    New tokens are highlighted, and </w> marks the end of a word.
  zh: "{language}共有 {merges:,} 条合并规则。表中把最先学到的几条逐步应用于同一个句子，再列出其后的几个阶段。新形成的词元以高亮标出，</w> 表示词尾。"
step: {en: Step, zh: 步骤}
merge: {en: Merge, zh: 合并}
sentence_after: {en: The sentence after all merges so far, zh: 应用到此为止的全部合并后的句子}

coverage: {en: Frequency and coverage, zh: 词频与覆盖率}
in_corpus: {en: "{pairs:,} training pairs", zh: "{pairs:,} 个训练句对"}
in_scored: {en: "the {pairs:,} scored pairs", zh: "{pairs:,} 个评测句对"}
curves_caption:
  en: >-
    Tokens in {counted}. Left: how often each occurs, from the most frequent to the rarest; under Zipf's law this is a
    straight line. Right: how much of the text the most frequent tokens make up.
  zh: "{counted}中的词元。左：按频次从高到低排列的出现次数，符合齐夫定律时为一条直线。右：最常见的若干词元占全部文本的比例。"
rank: {en: Rank of the token, zh: 词元的频次排名}
occurrences: {en: Occurrences, zh: 出现次数}
most_frequent: {en: Most frequent tokens, zh: 最常见的词元数}
text_covered: {en: Text covered (%), zh: 覆盖率（%）}
coverage_caption: {en: "The vocabularies, and their use in {counted}.", zh: "词表规模及其在 {counted}中的使用情况。"}
size: {en: Tokens in the vocabulary, zh: 词表大小}
occurring: {en: Tokens that occur, zh: 实际出现的词元}
running: {en: Length of the text in tokens, zh: 文本的词元总数}
a_sentence: {en: Tokens in a sentence, zh: 平均每句词元数}
covering: {en: "Tokens needed to cover {fraction:.0%} of the text", zh: "覆盖 {fraction:.0%} 文本所需的词元数"}
unknown: {en: Unknown tokens in the scored pairs, zh: 评测句对中的未登录词元}
