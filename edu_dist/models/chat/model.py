"""A decoder-only language model of transformers, in its own modules.

Where `choose_kernels` finds that it gives the same logits, it runs on packed tokens, with our attention and with our
head on the scored tokens alone. Any other family runs padded, as transformers wrote it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from edu_dist.config import Config
from edu_dist.models.base import Decoding, Model, Output, Phase, RowsBySplit, Work
from edu_dist.models.chat import backbone, decoding, objective, parity
from edu_dist.models.chat.framing import ChatFraming
from edu_dist.models.chat.objective import Batch
from edu_dist.models.chat.packed import PackedHead, packed_states
from edu_dist.models.chat.row import ChatRow
from edu_dist.models.chat.stream import ConversationStream, survey
from edu_dist.models.spec import Spec
from edu_dist.nn import packed_lm
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.losses import Targets, losses_from_logits
from edu_dist.nn.packed_lm import Packing
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from edu_dist.tokens.batch import to_grid
from edu_dist.tokens.tokenizer import Tokenizer

PREFIX = "lm."  # of this module's names, over transformers' own


class Chat(Model):
    framing: ChatFraming
    smallest_validation_batch = 1  # a sequence may have thousands of tokens

    def __init__(self, spec: Spec, dropouts: Dropouts, loaded: Any = None) -> None:
        """`loaded` is transformers' model with its weights, if there is one already."""
        super().__init__(spec)
        assert spec.chat
        self._chat = spec.chat
        self.lm = loaded or backbone.build(spec.chat.config, dropouts, spec.chat.lora_rank)
        self.head = PackedHead(self.lm.get_output_embeddings())
        self.packs = False

    def choose_kernels(self, agree: Callable[[Tensor], Tensor]) -> str | None:
        own_attention = self.lm.config._attn_implementation
        cause = parity.why_not_packed(self.lm, self.head, self.framing, agree)
        self.packs = cause is None
        self.lm.set_attn_implementation(packed_lm.ATTENTION if self.packs else own_attention)
        return cause and f"{self.spec.backbone.name} runs padded, which is slower: {cause}."

    def head_widths(self) -> set[int]:
        architecture = self.spec.backbone
        return {getattr(self._chat.config, "head_dim", None) or architecture.width // architecture.heads}

    def stream(self, shards: ShardSet, split: str, seed: int = 0, max_dialogues: int | None = None) -> Stream:
        return ConversationStream(shards, split, seed, max_dialogues, self.framing)

    def describe_cuts(self, shards: ShardSet, split: str, max_dialogues: int | None) -> list[str]:
        return list(survey(shards, split, max_dialogues, self.framing).losses(self.framing))

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        return [objective.phase(config)]

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        return objective.collate(rows)

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        text = batch.text
        targets = Targets(batch.targets, objective.parts(batch, weights))
        if self.packs:
            states = packed_states(self.lm, text.ids, text.positions, Packing(text))
            total, losses = self.head(states[batch.scored], targets)
        else:
            # Padding follows a row's tokens, so no causal model lets them see it.
            logits = self.lm(input_ids=to_grid(text.gathered(text.ids), text.whole), use_cache=False).logits
            total, losses = losses_from_logits(logits.flatten(0, 1)[text.own_places()[batch.scored]], targets)
        return Output(total, dict(zip(objective.TERMS, losses.split(batch.tokens), strict=True)))

    def start_decoding(self, rows: Sequence[ChatRow], decoder: str) -> Decoding:
        prompts = [row.prompt for row in rows]
        if self.packs:
            found = decoding.packed(self.lm, self.head, prompts, self.device)
        else:
            found = decoding.padded(self.lm, prompts, self.device)
        return decoding.with_one_end(found, self._chat.end_tokens, self.device)

    def work(self, batch: Batch) -> Work:
        architecture = self.spec.backbone
        tables = (self.lm.get_input_embeddings().weight, self.head.weight)
        products = (
            3 * 2 * architecture.layers * architecture.width * int(batch.text.own.lengths @ batch.text.whole.lengths)
        )
        for weight in self.parameters():
            if weight.dim() > 1 and not any(weight is table for table in tables):
                products += _passes(weight) * weight.numel() * len(batch.text)
        products += _passes(self.head.weight) * self.head.weight.numel() * len(batch.targets)
        return Work(len(batch.text), 2 * products)

    def kept_values(self, batch: Batch) -> float:
        architecture = self.spec.backbone
        # A gated feed-forward block keeps four values of its own width. Norms and attention keep 12 of the model's.
        return len(batch.text) * architecture.layers * (12 * architecture.width + 4 * architecture.inner_width)

    def checkpoint_activations(self) -> None:
        backbone.checkpoint_activations(self.lm)

    def initial_weights(
        self, tokenizer: Tokenizer, seed: int, pretrained: bool, sample: Iterable[ChatRow] = ()
    ) -> Iterator[Tensor]:
        source = {} if self._chat.lora_rank else self._backbone_weights(seed, pretrained)
        for name, parameter in self.trained_parameters().items():
            if backbone.is_adapter(name):
                yield backbone.initial_adapter(name, parameter.shape, seed)
            else:
                yield source[name.removeprefix(PREFIX)]

    def fixed_weights(self, seed: int, pretrained: bool) -> Iterator[tuple[str, Tensor]]:
        names = [name for name, parameter in self.named_parameters() if not parameter.requires_grad]
        stored = self.state_dict()
        names += [name for name, _ in self.named_buffers() if name in stored]
        source = self._backbone_weights(seed, pretrained) if names else {}
        for name in names:
            yield name, source[backbone.published_name(name.removeprefix(PREFIX))]

    def _backbone_weights(self, seed: int, pretrained: bool) -> dict[str, Tensor]:
        """Under transformers' names. A tied weight is there once."""
        if pretrained:
            source = backbone.load(self.spec.backbone.name, "auto")
        else:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(seed)
                source = backbone.build(self._chat.config, Dropouts(), random=True)
        once = {name for name, _ in (*source.named_parameters(), *source.named_buffers())}
        return {name: tensor for name, tensor in source.state_dict().items() if name in once}


def _passes(weight: nn.Parameter) -> int:
    """Products for each use of a matrix: forward, the input's gradient, and unless it is frozen its own."""
    return 3 if weight.requires_grad else 2
