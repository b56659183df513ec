# SmolLM2-360M-Instruct on whole conversations.
model:
  kind: chat
  backbone: HuggingFaceTB/SmolLM2-360M-Instruct
train:
  batch_size: 8
  lr: 1.0e-4
  full_rate_rows: 160
