"""trl's `SFTTrainer`, running its own loop on the trainer's batches, and held back between steps."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue
from typing import Any

import numpy as np
import torch

from benchmark.sides import Losses, Side, Timing
from edu_dist.config import Config
from edu_dist.models import DIALOGUES
from edu_dist.models.chat import backbone
from edu_dist.nn.precision import avoid_cudnn_attention
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.training.plan import Plan

_NOT_SCORED = -100


class SFT(Side):
    @classmethod
    @contextmanager
    def start(cls, config: Config, steps: int, accumulation: int, placement: Placement) -> Iterator["SFT"]:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
            side = cls(Plan.make(config, 1), hardware.device_for(placement), steps, accumulation, folder, thread)
            try:
                yield side
            finally:
                side._go_on.put(False)

    def __init__(
        self, plan: Plan, device: torch.device, steps: int, accumulation: int, folder: str, thread: ThreadPoolExecutor
    ) -> None:
        from datasets import Dataset
        from transformers import PrinterCallback
        from trl import SFTConfig, SFTTrainer

        super().__init__(plan, device)
        train, chat = plan.config.train, plan.meta_model.spec.chat
        assert chat
        self._thread = thread
        self._started = False
        self._go_on: Queue[bool] = Queue()
        self._step_ended: Queue[Any] = Queue()
        self._batches = [self._rows(step) for step in range(1, steps + 1)]
        settings = SFTConfig(
            output_dir=folder,
            per_device_train_batch_size=train.batch_size // accumulation,
            gradient_accumulation_steps=accumulation,
            train_sampling_strategy="sequential",
            num_train_epochs=1,
            max_length=None,
            learning_rate=train.lr,
            weight_decay=train.weight_decay,
            max_grad_norm=train.clip_norm,
            gradient_checkpointing=False,
            bf16=self.precision == "bf16",
            use_cpu=device.type == "cpu",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        self._trainer = SFTTrainer(
            model=_language_model(plan),
            args=settings,
            train_dataset=Dataset.from_list([row for batch in self._batches for row in batch]),
            processing_class=chat.template.source,
            callbacks=[self._pause()],
        )
        self._trainer.remove_callback(PrinterCallback)
        # The trainer's process settings, which any script could have too, and which so must not count as its speed.
        avoid_cudnn_attention()
        hardware.release_freed_memory()
        hardware.tune_allocator(plan.parameters, device)

    def _rows(self, step: int) -> list[dict[str, list[int]]]:
        transcripts = [each for row in self.feed.global_batch(step)[DIALOGUES] for each in row.transcripts]
        return [
            {"input_ids": each.ids.tolist(), "labels": np.where(each.scored, each.ids, _NOT_SCORED).tolist()}
            for each in transcripts
        ]

    def _pause(self) -> Any:
        from transformers import TrainerCallback

        def on_step_end(_: object, args: object, state: object, control: Any, **others: object) -> None:
            self._step_ended.put(None)
            control.should_training_stop = not self._go_on.get()

        return type("Pause", (TrainerCallback,), {"on_step_end": on_step_end})()

    def describe(self) -> dict[str, object]:
        lengths = [[len(row["input_ids"]) for row in batch] for batch in self._batches]
        real_share = sum(map(sum, lengths)) / sum(len(batch) * max(batch) for batch in lengths)
        return super().describe() | {"real_token_share": real_share}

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

    @torch.no_grad()
    def losses(self) -> Losses:
        trainer = self._trainer
        inputs = {name: tensor.to(self.device) for name, tensor in trainer.data_collator(self._batches[0]).items()}
        return Losses(float(trainer.compute_loss(trainer.model.eval(), inputs)), [])


def _language_model(plan: Plan) -> Any:
    """transformers' own, with the weights that the trainer starts from."""
    assert plan.meta_model.spec.chat
    model = backbone.build(plan.meta_model.spec.chat.config, plan.dropouts)
    for parameter, weight in zip(model.parameters(), plan.initial_weights(), strict=True):
        parameter.data.copy_(weight)
    return model
