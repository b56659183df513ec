# CVAE-T at the paper's size. Prepare the shards with --tokenizer openai-community/gpt2 and --negatives.
data:
  max_context_tokens: 360
  max_response_tokens: 72
model:
  kind: cvae-t
train:
  optimizer: adamax
  batch_size: 32
  lr: 1.0e-4
  weight_decay: 0
  epochs: 30
