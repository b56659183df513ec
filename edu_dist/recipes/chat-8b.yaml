# LoRA on Qwen3-8B (Apache-2.0). Add model.quantize=nf4 for less memory. The rate is a usual one, and is not tuned.
model:
  kind: chat
  backbone: Qwen/Qwen3-8B
  lora_rank: 16
train:
  batch_size: 8
  lr: 1.5e-4
  full_rate_rows: 160
valid:
  samples: 0
