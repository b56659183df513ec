# An NLI classifier for C.Score. `edu-dist referee` prepares its shards and trains it.
model:
  kind: referee
  backbone: FacebookAI/roberta-base
train:
  batch_size: 32
  lr: 2.0e-5
  epochs: 3
  ramp_steps: 500
