# An encoder-decoder Transformer of CVAE-T's size, from random weights.
data:
  max_context_tokens: 360
  max_response_tokens: 72
model:
  kind: transformer
train:
  optimizer: adamax
  batch_size: 32
  lr: 1.0e-4
  weight_decay: 0
  epochs: 30
