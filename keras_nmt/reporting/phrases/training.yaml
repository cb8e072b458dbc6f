title: {en: Training, zh: 训练}
imported:
  en: This model was trained elsewhere and imported. Its directory holds no settings or logs of that training.
  zh: 该模型在别处训练后导入，模型目录中没有训练设置和训练日志。
no_logs:
  en: >-
    This model's directory holds no training logs, so there are no loss, learning-rate or BLEU curves to show. A directory
    that train.py writes has them.
  zh: 该模型目录中没有训练日志，因此无法给出损失、学习率和 BLEU 曲线。由 train.py 生成的模型目录带有这些日志。
finished:
  en: The run took {steps:,} steps in {precision}, at {target_tokens_per_second:,.0f} target tokens a second.
  zh: 训练共进行 {steps:,} 步，计算精度为 {precision}，速度为每秒 {target_tokens_per_second:,.0f} 个目标词元。
settings_caption:
  en: Training settings, from the model's config.yaml. Those that were off are left out.
  zh: 训练设置，取自模型的 config.yaml；未启用的设置不列出。
setting: {en: Setting, zh: 设置}
key: {en: Key, zh: 配置项}
value: {en: Value, zh: 取值}
setting_minutes: {en: Limit in minutes, zh: 时间上限（分钟）}
setting_steps: {en: Limit in steps, zh: 步数上限}
setting_epochs: {en: Limit in passes over the corpus, zh: 轮数上限}
setting_batch_tokens: {en: Tokens in a batch, zh: 每批词元数}
setting_accumulate: {en: Batches in a step, zh: 每步的批数}
setting_optimiser: {en: Optimiser, zh: 优化器}
setting_learning_rate: {en: Peak learning rate, zh: 峰值学习率}
setting_warmup_steps: {en: Steps of warm-up, zh: 预热步数}
setting_schedule: {en: Decay of the learning rate, zh: 学习率衰减方式}
setting_weight_decay: {en: Weight decay, zh: 权重衰减}
setting_clip_norm: {en: Largest gradient norm, zh: 梯度范数上限}
setting_label_smoothing: {en: Label smoothing, zh: 标签平滑}
setting_consistency: {en: Weight of the consistency loss between two dropout passes, zh: 两次 dropout 之间一致性损失的权重}
setting_scheduled_sampling: {en: Scheduled sampling, zh: 计划采样比例}
setting_dropout: {en: Dropout, zh: Dropout 比例}
setting_token_dropout: {en: Dropout of whole tokens, zh: 整个词元的 dropout 比例}
setting_deletion: {en: Deletion of source words, zh: 源句随机删词比例}
setting_synonyms: {en: Replacement of source words by synonyms, zh: 源句同义词替换比例}
setting_monolingual: {en: Text for back-translation, zh: 用于回译的单语文本}
setting_init: {en: Fine-tuned from, zh: 微调所用的初始模型}
setting_seed: {en: Random seed, zh: 随机种子}

curves: {en: Curves, zh: 训练曲线}
train: {en: training, zh: 训练集}
loss: {en: Loss for each token, zh: 每词元损失}
accuracy: {en: Next token right (%), zh: 下一词元准确率（%）}
learning_rate: {en: Learning rate, zh: 学习率}
dev_bleu: {en: Dev BLEU, zh: 验证集 BLEU}
dev_loss: {en: Dev loss, zh: 验证集损失}
dev_accuracy: {en: Next token right, zh: 下一词元准确率}
loss_caption:
  en: >-
    Loss, and how often the most likely next token is the reference's. The training loss went from {first:.2f} at step
    {first_step:,} to {last:.2f} at step {last_step:,}. Dropout acts in training only, so the dev curve can be the better.
  zh: "损失，以及概率最高的下一词元与参考译文一致的比例。训练损失从第 {first_step:,} 步的 {first:.2f} 变为第 {last_step:,} 步的 \
    {last:.2f}。Dropout 只在训练时生效，因此验证集曲线可能更好。"
rate_caption: {en: The learning rate., zh: 学习率。}
rate_and_bleu_caption:
  en: The learning rate, and BLEU on dev pairs with greedy search.
  zh: 学习率，以及贪心搜索下的验证集 BLEU。
validations_caption: {en: Each validation of the run., zh: 训练过程中的各次验证。}
no_validation: {en: "The logs hold no validation, so there is no BLEU curve.", zh: 日志中没有验证记录，因此没有 BLEU 曲线。}
