"""Time whole optimizer steps of the trainer beside a baseline that computes the same loss.

For EDU the baseline is the same model, padded. For a chat recipe it is trl's SFTTrainer, or its DPOTrainer.

Without --data it needs no files and no network: the weights are random, and row lengths follow ConvAI2's and MNLI's.

example: python tools/bench.py --recipe bob-tiny --batch 32 --steps 20 --json
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import yaml
from benchmark import chat, comparisons, decoding, host, preferences, serving, workload
from benchmark.trl_trainers import MemorySaving

from edu_dist.cli.arguments import positive_int
from edu_dist.common.errors import UserError
from edu_dist.config import Config, load_config
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("settings", nargs="*", metavar="key=value", help="settings for the trainer, such as deepspeed=zero3")
    add(
        "--recipe",
        choices=[*workload.SHAPES, *chat.SHAPES],
        help="default: bob-base, or as the mode needs",
    )
    add("--batch", type=positive_int, metavar="N", help="rows in a step (default: 16; --host: 64; chat: 8)")
    add("--steps", type=positive_int, metavar="N", help="timed steps (default: 3; on CUDA or with --host, 40)")
    add("--precision", default="fp32", choices=["auto", "fp32", "bf16", "fp16"], help="the trainer's (default: fp32)")
    add("--baseline-precision", default="fp32", choices=["fp32", "bf16"], help="batch padding's; fixed is always fp32")
    add("--data", type=Path, nargs="+", metavar="F", help="real dialogues; needs the Hub, and for EDU --nli")
    add("--nli", type=Path, nargs="+", metavar="F", help="real NLI rows")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--alone", action="store_true", help="no baseline")
    mode("--sequential", action="store_true", help="one side after the other, where two do not fit in memory")
    mode("--scaling", action="store_true", help="two CPU ranks on a core each against one rank on one core")
    mode("--decoding", action="store_true", help="replies against transformers' generate, in fp32")
    mode("--host", action="store_true", help="the host's time for a step at width 16, eager and with train.compile")
    mode("--lora", action="store_true", help="a chat recipe with LoRA against full fine-tuning")
    mode("--serving", action="store_true", help="`edu-dist serve` on a chat recipe: eight clients against one")
    mode("--shared-persona", action="store_true", help="a chat recipe on one long persona against different ones")
    mode("--preferences", action="store_true", help="DPO with LoRA against trl's, with different personas and with one")
    add("--shrink", type=positive_int, default=1, metavar="N", help="with --preferences: 1/N of the layers and words")
    add("--role-play", action="store_true", help="for a chat recipe, rows of one long persona in place of ConvAI2's")
    add("--trl-accumulation", type=positive_int, default=1, metavar="N", help="micro-batches, where trl needs them")
    add("--trl-checkpointing", action="store_true", help="trl recomputes activations, as it does by default")
    add("--profile", action="store_true", help="add where the time of one step goes")
    add("--json", action="store_true", help="print one JSON object")
    args = parser.parse_intermixed_args()
    args.recipe = args.recipe or ("bob-large" if args.host else "chat-small" if args.preferences else "bob-base")
    is_chat = args.recipe in chat.SHAPES
    if is_chat and (args.nli or args.host or args.sequential):
        parser.error("--nli, --host and --sequential are for EDU")
    if is_chat and (args.decoding or args.serving) and not args.data:
        parser.error("--decoding and --serving need --data for a chat recipe")
    if (args.lora or args.serving or args.shared_persona or args.role_play) and not is_chat:
        parser.error("--lora, --serving, --shared-persona and --role-play need a chat recipe")
    if args.data and (args.shared_persona or args.role_play):
        parser.error("--shared-persona and --role-play make their own rows")
    if args.preferences and (not is_chat or args.data or args.role_play or args.profile):
        parser.error("--preferences needs a chat recipe, makes its own rows, and has no --profile")
    if args.shrink > 1 and (not args.preferences or chat.SHAPES[args.recipe][0] % args.shrink):
        parser.error("--shrink is for --preferences, and must divide the recipe's layers")
    if not is_chat and bool(args.data) != bool(args.nli):
        parser.error("--data and --nli go together")
    if args.data and args.host:
        parser.error("--host makes its own rows")
    args.batch = args.batch or (64 if args.host else 8 if is_chat else 16)
    if args.batch % args.trl_accumulation:
        parser.error("--trl-accumulation must divide --batch")
    args.trl_memory = MemorySaving(args.trl_accumulation, args.trl_checkpointing)
    short_steps = args.host or (not args.scaling and hardware.device_for(Placement()).type == "cuda")
    args.steps = args.steps or (40 if short_steps else 3)
    return args


def write_workload(args: argparse.Namespace, backbone: Path, shards: Path) -> None:
    layers, width = workload.SHAPES[args.recipe]
    workload.write_backbone(layers, workload.HOST_WIDTH if args.host else width, backbone)
    if args.data:
        workload.write_real_shards(args.data, args.nli, load_config(args.recipe).model.backbone, shards)
    elif args.host:
        workload.write_synthetic_shards(workload.HOST_VOCABULARY, workload.HOST_LENGTHS, shards)
    else:
        workload.write_synthetic_shards(workload.VOCABULARY, workload.LENGTHS, shards)


def measure_edu(args: argparse.Namespace, folder: Path) -> comparisons.Report:
    settings = [
        f"data.shards={folder / 'shards'}",
        f"model.backbone={folder / 'backbone'}",
        f"train.batch_size={args.batch}",
        *("model.pretrained=false", "train.warmup_epochs=0", "train.max_steps=100000"),
        "model.u_residual=false",  # the padded side is the paper's model
    ]
    if args.decoding:
        settings.append("model.stacks=ED")

    def configured(precision: str, *more: str) -> Config:
        return load_config(args.recipe, [*settings, *args.settings, f"train.precision={precision}", *more])

    config = configured(args.precision)
    write_workload(args, folder / "backbone", folder / "shards")

    report = {"recipe": args.recipe, "batch": args.batch, "rows": "real" if args.data else "synthetic"}
    if args.decoding:
        return report | decoding.against_generate(config, args.steps)
    if args.host:
        eager, compiled = (configured(args.precision, f"train.compile={value}") for value in ("false", "true"))
        return report | host.compiled_against_eager(eager, compiled, args.steps, args.profile)
    if args.scaling:
        return report | comparisons.scaling(config, args.steps, args.profile)
    baselines = {"fixed_padding": configured("fp32"), "batch_padding": configured(args.baseline_precision)}
    baselines = {} if args.alone else baselines
    return report | comparisons.against_padding(config, baselines, args.steps, args.sequential, args.profile)


def measure_chat(args: argparse.Namespace, folder: Path) -> comparisons.Report:
    settings = [f"data.shards={folder / 'shards'}", f"train.batch_size={args.batch}", "train.max_steps=100000"]
    if not args.data:
        chat.write_backbone(args.recipe, folder / "backbone")
        settings += [f"model.backbone={folder / 'backbone'}", "model.pretrained=false"]
    settings += [*args.settings, f"train.precision={args.precision}"]
    config = load_config(args.recipe, settings)
    if args.data:
        workload.write_real_shards(args.data, [], None, folder / "shards")
    elif args.shared_persona or args.role_play:
        chat.write_role_play(folder / "shards", one_persona=True)
    else:
        chat.write_conversations(folder / "shards")

    report = {"recipe": args.recipe, "batch": args.batch, "rows": "real" if args.data else "synthetic"}
    if args.decoding:
        return report | chat.against_generate(config, args.steps)
    if args.serving:
        return report | serving.many_clients_against_one(config, args.steps)
    if args.shared_persona:
        chat.write_role_play(folder / "others", one_persona=False)
        many = load_config(args.recipe, [*settings, f"data.shards={folder / 'others'}"])
        return report | chat.one_persona_against_many(config, many, args.steps)
    if args.lora:
        lora = load_config(args.recipe, [f"model.lora_rank={chat.LORA_RANK}", *settings])
        return report | chat.lora_against_full(
            lora, load_config(args.recipe, [*settings, "model.lora_rank="]), args.steps
        )
    if args.scaling:
        return report | comparisons.scaling(config, args.steps, args.profile)
    if args.alone:
        return report | comparisons.against_padding(config, {}, args.steps, False, args.profile)
    return report | chat.against_trl(config, args.steps, args.trl_memory, args.profile)


def measure_preferences(args: argparse.Namespace, folder: Path) -> comparisons.Report:
    chat.write_backbone(args.recipe, folder / "backbone", args.shrink)
    steps = comparisons.WARM_UP_STEPS[hardware.device_for(Placement()).type] + args.steps
    settings = [f"model.backbone={folder / 'backbone'}", "model.pretrained=false", *preferences.SETTINGS]
    settings += [f"train.batch_size={args.batch}", f"train.max_steps={steps}", *args.settings]
    settings += [f"train.precision={args.precision}"]

    report = {"recipe": args.recipe, "batch": args.batch, "shrink": args.shrink}
    for name, one_persona in (("different_personas", False), ("one_persona", True)):
        preferences.write_pairs(folder / name, steps * args.batch, chat.VOCABULARY // args.shrink, one_persona)
        config = load_config(args.recipe, [*settings, f"data.shards={folder / name}", f"run.dir={folder / name}-run"])
        report[name] = preferences.against_trl(config, args.steps, args.trl_memory)
        report[f"speedup_vs_trl_{name}"] = report[name]["trl"]["speedup"]["median"]
    return report


def main() -> int:
    args = parse()
    try:
        with tempfile.TemporaryDirectory() as folder:
            measure = measure_chat if args.recipe in chat.SHAPES else measure_edu
            report = (measure_preferences if args.preferences else measure)(args, Path(folder))
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    report = json.loads(json.dumps(report), parse_float=lambda text: float(f"{float(text):.4g}"))
    print(json.dumps(report) if args.json else yaml.safe_dump(report, sort_keys=False, default_flow_style=None))
    return 0


if __name__ == "__main__":
    sys.exit(main())
