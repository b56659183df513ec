# BERT-over-BERT from BERT-large.
model:
  backbone: google-bert/bert-large-uncased
  dropout: 0.1
train:
  batch_size: 64
  lr: 1.0e-5
  epochs: 30
  warmup_epochs: 3
