# AttnS2S: two-layer LSTMs with attention.
data:
  max_context_tokens: 360
  max_response_tokens: 72
model:
  kind: lstm-seq2seq
  layers: 2
train:
  optimizer: adamax
  batch_size: 32
  lr: 1.0e-4
  weight_decay: 0
  epochs: 30
