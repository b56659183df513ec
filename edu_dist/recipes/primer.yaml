# What `edu-dist teach` trains first, once for each backbone: keeping any character that the system message describes.
model:
  kind: chat
  backbone: HuggingFaceTB/SmolLM3-3B
  lora_rank: 16
  lora_layers: 24
  lookup: true
train:
  batch_size: 2
  lr: 3.0e-4
  full_rate_rows: 0
  epochs: 1
checkpoint:
  keep: 1
valid:
  every_steps: 1000000  # so the last step is exported: the audit judges it, and not a few exchanges' perplexity
  samples: 0
