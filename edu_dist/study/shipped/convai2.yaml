# The EDU paper's experiments on ConvAI2, at full size. It needs GPUs; see docs/studies.md.
# Left out: the human ratings, and the two systems of table 12 that the paper only quotes. Under `paper` are its own
# figures (Song et al. 2023), with percentages as shares.
format_version: 1
seeds: [0, 1, 2]

inputs:
  train: train_self_original_no_cands.txt
  test: valid_self_original.txt
  mnli: multinli_1.0_train.jsonl
  dnli_train: dialogue_nli_train.jsonl
  dnli_dev: dialogue_nli_dev.jsonl
  dnli_test: dialogue_nli_test.jsonl
  decode_train: decode_v0.1/train.jsonl
  decode_dev: decode_v0.1/dev.jsonl
  bart: facebook/bart-large

shards:
  bert: --train $train --holdout 9558 --nli $mnli --tokenizer google-bert/bert-base-uncased
  bert-dnli: --train $train --holdout 9558 --nli $dnli_train --tokenizer google-bert/bert-base-uncased
  bert-decode: --train $train --holdout 9558 --nli $decode_train --tokenizer google-bert/bert-base-uncased
  gpt: --train $train --holdout 9558 --nli $mnli --tokenizer openai-community/openai-gpt
  gpt-dnli: --train $train --holdout 9558 --nli $dnli_train --tokenizer openai-community/openai-gpt
  gpt-decode: --train $train --holdout 9558 --nli $decode_train --tokenizer openai-community/openai-gpt
  gpt2: --train $train --holdout 9558 --nli $mnli --tokenizer openai-community/gpt2
  roberta: --train $train --holdout 9558 --nli $mnli --tokenizer FacebookAI/roberta-base
  bart: --train $train --holdout 9558 --tokenizer $bart
  t5: --train $train --holdout 9558 --tokenizer google-t5/t5-large

referees:
  dnli_referee: --train $dnli_train --valid $dnli_dev
  decode_referee: --train $decode_train --valid $decode_dev
  mnli_referee: --train $mnli --holdout 5000

variants:
  transformer: {label: Transformer, recipe: transformer, shards: bert}
  gpt2: {label: GPT-2, recipe: gpt2, shards: gpt2, settings: model.backbone=openai-community/gpt2-medium}
  lic: {label: LIC, recipe: lic, shards: gpt}
  cmaml: {label: CMAML, recipe: cmaml, shards: bert}
  gdr: {label: GDR, recipe: gdr, shards: bert-dnli}
  bart: {label: BART-large, recipe: bart, shards: bart, settings: model.backbone=$bart}
  t5: {label: T5-large, recipe: t5, shards: t5, settings: model.backbone=google-t5/t5-large}

  tot: {label: ToT, recipe: tot-base, shards: bert}
  tot-half: {label: ToT 1/2, recipe: tot-base, shards: bert, settings: data.max_dialogues=8939}
  tot-quarter: {label: ToT 1/4, recipe: tot-base, shards: bert, settings: data.max_dialogues=4459}
  tot-eighth: {label: ToT 1/8, recipe: tot-base, shards: bert, settings: data.max_dialogues=2226}

  bgb: {label: BGB, recipe: bgb-base, shards: bert}
  bgb-half: {label: BGB 1/2, recipe: bgb-base, shards: bert, settings: data.max_dialogues=8939}
  bgb-quarter: {label: BGB 1/4, recipe: bgb-base, shards: bert, settings: data.max_dialogues=4459}
  bgb-eighth: {label: BGB 1/8, recipe: bgb-base, shards: bert, settings: data.max_dialogues=2226}

  gog: {label: GoG, recipe: gog-base, shards: gpt}
  gog-half: {label: GoG 1/2, recipe: gog-base, shards: gpt, settings: data.max_dialogues=8939}
  gog-quarter: {label: GoG 1/4, recipe: gog-base, shards: gpt, settings: data.max_dialogues=4459}
  gog-eighth: {label: GoG 1/8, recipe: gog-base, shards: gpt, settings: data.max_dialogues=2226}
  gog-dnli: {label: GoG with DNLI, recipe: gog-base, shards: gpt-dnli}
  gog-decode: {label: GoG with DECODE, recipe: gog-base, shards: gpt-decode}
  gog-no-ul: {label: w/o UL, recipe: gog-base, shards: gpt, settings: loss.nli=false}
  gog-ed: {label: E + D, recipe: gog-base, shards: gpt, settings: model.stacks=ED}
  gog-e: {label: E, recipe: gog-base, shards: gpt, settings: model.stacks=E}

  bob: {label: BoB, recipe: bob-base, shards: bert}
  bob-half: {label: BoB 1/2, recipe: bob-base, shards: bert, settings: data.max_dialogues=8939}
  bob-quarter: {label: BoB 1/4, recipe: bob-base, shards: bert, settings: data.max_dialogues=4459}
  bob-eighth: {label: BoB 1/8, recipe: bob-base, shards: bert, settings: data.max_dialogues=2226}
  bob-dnli: {label: BoB with DNLI, recipe: bob-base, shards: bert-dnli}
  bob-decode: {label: BoB with DECODE, recipe: bob-base, shards: bert-decode}
  bob-no-ul: {label: w/o UL, recipe: bob-base, shards: bert, settings: loss.nli=false}
  bob-no-ul-half: {recipe: bob-base, shards: bert, settings: loss.nli=false data.max_dialogues=8939}
  bob-no-ul-quarter: {recipe: bob-base, shards: bert, settings: loss.nli=false data.max_dialogues=4459}
  bob-no-ul-eighth: {recipe: bob-base, shards: bert, settings: loss.nli=false data.max_dialogues=2226}
  bob-ed: {label: E + D, recipe: bob-base, shards: bert, settings: model.stacks=ED}
  bob-ed-half: {recipe: bob-base, shards: bert, settings: model.stacks=ED data.max_dialogues=8939}
  bob-ed-quarter: {recipe: bob-base, shards: bert, settings: model.stacks=ED data.max_dialogues=4459}
  bob-ed-eighth: {recipe: bob-base, shards: bert, settings: model.stacks=ED data.max_dialogues=2226}
  bob-e: {label: E, recipe: bob-base, shards: bert, settings: model.stacks=E}
  bob-e-half: {recipe: bob-base, shards: bert, settings: model.stacks=E data.max_dialogues=8939}
  bob-e-quarter: {recipe: bob-base, shards: bert, settings: model.stacks=E data.max_dialogues=4459}
  bob-e-eighth: {recipe: bob-base, shards: bert, settings: model.stacks=E data.max_dialogues=2226}

  gog-medium: {label: GoG from GPT2-medium, recipe: gog-medium, shards: gpt2}
  bob-roberta: {label: BoB from RoBERTa-base, recipe: bob-roberta, shards: roberta}
  bob-large: {label: BoB from BERT-large, recipe: bob-large, shards: bert}

evaluations:
  test: --data $test --nli $dnli_test --referee $dnli_referee --skip hits
  rerank-mnli: --rerank $mnli_referee
  rerank-oracle: --rerank $dnli_referee  # the referee that also judges: an upper bound, not a result
  by-decode: --referee $decode_referee

tables:
  table-7:
    title: The whole of ConvAI2
    scored: test
    rows:
      - {variant: transformer, paper: 28.8 0.0314 0.1780 0.1047 31.5 35.5 4.0 0.0120}
      - {variant: cmaml, paper: 36.7 0.0100 0.0210 0.0155 32.3 37.5 5.2 0.0696}
      - {variant: gdr, paper: 16.7 0.0376 0.2310 0.1343 19.7 32.3 12.6 0.0789}
      - {variant: lic, paper: 17.3 0.0629 0.2899 0.1764 13.7 20.4 6.7 0.1412}
      - {variant: gpt2, paper: 14.4 0.0729 0.2812 0.1771 12.0 20.2 8.2 0.1588}
      - {variant: tot, paper: 21.6 0.0398 0.2257 0.1328 23.7 43.2 19.5 0.1098}
      - {variant: bgb, paper: 14.3 0.0748 0.2796 0.1792 14.7 83.5 68.8 0.1676}
      - {variant: gog, paper: 9.1 0.0847 0.3622 0.2235 9.3 52.5 44.2 0.1593}
      - {variant: bob, paper: 7.8 0.0840 0.3608 0.2224 7.3 83.4 76.1 0.1718}
    columns: &all [ppl, dist_1, dist_2, dist_avg, p_ent, p_ctd, delta_p, c_score]
  table-9:
    title: BoB on less data
    scored: test
    rows:
      - {variant: transformer, paper: 28.8 0.0314 0.1780 0.1047 31.5 35.5 4.0 0.0120}
      - {variant: cmaml, paper: 36.7 0.0100 0.0210 0.0155 32.3 37.5 5.2 0.0696}
      - {variant: gdr, paper: 16.7 0.0376 0.2310 0.1343 19.7 32.3 12.6 0.0789}
      - {variant: lic, paper: 17.3 0.0629 0.2899 0.1764 13.7 20.4 6.7 0.1412}
      - {variant: gpt2, paper: 14.4 0.0729 0.2812 0.1771 12.0 20.2 8.2 0.1588}
      - {variant: bob-eighth, paper: 11.6 0.0749 0.2710 0.1730 11.3 83.6 72.3 0.1587}
      - {variant: bob-quarter, paper: 9.7 0.0797 0.3020 0.1909 11.8 85.8 74.0 0.1604}
      - {variant: bob-half, paper: 8.9 0.0813 0.3308 0.2061 8.1 81.9 73.8 0.1636}
    columns: *all
  table-11:
    title: The other schemes on less data
    scored: test
    rows:
      - {variant: tot, paper: 21.6 0.0398 0.2257 0.1328 23.7 43.2 19.5 0.1098}
      - {variant: tot-half, paper: 29.9 0.0311 0.1889 0.1100 33.6 52.5 18.9 0.0963}
      - {variant: tot-quarter, paper: 38.6 0.0252 0.1533 0.0893 40.2 55.7 15.5 0.0908}
      - {variant: tot-eighth, paper: 45.2 0.0203 0.1093 0.0648 46.8 57.5 10.7 0.0804}
      - {variant: bgb, paper: 14.3 0.0748 0.2796 0.1792 14.7 83.5 68.8 0.1676}
      - {variant: bgb-half, paper: 14.9 0.0724 0.2737 0.1731 15.9 82.3 66.4 0.1608}
      - {variant: bgb-quarter, paper: 15.4 0.0713 0.2741 0.1727 17.0 84.1 67.1 0.1589}
      - {variant: bgb-eighth, paper: 16.7 0.0689 0.2681 0.1685 16.9 83.4 66.5 0.1576}
      - {variant: gog, paper: 9.1 0.0847 0.3622 0.2235 9.3 52.5 44.2 0.1593}
      - {variant: gog-half, paper: 9.7 0.0788 0.3603 0.2196 9.9 55.2 45.3 0.1568}
      - {variant: gog-quarter, paper: 10.0 0.0783 0.3612 0.2197 10.3 54.1 43.8 0.1539}
      - {variant: gog-eighth, paper: 10.7 0.0749 0.3493 0.2121 10.9 55.4 44.5 0.1538}
    columns: *all
  table-12:
    title: Perplexity among pretrained models
    scored: test
    rows:
      - {variant: gog-e, label: GPT, paper: 17.6}
      - {variant: bob-e, label: BERT, paper: 25.7}
      - {variant: gpt2, paper: 14.4}
      - {variant: bart, paper: 10.0}
      - {variant: gog, paper: 9.1}
      - {variant: bob, paper: 7.8}
    columns: [ppl]
  table-13:
    title: Generating against re-ranking
    scored: test
    rows:
      - {variant: transformer, paper: 0.0120 0.0317 0.0934 0.1047 0.1042 0.1003}
      - {variant: lic, paper: 0.1412 0.1453 0.1797 0.1764 0.1673 0.1789}
      - {variant: gpt2, paper: 0.1588 0.1638 0.1823 0.1771 0.1838 0.1731}
      - {variant: bob-ed, paper: 0.1597 0.1645 0.1712 0.1737 0.1735 0.1682}
      - {variant: bob, paper: 0.1718 0.1720 0.1881 0.2224 0.2182 0.2251}
    columns:
      - c_score
      - {metric: c_score, scored: rerank-mnli, label: c_score with MNLI}
      - {metric: c_score, scored: rerank-oracle, label: c_score with the oracle}
      - dist_avg
      - {metric: dist_avg, scored: rerank-mnli, label: dist_avg with MNLI}
      - {metric: dist_avg, scored: rerank-oracle, label: dist_avg with the oracle}
  table-14:
    title: Ablations of BoB
    scored: test
    rows:
      - {variant: bob, paper: 7.8 0.2224 0.1718 76.1}
      - {variant: bob-no-ul, paper: 8.1 0.1789 0.1621 7.8}
      - {variant: bob-ed, paper: 23.6 0.1737 0.1597 4.9}
      - {variant: bob-e, paper: 25.7 0.1741 0.1576 7.1}
    columns: &ablation [ppl, dist_avg, c_score, delta_p]
  table-15:
    title: Ablations of GoG
    scored: test
    rows:
      - {variant: gog, paper: 9.1 0.2235 0.1593 44.2}
      - {variant: gog-no-ul, paper: 9.7 0.1853 0.1532 5.6}
      - {variant: gog-ed, paper: 22.8 0.1718 0.1529 4.9}
      - {variant: gog-e, paper: 17.6 0.1753 0.1531 8.1}
    columns: *ablation
  table-16:
    title: U trained on dialogue inference data
    scored: test
    rows:
      - {variant: gog, paper: 9.1 0.2235 0.1668 0.1536}
      - {variant: gog-dnli, paper: 8.9 0.2107 0.0940 0.1179}
      - {variant: gog-decode, paper: 9.0 0.2198 0.0924 0.0663}
      - {variant: bob, paper: 7.8 0.2224 0.1299 0.1452}
      - {variant: bob-dnli, paper: 8.1 0.2031 0.0752 0.1179}
      - {variant: bob-decode, paper: 7.9 0.2165 0.0881 0.0641}
    columns:
      - ppl
      - dist_avg
      - {metric: contradiction_rate, label: contradictions by DNLI}
      - {metric: contradiction_rate, scored: by-decode, label: contradictions by DECODE}
  table-17:
    title: Larger backbones
    scored: test
    rows:
      - {variant: bart, paper: 10.0 0.0832 0.3891 0.1697 12.4}
      - {variant: t5, paper: 7.5 0.0869 0.3950 0.1751 17.3}
      - {variant: gog, paper: 9.1 0.0847 0.3622 0.1593 44.2}
      - {variant: gog-medium, paper: 7.6 0.0877 0.4308 0.1724 50.6}
      - {variant: bob, paper: 7.8 0.0840 0.3608 0.1718 76.1}
      - {variant: bob-roberta, paper: 6.6 0.0864 0.4179 0.1786 79.9}
      - {variant: bob-large, paper: 4.9 0.0893 0.4275 0.1810 81.7}
    columns: [ppl, dist_1, dist_2, c_score, delta_p]

examples:
  table-21: {title: Replies of D and of U, data: $test, variants: [gdr, lic, gpt2, bgb, gog, bob]}

caveats:
  - variants: tot* bgb* gog gog-half gog-quarter gog-eighth gog-d* gog-no-ul gog-medium
      bob bob-half bob-quarter bob-eighth bob-d* bob-no-ul* bob-roberta bob-large
    metrics: ppl p_ent p_ctd delta_p
    reason: the paper's U reads the token that it predicts, and ours is causal.
  - variants: '*'
    metrics: c_score contradiction_rate
    reason: the referee is our own, and a score depends on its referee.
  - variants: transformer cmaml gdr
    metrics: ppl p_ent p_ctd delta_p
    reason: a perplexity depends on its vocabulary. Ours is BERT's, and the paper does not name this model's.
  - variants: '*-decode'
    metrics: '*'
    reason: ours does not train on DECODE's non-contradictions, which are not entailed.

figures:  # c_score stands where the paper has human ratings
  figure-4:
    title: The schemes, by the amount of data
    scored: test
    metrics: [ppl, c_score]
    x_label: share of ConvAI2
    lines:
      ToT: {1/8: tot-eighth, 1/4: tot-quarter, 1/2: tot-half, all: tot}
      BGB: {1/8: bgb-eighth, 1/4: bgb-quarter, 1/2: bgb-half, all: bgb}
      GoG: {1/8: gog-eighth, 1/4: gog-quarter, 1/2: gog-half, all: gog}
      BoB: {1/8: bob-eighth, 1/4: bob-quarter, 1/2: bob-half, all: bob}
  figure-5:
    title: Ablations of BoB, by the amount of data
    scored: test
    metrics: [ppl, c_score]
    x_label: share of ConvAI2
    lines:
      BoB: {1/8: bob-eighth, 1/4: bob-quarter, 1/2: bob-half, all: bob}
      w/o UL: {1/8: bob-no-ul-eighth, 1/4: bob-no-ul-quarter, 1/2: bob-no-ul-half, all: bob-no-ul}
      E + D: {1/8: bob-ed-eighth, 1/4: bob-ed-quarter, 1/2: bob-ed-half, all: bob-ed}
      E: {1/8: bob-e-eighth, 1/4: bob-e-quarter, 1/2: bob-e-half, all: bob-e}
