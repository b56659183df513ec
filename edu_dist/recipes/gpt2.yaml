# GPT-2, fine-tuned on persona, query and response as one text.
model:
  kind: gpt2
  backbone: openai-community/gpt2
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
