# T5, fine-tuned. For the paper's size, set model.backbone=google-t5/t5-large.
model:
  kind: t5
  backbone: google-t5/t5-base
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
