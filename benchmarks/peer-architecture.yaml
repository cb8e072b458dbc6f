# The peer's shape, tokenisation and optimiser, for comparing tokens a second.
text:
  chinese: jieba
  chinese_merges: 3000
  english_merges: 4000
model:
  width: 256
  heads: 4
  feed_forward: 1024
  encoder_layers: 3
  decoder_layers: 3
  dropout: 0.1
training:
  optimiser: adam
  learning_rate: 0.002
  consistency: 0
