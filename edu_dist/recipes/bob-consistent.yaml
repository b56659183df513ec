# bob-tiny's model, set so that U learns consistency from the shards' DNLI rows. docs/results.md has its scores.
model:
  backbone: google/bert_uncased_L-2_H-128_A-2
  u_residual: true
  dropout: 0.1
loss:
  nli_as_dialogue: true
  alpha: 10
train:
  batch_size: 16
  nli_batch_size: 16
  lr: 1.0e-3
  ramp_steps: 50
  epochs: 1
  warmup_epochs: 0.1
