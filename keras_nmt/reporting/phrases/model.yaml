title: {en: Model, zh: 模型}
transformer_text:
  en: >-
    The model is a Transformer (Vaswani et al., 2017) of width {width}, with an encoder of depth {encoder_layers} and a
    decoder of depth {decoder_layers}. The encoder turns the source into one vector for each token. The decoder writes
    the translation a token at a time, attending to those vectors and to what it has written so far.
  zh: "模型为 Transformer（Vaswani 等，2017），宽度 {width}，编码器 {encoder_layers} 层，解码器 {decoder_layers} 层。\
    编码器把源句的每个词元变为一个向量；解码器同时关注这些向量和已生成的内容，逐个词元地写出译文。"
pre_norm: {en: Each sublayer normalises its input (pre-norm)., zh: 每个子层先对输入做归一化（pre-norm）。}
post_norm: {en: Each residual sum is normalised (post-norm)., zh: 每次残差相加之后做归一化（post-norm）。}
positions_sinusoidal: &sinusoidal {en: Word order is given by fixed sines and cosines., zh: 词序由固定的正弦和余弦位置编码给出。}
positions_sinusoidal_halves: *sinusoidal
positions_relative:
  en: Word order is given by a learned bias for each distance between two tokens.
  zh: 词序由按词元间距学习的注意力偏置给出。
recurrent_text:
  en: >-
    The model is a recurrent encoder–decoder (Sutskever et al., 2014) of {cell} cells and width {width}, with an encoder
    of depth {encoder_layers} and a decoder of depth {decoder_layers}. The encoder reads the source in both directions,
    and the decoder starts from its final states.
  zh: "模型为循环编码器–解码器（Sutskever 等，2014），使用 {cell} 单元，宽度 {width}，编码器 {encoder_layers} 层，\
    解码器 {decoder_layers} 层。编码器双向读取源句，解码器由其最终状态初始化。"
attends:
  en: At each step the decoder looks back at the source, with the {attention} attention of Luong et al. (2015).
  zh: 解码的每一步都通过 Luong 等（2015）的 {attention} 注意力回看源句。
does_not_attend:
  en: It has no attention, so those states are all that the decoder knows of the source.
  zh: 模型没有注意力机制，这些状态就是解码器对源句的全部了解。
two_way:
  en: One network serves both directions, and the decoder's first token says which language to write.
  zh: 两个翻译方向共用一个网络，解码器的第一个词元指明目标语言。
transformer_caption:
  en: The network, with the encoder on the left and the decoder on the right. A circled plus is a residual connection.
  zh: 网络结构：左为编码器，右为解码器。带圈的加号表示残差连接。
recurrent_caption:
  en: >-
    The network, with the encoder on the left and one step of the decoder on the right. The arrow from the encoder to the
    decoder's cells gives them their first states.
  zh: 网络结构：左为编码器，右为解码器的一个时间步。从编码器指向解码器单元的箭头表示初始状态。

box_source: {en: Source tokens, zh: 源句词元}
box_target: {en: Target tokens so far, zh: 已生成的词元}
box_next: {en: Probabilities of the next token, zh: 下一个词元的概率}
box_embedding: {en: "Embedding, width {width}", zh: "词嵌入，宽度 {width}"}
box_positions: {en: Add positional encoding, zh: 加位置编码}
box_self: {en: "Self-attention, {heads} heads", zh: "自注意力，{heads} 头"}
box_masked: {en: "Masked self-attention, {heads} heads", zh: "掩码自注意力，{heads} 头"}
box_cross: {en: "Attention to the source, {heads} heads", zh: "交叉注意力，{heads} 头"}
box_feed_forward: {en: "Feed-forward, {inner}, {activation}", zh: "前馈网络，{inner}，{activation}"}
box_logits: {en: Output layer (tied to embedding), zh: 输出层（与词嵌入共享权重）}
box_bidirectional: {en: "Bidirectional {cell}, 2 × {units}", zh: "双向 {cell}，2 × {units}"}
box_feeding: {en: Join with the last step's output, zh: 拼接上一步的输出}
box_luong: {en: "Luong attention, {score}", zh: "Luong 注意力，{score}"}
box_combine: {en: Linear map and tanh, zh: 线性变换与 tanh}
box_pointer: {en: Copy from the source, zh: 从源句复制}

parameters_caption:
  en: "Parameters by part, where {legend}. The output layer reuses the target's embedding table."
  zh: "各部分的参数量，其中 {legend}。输出层复用目标语言的词嵌入表。"
symbol: {en: "{symbol} = {value:,} ({meaning})", zh: "{symbol} = {value:,}（{meaning}）"}
symbol_V: {en: tokens of both languages, zh: 两种语言的词元数}
symbol_S: {en: source tokens, zh: 源语言词元数}
symbol_T: {en: target tokens, zh: 目标语言词元数}
symbol_d: {en: width, zh: 宽度}
symbol_f: {en: inner width, zh: 前馈层宽度}
symbol_h: {en: heads, zh: 头数}
symbol_u: {en: width of one direction, zh: 单个方向的宽度}
part: {en: Part, zh: 部分}
formula: {en: Formula, zh: 公式}
each: {en: Each, zh: 单个}
copies: {en: Copies, zh: 个数}
shared_table: {en: Embedding table, zh: 词嵌入表}
source_table: {en: Source embedding table, zh: 源语言词嵌入表}
target_table: {en: Target embedding table, zh: 目标语言词嵌入表}
output_bias: {en: Output bias, zh: 输出层偏置}
position_biases: {en: Relative position biases, zh: 相对位置偏置}
encoder_attention: {en: Encoder self-attention, zh: 编码器自注意力}
encoder_feed_forward: {en: Encoder feed-forward, zh: 编码器前馈网络}
decoder_attention: {en: Decoder self-attention, zh: 解码器自注意力}
source_attention: {en: Decoder attention to the source, zh: 解码器交叉注意力}
decoder_feed_forward: {en: Decoder feed-forward, zh: 解码器前馈网络}
layer_norms: {en: LayerNorm gain and bias, zh: LayerNorm 的增益和偏置}
rms_norms: {en: RMSNorm (no learned gain), zh: RMSNorm（无可学习增益）}
encoder_cells: {en: "Encoder cell, for each layer and direction", zh: 编码器单元（每层每个方向）}
bridge: {en: "Bridge, for each state of the decoder", zh: 桥接层（解码器的每个状态）}
first_decoder_cell: {en: First decoder cell, zh: 解码器第一层单元}
upper_decoder_cells: {en: Further decoder cells, zh: 解码器其余各层单元}
luong_matrix: {en: Attention matrix, zh: 注意力矩阵}
combine: {en: Linear map before the output, zh: 输出前的线性变换}
pointer: {en: Copy pointer, zh: 复制指针}
agrees:
  en: The formulas below add up to {total:,}, and Keras counts {counted:,} in the loaded network. The two agree.
  zh: 按下表公式求和得 {total:,}，Keras 对已加载网络的计数为 {counted:,}，二者一致。
disagrees:
  en: The formulas below add up to {total:,}, but Keras counts {counted:,} in the loaded network. The table is incomplete.
  zh: 按下表公式求和得 {total:,}，但 Keras 对已加载网络的计数为 {counted:,}，该表并不完整。
