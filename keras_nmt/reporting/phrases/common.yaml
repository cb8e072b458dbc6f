comma: {en: ", ", zh: "、"}
semicolon: {en: "; ", zh: "；"}
space: {en: " ", zh: ""}
and: {en: " and ", zh: "和"}
zh: {en: Chinese, zh: 中文}
en: {en: English, zh: 英文}
into_en: {en: Chinese to English, zh: 中译英}
into_zh: {en: English to Chinese, zh: 英译中}
zh_length: {en: Length in characters, zh: 长度（字）}
en_length: {en: Length in words, zh: 长度（词）}
contents: {en: Contents, zh: 目录}
summary: {en: Summary, zh: 摘要}
figure: {en: Figure, zh: 图}
table: {en: Table, zh: 表}
total: {en: Total, zh: 合计}
share: {en: Share, zh: 占比}
step: {en: Step, zh: 步数}
rule: {en: Rule, zh: 规则}
sentences: {en: Sentences, zh: 句数}
parameters: {en: Parameters, zh: 参数量}
dev: {en: dev, zh: 验证集}
test: {en: test, zh: 测试集}

report: {en: Neural machine translation experiment report, zh: 神经机器翻译实验报告}
shipped: {en: pretrained (shipped), zh: pretrained（内置）}
subtitle:
  en: "Model {name} · hash {hash} · keras-nmt {version} · {date}"
  zh: "模型 {name} | 哈希 {hash} | keras-nmt {version} | {date}"
transformer: {en: a Transformer, zh: " Transformer 模型"}
gru: {en: a GRU encoder–decoder, zh: " GRU 编码器–解码器模型"}
lstm: {en: an LSTM encoder–decoder, zh: " LSTM 编码器–解码器模型"}
summary_score:
  en: "{direction}, BLEU {bleu:.1f} and chrF {chrf:.1f}"
  zh: "{direction} BLEU {bleu:.1f}、chrF {chrf:.1f}"
summary_text:
  en: >-
    This report examines {kind} with {parameters:,} parameters. It was scored on {pairs}: {scores}. The sections follow
    the text from the corpus, through the vocabulary and the network, to the translations. Every number was computed
    from the model's directory and its data, and where something was not available, the section says so.
  zh: "本报告分析一个{kind}，共 {parameters:,} 个参数。评测数据为{pairs}，结果：{scores}。各节依次介绍语料、词表、网络、\
    训练过程和译文质量。所有数字均由模型目录及其数据计算得出；缺少的材料会在相应章节中说明。"
pairs_explicit: {en: "{pairs:,} pairs from {files}", zh: " {files} 中的 {pairs:,} 个句对"}
pairs_test: {en: "the run's {pairs:,} test pairs, from {files}", zh: "本次实验的测试集（{files}，{pairs:,} 个句对）"}
pairs_dev: {en: "the run's {pairs:,} dev pairs, from {files}", zh: "本次实验的验证集（{files}，{pairs:,} 个句对）"}
pairs_test_held_out: {en: "{pairs:,} test pairs held out of the corpus", zh: "从语料中留出的 {pairs:,} 个测试句对"}
pairs_dev_held_out: {en: "{pairs:,} dev pairs held out of the corpus", zh: "从语料中留出的 {pairs:,} 个验证句对"}
pairs_sample: {en: "a built-in sample of {pairs:,} model-written pairs", zh: "内置的 {pairs:,} 个样例句对（由语言模型编写）"}
