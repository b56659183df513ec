# LoRA on SmolLM3-3B (Apache-2.0). Add model.quantize=nf4 for less memory. The rate is a usual one, and is not tuned.
model:
  kind: chat
  backbone: HuggingFaceTB/SmolLM3-3B
  lora_rank: 16
train:
  batch_size: 8
  lr: 2.0e-4
  full_rate_rows: 160
valid:
  samples: 0
