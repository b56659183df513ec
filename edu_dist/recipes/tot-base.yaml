# Transformer-over-Transformer: BERT-base's shapes with random weights.
model:
  backbone: google-bert/bert-base-uncased
  pretrained: false
  dropout: 0.1
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
  warmup_epochs: 3
