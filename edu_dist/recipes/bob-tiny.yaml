# BERT-over-BERT from a 2-layer, 128-wide BERT: trains in minutes on a CPU.
model:
  backbone: google/bert_uncased_L-2_H-128_A-2
  u_residual: true
  dropout: 0.1
train:
  batch_size: 32
  nli_batch_size: 8
  lr: 1.0e-3
  ramp_steps: 50
  epochs: 3
  warmup_epochs: 1
