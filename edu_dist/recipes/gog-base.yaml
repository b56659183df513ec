# GPT-over-GPT: E, D and U all start from the first GPT.
model:
  backbone: openai-community/openai-gpt
  dropout: 0.2
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
  warmup_epochs: 3
