title: {en: Embeddings, zh: 词嵌入}
too_few: {en: The vocabulary has too few words to plot., zh: 词表中的词太少，无法绘图。}
introduction:
  en: >-
    Each token has a learned vector, and tokens that are used alike come to have similar ones. t-SNE (van der Maaten and
    Hinton, 2008) lays the vectors out on a plane so that neighbours stay neighbours. Its axes, and the distances between
    far groups, mean nothing.
  zh: "每个词元都有一个学习得到的向量，用法相近的词元向量也相近。t-SNE（van der Maaten 和 Hinton，2008）把向量映射到平面上并尽量保持\
    近邻关系；坐标轴以及相距较远的簇之间的距离没有含义。"
shared:
  en: >-
    Both languages share one table, and so one plot. Each language's mean vector is subtracted
    first, so that the plot shows more than which language a token is in.
  zh: 两种语言共用一张嵌入表，因此画在同一张图上。计算前先减去各语言的平均向量，以免图中只反映语种的差别。
separate:
  en: Each language has a table of its own, which is centred and plotted by itself.
  zh: 两种语言各有一张嵌入表，分别中心化后单独绘图。
plot_caption:
  en: >-
    t-SNE of {tokens:,} frequent {languages} tokens, by cosine similarity, with perplexity {perplexity}. Where labels
    would overlap, the more frequent token keeps its label.
  zh: "{tokens:,} 个{languages}高频词元的 t-SNE 图（余弦相似度，困惑度 {perplexity}）。标签重叠时只标出频次较高的词元。"
neighbours_caption:
  en: The nearest tokens to some frequent ones, with their cosine similarity. The tokens were chosen by rank alone.
  zh: 若干高频词元的最近邻及其余弦相似度。这些词元仅按频次排名选取。
token: {en: Token, zh: 词元}
rank: {en: Rank, zh: 排名}
neighbours: {en: Nearest neighbours, zh: 最近邻}
projector:
  en: "To explore the vectors of {tokens:,} tokens, run this in the report's directory and open TensorBoard's Projector tab:"
  zh: "如需交互式浏览 {tokens:,} 个词元的向量，请在报告目录下运行以下命令，并打开 TensorBoard 的 Projector 页面："
