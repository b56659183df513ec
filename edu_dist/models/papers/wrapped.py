"""The BART and T5 baselines: transformers' own models, on padded batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from inspect import signature

import torch
import torch.nn.functional as F
from torch import Tensor

from edu_dist.common.errors import UserError
from edu_dist.common.hub import from_pretrained
from edu_dist.models.base import DIALOGUES, Decoding, Output, Work
from edu_dist.models.papers.seq2seq import Batch, Seq2Seq
from edu_dist.models.spec import Spec
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.pretrained import seeded
from edu_dist.nn.transplant import Transplant
from edu_dist.tokens.batch import Row, from_grid, to_device, to_grid
from edu_dist.tokens.tokenizer import Tokenizer

# The encoder, and the keys and values of BART's and T5's cross-attention.
_READ_THE_CONTEXT = (".encoder.", "encoder_attn.k", "encoder_attn.v", "DecAttention.k", "DecAttention.v")


class Wrapped(Seq2Seq):
    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        import transformers

        super().__init__(spec)
        transformers.logging.set_verbosity_error()
        # Without a padding id, since under the shards' tokenizer it may be an ordinary token, which must learn.
        assert spec.transformers_config
        settings = spec.transformers_config | {"vocab_size": spec.vocabulary, "pad_token_id": None, "dtype": None}
        if spec.kind == "bart":
            settings |= {"dropout": dropouts.hidden, "attention_dropout": dropouts.attention, "activation_dropout": 0.0}
            settings |= {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}  # all ranks must run the same layers
        else:
            settings["dropout_rate"] = dropouts.hidden
        self.lm = transformers.AutoModelForSeq2SeqLM.from_config(transformers.AutoConfig.for_model(**settings))
        if spec.kind == "bart":  # a constant that is zero, and is not stored
            self.lm.final_logits_bias = torch.zeros(1, spec.vocabulary, device="cpu")

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        context, response = batch.context, batch.response
        # Padding follows a response's tokens, so the causal mask hides it from them.
        logits = self.lm(
            input_ids=to_grid(context.ids, context.layout),
            attention_mask=context.layout.real.long(),
            decoder_input_ids=to_grid(response.ids, response.layout),
            use_cache=False,
        ).logits
        losses = F.cross_entropy(from_grid(logits, response.layout).float(), batch.targets, reduction="none")
        return Output(weights.get("nll", 0.0) * losses.sum(), {"nll": losses.detach()})

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        from transformers import DynamicCache, EncoderDecoderCache

        context = to_device(self.collate({DIALOGUES: rows}, [decoder]), self.device).context
        mask = context.layout.real.long()
        states = self.lm.get_encoder()(to_grid(context.ids, context.layout), attention_mask=mask).last_hidden_state
        past = EncoderDecoderCache(DynamicCache(), DynamicCache())
        # The supported releases of transformers have two names for it.
        keyword = "cache" if "cache" in signature(self.lm.forward).parameters else "past_key_values"

        def step(ids: Tensor) -> Tensor:
            inputs = {"encoder_outputs": (states,), "attention_mask": mask, "decoder_input_ids": ids[:, None]}
            return self.lm(**inputs, **{keyword: past}, use_cache=True).logits[:, 0]

        def reorder(rows: Tensor, contexts: Tensor | None) -> None:
            nonlocal states, mask
            states = states[rows]
            mask = mask[rows]
            past.reorder_cache(rows)

        return Decoding(step, reorder)

    def work(self, batch: Batch) -> Work:
        """Counts the weights' products, and leaves out attention's."""
        flops = len(batch.response) * self.spec.vocabulary * self.spec.backbone.width
        for name, weight in self.named_parameters():
            is_in_a_layer = ".layers." in name or ".block." in name
            if weight.dim() == 2 and is_in_a_layer:
                reads_context = any(part in name for part in _READ_THE_CONTEXT)
                flops += weight.numel() * len(batch.context if reads_context else batch.response)
        return Work(len(batch.context) + len(batch.response), 6 * flops)

    def checkpoint_activations(self) -> None:
        self.lm.gradient_checkpointing_enable({"use_reentrant": False})

    def initial_weights(
        self, tokenizer: Tokenizer, seed: int, pretrained: bool, sample: Iterable[Row] = ()
    ) -> Iterator[Tensor]:
        if not pretrained:
            torch.manual_seed(seed)
            yield from (weight.data for weight in Wrapped(self.spec, Dropouts()).parameters())
            return
        source = from_pretrained("AutoModelForSeq2SeqLM", self.spec.backbone.name, dtype="auto")
        transplant = Transplant(Tokenizer.from_pretrained(self.spec.backbone.name), tokenizer)
        stored = source.state_dict()
        table = source.get_input_embeddings()
        head = source.get_output_embeddings()
        if (table.weight is head.weight) != (self.lm.get_input_embeddings().weight is self.lm.lm_head.weight):
            raise UserError(f"{self.spec.backbone.name} has a head of its own. Use a checkpoint with tied embeddings.")
        for name, _ in self.lm.named_parameters():
            by_token = name.endswith(("shared.weight", "embed_tokens.weight", "lm_head.weight"))
            yield transplant(stored[name], seeded(seed, name)) if by_token else stored[name]
