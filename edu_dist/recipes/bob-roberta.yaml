# BERT-over-BERT from RoBERTa-base.
model:
  backbone: FacebookAI/roberta-base
  dropout: 0.1
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
  warmup_epochs: 3
