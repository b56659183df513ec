# SmolLM2-360M-Instruct on whole conversations.
model:
  kind: chat
  backbone: HuggingFaceTB/SmolLM2-360M-Instruct
  dropout: 0
data:
  max_persona_tokens: 1024
  max_context_tokens: 2048
  max_response_tokens: 512
  question_share: 0.5
loss:
  alpha: 3
  entailed_weight: 0.3
  answer_weight: 0.05
  nli_until: 0.7
train:
  nli_batch_size: 16
  batch_size: 8
  lr: 1.0e-4
  ramp_steps: 20
  epochs: 1
