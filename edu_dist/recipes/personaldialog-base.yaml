# PersonalDialog + CMNLI. Prepare the shards with --tokenizer google-bert/bert-base-chinese.
model:
  backbone: google-bert/bert-base-chinese
  dropout: 0.1
train:
  batch_size: 32
  lr: 5.0e-5
  epochs: 30
  warmup_epochs: 3
