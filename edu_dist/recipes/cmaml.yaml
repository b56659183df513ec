# CMAML: LSTMs that are fitted to each persona's other dialogues. A row is an episode, and not a pair.
data:
  max_context_tokens: 128
model:
  kind: cmaml
  layers: 1
  width: 300
train:
  batch_size: 16
  micro_batch_size: 2
  lr: 3.0e-4
  schedule: constant
  weight_decay: 0
  epochs: 10
