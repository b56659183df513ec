"""A decoder-only language model of transformers, in its own modules.

Where `choose_kernels` finds that it gives the same logits, it runs on packed tokens, with our attention and with our
head on the scored tokens alone. Any other family runs padded, as transformers wrote it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from edu_dist.common.mapped import page_out
from edu_dist.config import Config
from edu_dist.models.base import DIALOGUES, Decoding, Model, Output, Phase, RowsBySplit, Session, TokenCost, Work
from edu_dist.models.chat import backbone, balance, decoding, lora, memory, objective, parity, quantization
from edu_dist.models.chat.objective import BALANCE, Batch
from edu_dist.models.chat.packed import PackedHead, run_packed
from edu_dist.models.chat.row import ChatRow
from edu_dist.models.chat.session import PackedSession
from edu_dist.models.chat.stream import ConversationStream, Survey, survey
from edu_dist.models.chat.token_rows import TokenRows
from edu_dist.models.chat.truncation import ChatTruncation
from edu_dist.models.spec import Spec
from edu_dist.nn import packed_lm
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.losses import losses_from_logits
from edu_dist.nn.packed_lm import Packing
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from edu_dist.tokens.batch import to_grid
from edu_dist.tokens.tokenizer import Tokenizer

PREFIX = "lm."  # of this module's names, over transformers' own


class Chat(Model):
    truncation: ChatTruncation
    library = "transformers"
    reads_text = True
    reads_rejected = True
    smallest_validation_batch = 1  # a sequence may have thousands of tokens

    def __init__(self, spec: Spec, dropouts: Dropouts, loaded: Any = None) -> None:
        """`loaded` is transformers' model with its weights, if there is one already."""
        super().__init__(spec)
        assert spec.chat
        self.chat = spec.chat
        self.lm = loaded or backbone.build(spec.chat.config, dropouts)
        self.token_rows = nn.ModuleList()  # of the table that reads, and then of the head's if that is another
        if not loaded:
            self._choose_what_trains(dropouts)
        boosts = self.trained_rows[-1].boosts if self.trained_rows else None
        self.head = PackedHead(self.lm.get_output_embeddings(), boosts)
        self.packs = False
        self._may_pack = parity.why_never_packed(self.lm) is None
        self._balance = balance.coefficient(spec.chat.config) if spec.chat.tuning.version > 1 else 0.0

    def _choose_what_trains(self, dropouts: Dropouts) -> None:
        lm, tuning = self.lm, self.chat.tuning
        if not tuning.lora_rank:
            if tuning.version > 1:
                backbone.freeze_all_but_text(lm)
            return
        prefix = backbone.text_prefix(lm) if tuning.version > 1 else ""
        lora.add_adapters(lm, tuning.lora_rank, dropouts.hidden, prefix, tuning.version > 1, tuning.lora_layers)
        adapter = next(iter(self.trained_parameters()))
        quantization.widen_on_use(lm, lambda: self.get_parameter(adapter).dtype)
        if tuning.tokens:
            table, head = lm.get_input_embeddings(), lm.get_output_embeddings()
            for layer in [table] if table.weight is head.weight else [table, head]:
                width = table.embedding_dim if layer is table else head.in_features
                self.token_rows.append(TokenRows(backbone.path_of(layer, lm), tuning.tokens, width))
            table.register_forward_hook(self.trained_rows[0].after_embedding)
            head.register_forward_hook(self.trained_rows[-1].after_head)

    @property
    def trained_rows(self) -> list[TokenRows]:
        return [each for each in self.token_rows if isinstance(each, TokenRows)]

    @property
    def export_dtype(self) -> torch.dtype:
        return backbone.stored_dtype(self.chat.config)

    def choose_kernels(self, agree: Callable[[Tensor], Tensor]) -> str | None:
        own_attention = self.lm.config._attn_implementation
        cause = parity.why_not_packed(self.lm, self.head, self.truncation, agree)
        self.packs = cause is None
        self.lm.set_attn_implementation(packed_lm.ATTENTION if self.packs else own_attention)
        return cause and f"{self.spec.backbone.name} runs padded, which is slower: {cause}."

    def head_widths(self) -> set[int]:
        architecture = self.spec.backbone
        # Where layers differ, as Gemma 4's do, only the modules know.
        widths = {getattr(module, "head_dim", None) for module in self.lm.modules()}
        return {width for width in widths if isinstance(width, int)} or {architecture.width // architecture.heads}

    def stream(self, shards: ShardSet, split: str, seed: int = 0, max_dialogues: int | None = None) -> Stream:
        return ConversationStream(shards, split, seed, max_dialogues, self.truncation, self._has_pairs(split))

    def preference_rows(self, shards: ShardSet, split: str) -> Iterable[ChatRow]:
        rows = ConversationStream(shards, split, 0, None, self.truncation, preferences=True)
        return (row for row in rows if row.rejected)

    def _has_pairs(self, split: str) -> bool:
        """The validation split stays as it is, so that `valid_ppl` means the same under any loss."""
        return split == DIALOGUES and self.loss_settings.preference is not None

    def _survey(self, shards: ShardSet, split: str, max_dialogues: int | None) -> Survey:
        return survey(shards, split, max_dialogues, self.truncation, self._has_pairs(split))

    def describe_cuts(self, shards: ShardSet, split: str, max_dialogues: int | None) -> list[str]:
        return list(self._survey(shards, split, max_dialogues).losses(self.truncation))

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        return [objective.phase(config, self._balance)]

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        return objective.collate(rows)

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        text = batch.text
        targets = objective.targets(batch, weights, self.loss_settings)
        options = {"output_router_logits": True} if BALANCE in weights else {}
        if self.packs:
            output = run_packed(self.lm, text.ids, text.positions, Packing(text), **options)
            total, losses = self.head(output.last_hidden_state[0][batch.scored], targets)
        else:
            # Padding follows a row's tokens, so no causal model lets them see it.
            output = self.lm(input_ids=to_grid(text.gathered(text.ids), text.whole), use_cache=False, **options)
            total, losses = losses_from_logits(output.logits.flatten(0, 1)[text.own_places()[batch.scored]], targets)
        terms = objective.entries(batch, losses, self.loss_settings)

        if BALANCE in weights:
            places = batch.sequences if self.packs else text.own_places()[batch.sequences]
            imbalance = balance.losses(output.router_logits, places, batch.lengths, self.chat.config)
            total = total + weights[BALANCE] * imbalance.sum()
            terms[BALANCE] = imbalance.detach()
        return Output(total, terms)

    def start_decoding(self, rows: Sequence[ChatRow], decoder: str) -> Decoding:
        prompts = [row.prompt for row in rows]
        if self.packs:
            found = decoding.packed(self.lm, self.head, prompts, self.device)
        else:
            found = decoding.padded(self.lm, prompts, self.device)
        return Decoding(lambda ids: decoding.with_one_end(found.step(ids), self.chat.end_tokens), found.reorder)

    def open_session(self, decoder: str) -> Session:
        return PackedSession(self, self.chat.end_tokens) if self.packs else Session(self, decoder)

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

    def batch_tokens(self, rows: Sequence[ChatRow]) -> int:
        return memory.tokens(rows, self._may_pack)

    def token_cost(self, compute: torch.dtype, device: torch.device) -> TokenCost:
        return memory.token_cost(self.spec, self._may_pack, compute, device)

    def ways_to_save_memory(self, config: Config) -> list[str]:
        ways = ["more ranks under deepspeed=zero3", "a lower data.max_context_tokens"]
        if not config.model.quantize:
            ways.insert(0, "model.quantize=nf4" if config.model.lora_rank else "model.lora_rank=16")
        return ways

    def longest_rows(self, shards: ShardSet, split: str, max_dialogues: int | None) -> list[ChatRow]:
        found = self._survey(shards, split, max_dialogues)
        return [found.row(conversation, self.truncation) for conversation in found.longest_first()]

    def narrow_dtypes(self, compute: torch.dtype) -> dict[str, torch.dtype]:
        dtypes = quantization.narrow_dtypes(self.lm, self.export_dtype, compute)
        return {name: dtypes[parameter] for name, parameter in self.named_parameters() if parameter in dtypes}

    def quantizable(self) -> list[nn.Linear]:
        return quantization.quantizable(self.lm) if self.chat.tuning.quantize else []

    def enable_adapters(self, enabled: bool) -> None:
        lora.enable_adapters(self.lm, enabled)

    def checkpoint_activations(self) -> None:
        backbone.checkpoint_activations(self.lm)

    def initial_weights(
        self, tokenizer: Tokenizer, seed: int, pretrained: bool, sample: Iterable[ChatRow] = ()
    ) -> Iterator[Tensor]:
        trained = self.trained_parameters()
        source = {} if all(map(lora.is_adapter, trained)) else self.backbone_weights(seed, pretrained)
        for name, parameter in trained.items():
            yield lora.initial_adapter(name, parameter.shape, seed) if lora.is_adapter(name) else source[name]

    def fixed_names(self) -> list[str]:
        names = [name for name, parameter in self.named_parameters() if not parameter.requires_grad]
        stored = self.state_dict()
        return names + [name for name, _ in self.named_buffers() if name in stored]

    def fixed_weights(self, seed: int, pretrained: bool) -> Iterator[tuple[str, Tensor]]:
        names = self.fixed_names()
        source = self.backbone_weights(seed, pretrained) if names else {}
        for name in names:
            weight = source.pop(lora.plain_name(name))
            yield name, weight
            page_out(weight)

    def backbone_weights(self, seed: int, pretrained: bool) -> dict[str, Tensor]:
        """Under this module's names, as they are without adapters. A tied weight is there once."""
        if pretrained:
            source = backbone.load(self.spec.backbone.name, self.chat.config, "auto")
        else:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(seed)
                source = backbone.build(self.chat.config, Dropouts(), random=True)
        once = {name for name, _ in (*source.named_parameters(), *source.named_buffers())}
        stored = source.state_dict()
        weights = {PREFIX + name: tensor for name, tensor in stored.items() if name in once}
        for index, each in enumerate(self.trained_rows):
            rows = stored[f"{each.table}.weight"][each.ids]
            weights |= {f"token_rows.{index}.rows": rows, f"token_rows.{index}.original": rows}
        return weights


def _passes(weight: nn.Parameter) -> int:
    """Products for each use of a matrix: forward, the input's gradient, and unless it is frozen its own."""
    return 3 if weight.requires_grad else 2
