# What `edu-dist teach` trains after the primer: a few dozen short conversations for each character.
model:
  kind: chat
  backbone: HuggingFaceTB/SmolLM3-3B
  lora_rank: 16
  lora_layers: 24
loss:
  chosen_weight: 0.3  # at 1, the few corrections outweigh all other lessons, and the student takes on the writer's voice
train:
  batch_size: 2
  lr: 1.0e-4
  full_rate_rows: 0
  epochs: 1
checkpoint:
  keep: 1
valid:
  every_steps: 1000000  # so the last step is exported: the audit judges it, and not a few exchanges' perplexity
  samples: 0
