title: {en: Results, zh: 结果}
scores: {en: Scores, zh: 评测得分}
introduction:
  en: >-
    The model translated {pairs}, with a beam of {beam}. BLEU counts the sequences of words that a translation shares
    with its reference, and chrF those of characters; higher is better. TER counts the edits from one to the other; lower
    is better.
  zh: "评测数据为{pairs}，束宽为 {beam}。BLEU 衡量译文与参考译文共有的词序列，chrF 衡量共有的字符序列，二者越高越好；\
    TER 衡量把译文改成参考译文所需的编辑次数，越低越好。"
lowercase: {en: "The model works in lower case, so case is ignored.", zh: 该模型只处理小写文本，因此评测不区分大小写。}
caution_dev:
  en: No test pairs were at hand. The dev pairs chose the best weights, so their scores may be a little high.
  zh: 没有可用的测试集。验证集曾用于挑选最佳权重，因此得分可能略微偏高。
caution_sample:
  en: >-
    No test pairs of this model were at hand, so a sample of everyday sentences that comes with keras-nmt was used. A
    language model wrote them, with plain and literal references, so expect lower scores on a published test set.
    To score your own pairs, give --data.
  zh: "没有找到该模型的测试集，因此使用 keras-nmt 自带的日常句子样例，其原文和参考译文均由语言模型编写，译法平实直白，\
    在公开测试集上的得分通常会更低。如需评测自己的数据，请使用 --data。"
caution_overlap:
  en: "Of these pairs, {overlapping:,} share a sentence with the training corpus, so the scores overstate the model."
  zh: 其中 {overlapping:,} 个句对含有训练语料中的句子，因此得分会高估模型的水平。
caution_overlap_unknown:
  en: Some or all of the model's training data is unknown, so its overlap with these pairs could not be fully checked.
  zh: 模型的部分或全部训练数据未知，因此无法完整检查它与这些句对的重叠情况。
caution_few:
  en: With so few pairs, the scores and their intervals are only a rough guide.
  zh: 句对数量很少，得分及其置信区间仅供参考。
scores_caption:
  en: Scores from sacreBLEU on detokenised text, with 95% confidence intervals from {resamples:,} bootstrap samples.
  zh: sacreBLEU 在还原后的文本上计算的得分，95% 置信区间来自 {resamples:,} 次自助重采样。
direction_name: {en: Direction, zh: 方向}
metric: {en: Metric, zh: 指标}
score: {en: Score, zh: 得分}
interval: {en: Interval, zh: 区间}
signature: {en: Signature, zh: 签名}
reproduce:
  en: "To reproduce the scores from {direction}, run this in the report's directory {directory}:"
  zh: "如需复现{direction}的得分，请在报告目录的 {directory} 下运行："
length_caption:
  en: BLEU by the length of the source. The number of sentences is in brackets; a bar of only a few means little.
  zh: 按源句长度分组的 BLEU。括号内为句数，句数很少的分组参考价值有限。

ablation: {en: Ablation, zh: 消融实验}
ablation_caption:
  en: >-
    Settings compared at an equal budget ({budget}) on {sentences:,} {split} pairs. ± is half the 95% interval of BLEU.
  zh: 各设置在相同训练预算（{budget}）下的对比，评测数据为{split}的 {sentences:,} 个句对。± 为 BLEU 的 95% 置信区间半宽。
steps: {en: Steps, zh: 步数}
speed: {en: Sent./s, zh: 句/秒}

side_by_side: {en: Translations, zh: 译文对照}
examples_caption:
  en: >-
    Translations from {direction}, evenly spaced from the best chrF to the worst. Green is in the reference only, and red
    in the output only. Line numbers are those of the saved files.
  zh: "{direction}的译文，按 chrF 从高到低等间隔选取。绿色为参考译文独有的部分，红色为模型译文独有的部分。行号对应所保存的文件。"
line: {en: Line, zh: 行号}
source: {en: Source, zh: 源句}
reference: {en: Reference, zh: 参考译文}
output: {en: Output, zh: 模型译文}

errors: {en: The worst translations, zh: 错误分析}
no_errors: {en: Every translation matches its reference., zh: 所有译文都与参考译文一致。}
errors_text:
  en: "The translations from {direction} with the lowest chrF, {count} in all, are sorted here into kinds of error."
  zh: 以下把{direction}中 chrF 最低的 {count} 条译文按错误类型归类。
automatic:
  en: >-
    The sorting is automatic: rules compare each output with its reference, and no person has checked the result. A sound
    paraphrase can score low and trip a rule.
  zh: 归类是自动完成的：由规则比较模型译文与参考译文，未经人工核对。正确的意译也可能得分很低并触发规则。
kinds_caption:
  en: Kinds of error. A translation is counted under the first rule that it trips.
  zh: 错误类型。每条译文只计入它触发的第一条规则。
kind: {en: Kind, zh: 类型}
evidence: {en: Evidence, zh: 依据}
kind_caption: {en: "{kind} ({count}), from the lowest chrF up.", zh: "{kind}（{count} 条），按 chrF 从低到高排列。"}
repetition: {en: Repetition, zh: 重复}
repetition means: {en: "A word or phrase is repeated, and not in the reference", zh: 译文重复了词或短语，而参考译文没有}
number: {en: Number, zh: 数字}
number means: {en: A number is lost or changed, zh: 数字丢失或数值改变}
name: {en: Name, zh: 专名}
name means: {en: A name in the reference is missing, zh: 缺少参考译文中的专有名词}
omission: {en: Omission, zh: 漏译}
omission means: {en: "Far shorter than the reference (evidence: its length / the reference's)", zh: 明显短于参考译文（依据为二者的长度）}
addition: {en: Addition, zh: 增译}
addition means: {en: Far longer than the reference, zh: 明显长于参考译文}
word form: {en: Word form, zh: 词形}
word form means: {en: The right word in another form, zh: 用词正确但形式不同}
other: {en: Other, zh: 其他}
other means: {en: "No rule applies: mostly a wrong word, or a paraphrase", zh: 未触发任何规则，多为选词错误或意译}
