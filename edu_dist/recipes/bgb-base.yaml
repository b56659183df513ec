# BERT-GPT-BERT: D starts from GPT, with its embeddings transplanted to the shards' vocabulary.
model:
  backbone: google-bert/bert-base-uncased
  decoder_backbone: openai-community/openai-gpt
  dropout: 0.1
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
  warmup_epochs: 3
