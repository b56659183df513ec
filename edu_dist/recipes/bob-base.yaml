# BERT-over-BERT: E, D and U all start from BERT-base.
model:
  backbone: google-bert/bert-base-uncased
  dropout: 0.1
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
  warmup_epochs: 3
