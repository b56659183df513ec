# The EDU paper's experiments on PersonalDialog, at full size. It needs GPUs; see docs/studies.md.
# Left out: the human ratings. Under `paper` are its own figures (Song et al. 2023), with percentages as shares.
format_version: 1
seeds: [0, 1, 2]

inputs:
  train: dialogues_train.json
  random: test_data_random.json
  biased: test_data_biased.json
  cmnli: cmnli/train.json
  kvpi_train: kvpi-train.txt
  kvpi_test: KvPI_test.txt
  holdout: 423817
  gpt: openai-community/openai-gpt  # its English embeddings are transplanted; a Chinese GPT can take its place

shards:
  chinese: --train $train --holdout $holdout --nli $cmnli --tokenizer google-bert/bert-base-chinese

referees:
  kvpi_referee: --train $kvpi_train --holdout 5000 model.backbone=google-bert/bert-base-chinese

settings: valid.max_examples=10000

variants:
  transformer: {label: Transformer, recipe: transformer, shards: chinese}
  lic: {label: LIC, recipe: lic, shards: chinese, settings: model.backbone=$gpt}
  attention-routing: {label: AttentionRouting, recipe: attention-routing, shards: chinese, settings: model.backbone=$gpt}
  tot: {label: ToT, recipe: personaldialog-base, shards: chinese, settings: model.pretrained=false}
  bgb: {label: BGB, recipe: personaldialog-base, shards: chinese, settings: model.decoder_backbone=$gpt}
  gog: {label: GoG, recipe: gog-base, shards: chinese, settings: model.backbone=$gpt}
  bob: {label: BoB, recipe: personaldialog-base, shards: chinese}
  bob-no-ul: {label: w/o UL, recipe: personaldialog-base, shards: chinese, settings: loss.nli=false}
  bob-ed: {label: E + D, recipe: personaldialog-base, shards: chinese, settings: model.stacks=ED}
  bob-e: {label: E, recipe: personaldialog-base, shards: chinese, settings: model.stacks=E}

evaluations:
  random: --data $random --referee $kvpi_referee
  biased: --data $biased --nli $kvpi_test --referee $kvpi_referee
  no-persona: --persona none  # NLI rows keep their premises, so this row's delta_p is BoB's

tables:
  table-18:
    title: The random test set
    scored: random
    rows:
      - {variant: transformer, paper: 43.7 0.1327 0.0095}
      - {variant: lic, paper: 47.8 0.1733 0.0408}
      - {variant: attention-routing, paper: 34.2 0.1846 -0.0214}
      - {variant: tot, paper: 39.4 0.1575 0.0039}
      - {variant: bgb, paper: 29.2 0.1865 0.0426}
      - {variant: gog, paper: 22.1 0.1952 0.0003}
      - {variant: bob, paper: 18.5 0.1887 0.0210}
    columns: [ppl, dist_avg, c_score]
  table-19:
    title: The biased test set
    scored: biased
    rows:
      - {variant: transformer, paper: 83.2 0.2032 3.28 0.0104}
      - {variant: lic, paper: 43.3 0.2381 2.86 0.0825}
      - {variant: attention-routing, paper: 38.7 0.2567 3.08 0.1172}
      - {variant: tot, paper: 53.2 0.2198 23.52 0.0167}
      - {variant: bgb, paper: 29.9 0.2534 79.65 0.1252}
      - {variant: gog, paper: 23.6 0.2786 45.78 0.1194}
      - {variant: bob, paper: 19.5 0.2684 85.40 0.1276}
    columns: [ppl, dist_avg, delta_p, c_score]
  table-20:
    title: Ablations of BoB
    rows:
      - {variant: bob, paper: 18.5 0.0210 19.5 0.1276 85.40}
      - {variant: bob, scored: no-persona, label: w/o persona, paper: 18.3 0.0208 25.6 0.0403 4.58}
      - {variant: bob-no-ul, paper: 19.3 -0.0313 20.1 0.1053 4.10}
      - {variant: bob-ed, paper: 31.7 0.0015 38.0 0.0975 2.80}
      - {variant: bob-e, paper: 35.5 0.0164 41.1 0.0741 4.60}
    columns:
      - {metric: ppl, scored: random, label: random ppl}
      - {metric: c_score, scored: random, label: random c_score}
      - {metric: ppl, scored: biased, label: biased ppl}
      - {metric: c_score, scored: biased, label: biased c_score}
      - {metric: delta_p, scored: biased, label: KvPI delta_p}

caveats:
  - variants: tot bgb gog bob bob-no-ul
    metrics: ppl delta_p
    reason: the paper's U reads the token that it predicts, and ours is causal.
  - variants: '*'
    metrics: c_score
    reason: the referee is our own, and a score depends on its referee.
  - variants: lic attention-routing bgb gog
    metrics: '*'
    reason: by default, ours starts from an English GPT.
