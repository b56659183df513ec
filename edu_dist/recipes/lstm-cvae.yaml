# An LSTM CVAE with a hierarchical encoder.
data:
  max_context_tokens: 360
  max_response_tokens: 72
model:
  kind: lstm-cvae
  layers: 2
loss:
  l_d: false
train:
  optimizer: adamax
  batch_size: 32
  lr: 1.0e-4
  weight_decay: 0
  epochs: 30
