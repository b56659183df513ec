# CVAE-T with 2 + 2 layers of width 128: trains in minutes on a CPU.
data:
  max_context_tokens: 360
  max_response_tokens: 72
model:
  kind: cvae-t
  layers: 2
  width: 128
  heads: 2
  inner_width: 512
loss:
  kl_anneal_steps: 1000
train:
  optimizer: adamax
  batch_size: 32
  lr: 3.0e-3
  ramp_steps: 50
  weight_decay: 0
  epochs: 3
