# PersonalDialog + CMNLI on BERT-large. Prepare the shards with --tokenizer google-bert/bert-base-chinese:
# the English vocabulary cannot hold the text, so the embeddings are transplanted.
model:
  backbone: google-bert/bert-large-uncased
  dropout: 0.1
train:
  batch_size: 64
  lr: 1.0e-5
  epochs: 30
  warmup_epochs: 3
