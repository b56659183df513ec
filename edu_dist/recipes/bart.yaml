# BART, fine-tuned. For the paper's size, set model.backbone=facebook/bart-large.
model:
  kind: bart
  backbone: facebook/bart-base
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
