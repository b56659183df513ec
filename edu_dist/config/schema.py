"""Every setting, with its default and meaning.

The defaults are the paper's for base models (tables 2 and 3). `kinds` has those of other kinds, and the keys that
each takes.
"""

import json
from typing import Annotated, Literal

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from edu_dist.common.wording import precision_name

Text = Annotated[str, Field(min_length=1)]
Probability = Annotated[float, Field(ge=0, lt=1)]
Lower = BeforeValidator(lambda value: str(value).lower())
Upper = BeforeValidator(lambda value: str(value).upper())
Kind = Literal[
    "edu",
    "chat",
    "cvae-t",
    "transformer",
    "gpt2",
    "bart",
    "t5",
    "lstm-seq2seq",
    "lstm-cvae",
    "lic",
    "attention-routing",
    "gdr",
    "cmaml",
    "referee",
]
MetricName = Literal["valid_ppl", "consistency_auc", "preference_accuracy", "kept"]
TRACKERS = ("wandb", "mlflow")


def _tracker_names(text: str) -> str:
    names = dict.fromkeys(text.lower().replace(",", " ").split())
    names.pop("tensorboard", None)  # it is always written
    if not names.keys() <= set(TRACKERS):
        raise ValueError(f"the trackers are {' and '.join(TRACKERS)}")
    return ",".join(names)


def _as_json(text: str) -> str:
    """YAML's inline form is JSON that needs no quotes, which suits a command line."""
    try:
        value = yaml.safe_load(text)
        if isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False, sort_keys=True)
    except (yaml.YAMLError, RecursionError, TypeError, ValueError):
        pass
    raise ValueError("write names and values, as in {enable_thinking: true}")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Data(Section):
    shards: Text | None = None
    """The folder that `edu-dist prepare` wrote: a path or an fsspec URL; or several, as `a:3,b:1`. Required."""
    max_dialogues: PositiveInt | None = None
    """Train on the first dialogues only."""
    question_share: Probability = 0.33
    """If the shards have questions, the share of a step's rows that they make up, on top of `train.batch_size`."""
    max_persona_tokens: PositiveInt | None = 64
    """Maximum length of a persona or premise, with its separator. The start is kept; a chat model refuses more."""
    max_query_tokens: PositiveInt = 64
    """Maximum length of a query. The end is kept."""
    max_context_tokens: PositiveInt | None = None
    """Read the persona and all the latest turns that fit this length. Unset: a chat model fits it to the data."""
    max_response_tokens: Annotated[int, Field(ge=2)] | None = 32
    """Maximum length of a response or hypothesis, with its end token. The start is kept. Unset: as for the context."""


class Run(Section):
    dir: Text | None = None
    """The run folder. Unset: `runs/<recipe>`."""
    profile_steps: Annotated[str, Field(pattern=r"^\d+(-\d+)?$")] | None = None
    """A step, or a range such as `10-12`. Each gets a torch profiler trace in the run's `tensorboard/`."""
    report_to: Annotated[str, AfterValidator(_tracker_names)] | None = None
    """Also send the figures to `wandb`, `mlflow`, or `wandb,mlflow`."""


class Model(Section):
    kind: Annotated[Kind, Lower] = "edu"
    """Which model. Each has a recipe that sets this."""
    backbone: Text = "google-bert/bert-base-uncased"
    """A Hub name or a folder. For EDU, BERT, RoBERTa, GPT or GPT-2; for a chat model, any decoder-only model."""
    init: Text | None = None
    """An exported model to start from, in place of the backbone: a folder or a Hub name."""
    lora_rank: PositiveInt | None = None
    """Freeze a chat model, and train LoRA adapters of this rank on its linear layers."""
    lora_layers: PositiveInt | None = None
    """Only the last so many layers get adapters, so the backward pass ends there. Unset, or with experts: all."""
    quantize: Annotated[Literal["nf4", "int8"], Lower] | None = None
    """The frozen linear layers in `nf4` (QLoRA), or in `int8`, which some CPUs compute faster. Not under ZeRO-3."""
    chat_template: Text | None = None
    """A chat template in place of the backbone's: a Jinja file, or its text."""
    template_args: Annotated[str, AfterValidator(_as_json)] | None = None
    """Variables for the chat template, as in `{enable_thinking: true}`. Reasoning is off unless they turn it on."""
    lookup: bool = False
    """Learn each reply's `lookup`, a hidden note, as reasoning before it. Ignored if the template has no reasoning."""
    decoder_backbone: Text | None = None
    """Another checkpoint for D."""
    pretrained: bool = True
    """If false, take only the backbones' shapes, and start from random weights."""
    stacks: Annotated[Literal["EDU", "ED", "E"], Upper] = "EDU"
    """`ED` drops U; `E` is the encoder alone, as a prefix language model."""
    u_mask: Annotated[Literal["causal", "bidirectional"], Lower] = "causal"
    """`bidirectional` is the paper's mask, under which U reads the token that it must predict."""
    u_residual: bool = False
    """U starts from D's prediction, and corrects it. Only for a causal U on D's backbone; otherwise ignored."""
    dropout: Probability = 0.1
    """All dropout, unless `model.attention_dropout` is set."""
    attention_dropout: Probability | None = None
    """Dropout on attention probabilities."""
    layers: PositiveInt = 6
    """Layers in the encoder, and in the decoder, of a model that has no backbone."""
    width: PositiveInt = 512
    """Hidden size of such a model."""
    heads: PositiveInt = 8
    """Its attention heads."""
    inner_width: PositiveInt = 3072
    """Its feed-forward size."""
    latent_size: PositiveInt = 128
    """Size of a CVAE's z."""
    importance_samples: PositiveInt = 10
    """Draws of z in a CVAE's bound on perplexity. More give a tighter bound."""


class Loss(Section):
    nli: bool = True
    """Train U, GDR's matcher, or a chat model whose shards have them, on NLI rows. False is the paper's "w/o UL"."""
    nli_as_dialogue: bool = False
    """EDU's NLI rows pass through E and D before U, as replies do. False is the paper's way: through U alone."""
    nli_until: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Share of a chat model's steps, from the first, that have NLI rows. The rest train on dialogues alone."""
    alpha: NonNegativeFloat = 0.01
    """Weight of the unlikelihood of contradicted rows."""
    entailed_weight: NonNegativeFloat = 1.0
    """Weight of a chat model's loss on entailed rows."""
    answer_weight: NonNegativeFloat = 0.5
    """Weight of a chat model's loss on the first token of each reply among the questions."""
    beta: NonNegativeFloat = 0.8
    """Weight of U's loss on dialogues."""
    preference: Annotated[Literal["dpo", "unlikelihood"], Lower] | None = None
    """Learn from rejected replies too, by `dpo` or `unlikelihood`. Unset: the chosen ones alone are learned."""
    preference_weight: NonNegativeFloat = 1.0
    """Weight of that loss."""
    chosen_weight: NonNegativeFloat = 1.0
    """Weight, beside it, of the likelihood of the chosen replies. 0 gives plain DPO."""
    dpo_beta: PositiveFloat = 0.1
    """DPO's β. A higher one keeps the model closer to how it was at step 0."""
    l_d: bool = True
    """CVAE-T's regulariser max(ε, KL⁺ − KL⁻). It needs shards with negatives. False is the paper's ablation."""
    epsilon: Annotated[float, Field(lt=0)] = -1.0
    """That ε."""
    kl_anneal_steps: NonNegativeInt = 20_000
    """Steps over which the weight of a CVAE's KL⁺ rises from 0 to 1."""


class Train(Section):
    batch_size: PositiveInt = 32
    """Rows in one optimizer step, over all ranks. A row is a response; for a chat model, a conversation."""
    micro_batch_size: PositiveInt | None = None
    """The most of them in one forward pass of one rank; gradients accumulate. Unset: a rank's whole share."""
    micro_batch_tokens: PositiveInt | None = None
    """The same limit in tokens; a longer row goes alone. Unset: for a chat model, what fits the device."""
    nli_batch_size: PositiveInt | None = None
    """Entailed rows in one step, and as many contradicted ones. Unset: `train.batch_size`."""
    optimizer: Annotated[Literal["adamw", "adamax"], Lower] = "adamw"
    """Adam with decoupled weight decay, or Adamax with the same decay."""
    lr: NonNegativeFloat = 5e-5
    """Peak learning rate."""
    full_rate_rows: NonNegativeInt = 0
    """With fewer training rows than this, the rate is lowered in proportion. 0 by default where you set `train.lr`."""
    schedule: Annotated[Literal["linear", "cosine", "constant"], Lower] = "linear"
    """How the rate falls from its peak to zero: in a line, along half a cosine wave, or not at all."""
    ramp_steps: NonNegativeInt = 0
    """Steps over which the rate rises to its peak; at most a tenth of the run."""
    weight_decay: NonNegativeFloat = 0.01
    """Decoupled weight decay on matrices and embeddings; biases and norms have none."""
    clip_norm: NonNegativeFloat = 1.0
    """Gradients are scaled down to this global norm; 0 turns clipping off."""
    epochs: PositiveInt = 30
    """Passes over the dialogues, warm-up included."""
    warmup_epochs: NonNegativeFloat = 3
    """Epochs in which only E and D train. Fractions are allowed."""
    max_steps: PositiveInt | None = None
    """The run's length in steps, in place of `train.epochs`. The decay ends there."""
    patience: PositiveInt | None = 5
    """Stop after this many validations without a better `valid.metric`; not during warm-up. `null`: never."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Decides the data order, the random weights and dropout."""
    precision: Annotated[Literal["auto", "fp32", "bf16", "fp16"], Lower] = "auto"
    """`auto` takes bf16 where the hardware computes it natively, else fp16 on a GPU and fp32 on a CPU."""
    activation_checkpointing: bool | None = None
    """Recompute each layer in the backward pass: less memory, about a third more arithmetic. Unset: if need be."""
    compile: bool = False
    """Run each layer through `torch.compile`: fewer kernels, but a slow start."""


class Checkpoint(Section):
    every_steps: PositiveInt = 1000
    """Steps between checkpoints. One is also written when a run ends or is told to stop."""
    every_minutes: PositiveFloat | None = 5.0
    """And minutes between them, stretched so that saving takes at most a tenth of the time. `null` turns this off."""
    keep: PositiveInt = 3
    """How many of the latest checkpoints stay on disk."""


class Valid(Section):
    metric: Annotated[MetricName, Lower] = "valid_ppl"
    """The score that picks the best checkpoint, stops a run early, and ranks a sweep's trials."""
    probes: Text | None = None
    """An audit's folder, or its `probes.jsonl`. Each validation then asks those probes, and gives the share `kept`."""
    every_steps: PositiveInt | None = None
    """Steps between validations. Unset: one epoch. A run also validates before its first step, and when it ends."""
    max_examples: PositiveInt | None = None
    """Validate on the first examples only."""
    samples: NonNegativeInt = 4
    """Validation examples whose replies go to TensorBoard at each validation."""


class Export(Section):
    dtype: Annotated[Literal["auto", "fp32", "bf16", "fp16"], BeforeValidator(precision_name)] = "auto"
    """The precision of a chat model's stored weights. `auto` is the backbone's."""


class Config(Section):
    data: Data = Data()
    run: Run = Run()
    deepspeed: Text | None = None
    """ZeRO and offload settings: a name in `ds_configs/`, or a JSON file. Unset: `zero2`; on one rank, `zero0`."""
    model: Model = Model()
    loss: Loss = Loss()
    train: Train = Train()
    checkpoint: Checkpoint = Checkpoint()
    valid: Valid = Valid()
    export: Export = Export()
