# GPT-over-GPT from GPT2-medium.
model:
  backbone: openai-community/gpt2-medium
  dropout: 0.2
train:
  batch_size: 64
  lr: 1.0e-5
  epochs: 30
  warmup_epochs: 3
