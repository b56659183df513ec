# bob-tiny on a twentieth of ConvAI2, for two CPU cores. docs/results.md has its tables.
format_version: 1
seeds: [0, 1, 2]

inputs:
  train: train_self_original_no_cands.txt
  test: valid_self_original_no_cands.txt
  mnli: multinli_1.0_train.jsonl
  dnli_train: dialogue_nli_train.jsonl
  dnli_test: dialogue_nli_test.jsonl

shards:
  mnli: --train $train --holdout 1000 --nli $mnli --tokenizer google/bert_uncased_L-2_H-128_A-2
  dnli: --train $train --holdout 1000 --nli $dnli_train --tokenizer google/bert_uncased_L-2_H-128_A-2

referees:
  judge: >-
    model.backbone=sentence-transformers/all-MiniLM-L6-v2 train.lr=1e-4 train.epochs=2
    --train $dnli_train --valid $dnli_test

settings: data.max_dialogues=894 valid.samples=0

variants:
  residual: {label: "EDU, residual U", recipe: bob-tiny, shards: mnli}
  ed: {label: E + D, recipe: bob-tiny, shards: mnli, settings: model.stacks=ED}
  edu: {label: EDU, recipe: bob-tiny, shards: mnli, settings: model.u_residual=false}
  no-ul: {label: w/o UL, recipe: bob-tiny, shards: mnli, settings: model.u_residual=false loss.nli=false}
  dnli: {label: U on DNLI, recipe: bob-tiny, shards: dnli, settings: model.u_residual=false, seeds: [0]}
  consistent: {label: bob-consistent, recipe: bob-consistent, shards: dnli}
  control: {label: "bob-consistent, w/o UL", recipe: bob-consistent, shards: dnli, settings: loss.nli=false}
  bidirectional:
    label: bidirectional U
    recipe: bob-tiny
    shards: mnli
    settings: model.u_residual=false model.u_mask=bidirectional
    seeds: [0]
  e: {label: E, recipe: bob-tiny, shards: mnli, settings: model.stacks=E, seeds: [0]}
  transformer:  # of bob-tiny's size and with its maximum lengths, at the rate of cvae-t-tiny
    label: Transformer
    recipe: transformer
    shards: mnli
    settings: >-
      model.layers=2 model.width=128 model.heads=2 model.inner_width=512
      data.max_context_tokens=null data.max_response_tokens=32 train.lr=3e-3 train.ramp_steps=50 train.epochs=3
    seeds: [0]

evaluations:
  test: --data $test --max-examples 2000 --nli $dnli_test --referee $judge
  likelihoods: --data $test --max-examples 2000 --nli $dnli_test --skip replies

tables:
  quality:
    title: Likelihood, and greedy replies
    scored: test
    rows: &all [edu, no-ul, ed, residual, e, bidirectional, dnli, transformer]
    columns: [ppl, ppl_d, reconstruction, f1, dist_2]
  consistency:
    title: Consistency
    scored: test
    rows: *all
    columns: [delta_p, consistency_auc, persona_gain_auc, c_score, contradiction_rate]
  against-ed:
    title: Differences from E + D
    scored: test
    rows: [edu, no-ul, residual]
    columns: &paired [ppl, consistency_auc, persona_gain_auc, c_score, contradiction_rate]
    against: ed
  against-no-ul:
    title: What the NLI rows add
    scored: test
    rows: [edu]
    columns: *paired
    against: no-ul
  learned:
    title: Where U learns consistency
    scored: likelihoods
    rows: [consistent, control]
    columns: &learned [ppl, consistency_auc, shuffled_auc]
  learned-against-control:
    title: What DNLI rows add to bob-consistent
    scored: likelihoods
    rows: [consistent]
    columns: *learned
    against: control
