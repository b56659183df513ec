# What `edu-dist teach` trains: LoRA on SmolLM2-360M-Instruct, for a few hundred exchanges.
model:
  kind: chat
  backbone: HuggingFaceTB/SmolLM2-360M-Instruct
  lora_rank: 16
train:
  batch_size: 3
  lr: 6.0e-4
  full_rate_rows: 0
  epochs: 2
checkpoint:
  keep: 1
valid:
  every_steps: 1000000  # so the last step is exported: the audit judges it, and not a few exchanges' perplexity
  samples: 0
