# SmolLM2-135M-Instruct on whole conversations: a few hundred of them train in minutes on a CPU.
model:
  kind: chat
  backbone: HuggingFaceTB/SmolLM2-135M-Instruct
train:
  batch_size: 4
  lr: 1.5e-4
  full_rate_rows: 160
