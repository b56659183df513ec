"""trl's trainers, each running its own loop on our trainer's batches, and held back between steps."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmark.sides import Losses, Side, Timing
from edu_dist.config import Config
from edu_dist.models import DIALOGUES
from edu_dist.models.chat import backbone, lora
from edu_dist.models.chat.model import PREFIX, Chat
from edu_dist.models.chat.row import ChatRow
from edu_dist.nn.precision import avoid_cudnn_attention
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.training.plan import Plan

_NOT_SCORED = -100
Example = dict[str, Any]


class MemorySaving(NamedTuple):
    """trl's. With neither it is at its fastest."""

    accumulation: int = 1  # micro-batches in a step
    checkpointing: bool = False  # of activations, which is its default


class _Trl(Side):
    @classmethod
    @contextmanager
    def start(cls, config: Config, steps: int, memory: MemorySaving, placement: Placement) -> Iterator["_Trl"]:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
            side = cls(Plan.make(config, 1), hardware.device_for(placement), steps, memory, folder, thread)
            try:
                yield side
            finally:
                side._go_on.put(False)

    def __init__(
        self,
        plan: Plan,
        device: torch.device,
        steps: int,
        memory: MemorySaving,
        folder: str,
        thread: ThreadPoolExecutor,
    ) -> None:
        from datasets import Dataset
        from transformers import PrinterCallback

        super().__init__(plan, device)
        train, chat = plan.config.train, plan.meta_model.spec.chat
        assert chat
        self._thread = thread
        self._started = False
        self._go_on: Queue[bool] = Queue()
        self._step_ended: Queue[Any] = Queue()
        self._batches = [
            [example for row in self.feed.global_batch(step)[DIALOGUES] for example in self._examples(row)]
            for step in range(1, steps + 1)
        ]
        settings = {
            "output_dir": folder,
            "per_device_train_batch_size": train.batch_size // memory.accumulation,
            "gradient_accumulation_steps": memory.accumulation,
            "train_sampling_strategy": "sequential",
            "num_train_epochs": 1,
            "max_length": None,
            "learning_rate": train.lr,
            "lr_scheduler_type": train.schedule,
            "weight_decay": train.weight_decay,
            "max_grad_norm": train.clip_norm,
            "gradient_checkpointing": memory.checkpointing,
            "bf16": self.precision == "bf16",
            "use_cpu": device.type == "cpu",
            "save_strategy": "no",
            "logging_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }
        self._trainer = self._make_trainer(
            settings,
            model=_language_model(plan),
            train_dataset=Dataset.from_list([example for batch in self._batches for example in batch]),
            processing_class=chat.template.source,
            callbacks=[self._pause()],
        )
        self._trainer.remove_callback(PrinterCallback)
        # The trainer's process settings, which any script could have too, and which so must not count as its speed.
        avoid_cudnn_attention()
        hardware.release_freed_memory()
        hardware.tune_allocator(plan.parameters, device)

    def _examples(self, row: ChatRow) -> list[Example]:
        raise NotImplementedError

    def _make_trainer(self, settings: dict[str, Any], **parts: Any) -> Any:
        raise NotImplementedError

    def _pause(self) -> Any:
        from transformers import TrainerCallback

        def on_step_end(_: object, args: object, state: object, control: Any, **others: object) -> None:
            self._step_ended.put(None)
            control.should_training_stop = not self._go_on.get()

        return type("Pause", (TrainerCallback,), {"on_step_end": on_step_end})()

    def step(self, step: int) -> Timing:
        """Steps are asked for in order."""
        started = time.perf_counter()
        if self._started:
            self._go_on.put(True)
        else:
            self._started = True
            self._thread.submit(self._trainer.train).add_done_callback(self._step_ended.put)
        if ended := self._step_ended.get():
            raise RuntimeError("trl's loop has ended") from ended.exception()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return Timing(time.perf_counter() - started)


class SFT(_Trl):
    def _examples(self, row: ChatRow) -> list[Example]:
        return [
            {"input_ids": each.ids.tolist(), "labels": np.where(each.scored, each.ids, _NOT_SCORED).tolist()}
            for each in row.transcripts
        ]

    def _make_trainer(self, settings: dict[str, Any], **parts: Any) -> Any:
        from trl import SFTConfig, SFTTrainer

        return SFTTrainer(args=SFTConfig(**settings), **parts)

    def describe(self) -> dict[str, object]:
        lengths = [[len(row["input_ids"]) for row in batch] for batch in self._batches]
        real_share = sum(map(sum, lengths)) / sum(len(batch) * max(batch) for batch in lengths)
        return super().describe() | {"real_token_share": real_share}

    @torch.no_grad()
    def losses(self) -> Losses:
        trainer = self._trainer
        inputs = {name: tensor.to(self.device) for name, tensor in trainer.data_collator(self._batches[0]).items()}
        return Losses(float(trainer.compute_loss(trainer.model.eval(), inputs)), [])


class DPO(_Trl):
    """With LoRA. Its reference is the model with the adapters off, which it runs in each step."""

    def _examples(self, row: ChatRow) -> list[Example]:
        chosen, rejected = row.sequences
        ((start, _),) = chosen.learned_spans()
        return [{"prompt": chosen.text[:start], "chosen": chosen.text[start:], "rejected": rejected.text[start:]}]

    def _make_trainer(self, settings: dict[str, Any], **parts: Any) -> Any:
        from peft import LoraConfig
        from trl import DPOConfig, DPOTrainer

        config = self.plan.config
        rank = config.model.lora_rank
        assert rank
        weights = {"sigmoid": config.loss.preference_weight, "sft": config.loss.chosen_weight}
        weights = {name: weight for name, weight in weights.items() if weight}
        settings |= {"beta": config.loss.dpo_beta, "loss_type": list(weights), "loss_weights": list(weights.values())}
        adapters = LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=lora.SCALE * rank, target_modules="all-linear")
        trainer = DPOTrainer(args=DPOConfig(**settings), peft_config=adapters, **parts)
        for name, weight in zip(self.plan.shapes, self.plan.initial_weights(), strict=True):
            trainer.model.get_base_model().get_parameter(name.removeprefix(PREFIX)).data.copy_(weight)

        self._losses: list[torch.Tensor] = []
        training_step = trainer.training_step

        def recording_step(*arguments: Any) -> torch.Tensor:
            self._losses.append(training_step(*arguments))
            return self._losses[-1]

        trainer.training_step = recording_step
        return trainer

    def step(self, step: int) -> Timing:
        self._losses.clear()
        timing = super().step(step)
        return timing._replace(loss=float(sum(self._losses)))  # trl has divided each by the number of micro-batches


def _language_model(plan: Plan) -> Any:
    """transformers' own, with the weights that our trainer starts from."""
    ours, config = plan.meta_model, plan.config
    assert isinstance(ours, Chat)
    model = backbone.build(ours.chat.config, plan.dropouts)
    weights = ours.backbone_weights(config.train.seed, config.model.pretrained)
    for name, parameter in model.named_parameters():
        parameter.data.copy_(weights[PREFIX + name])
    return model
