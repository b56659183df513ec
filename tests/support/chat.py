"""Small language models of many families, with a tokenizer that is trained on the spot."""

from functools import cache

import tokenizers
import torch
import transformers

from edu_dist.corpora import Dialogue, synthetic

CONTROL = ["<|pad|>", "<|im_start|>", "<|im_end|>", "<|endoftext|>"]
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role + '\\n' + message.content }}<|im_end|>{{ '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)
SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 512}
GROUPED = SHAPE | {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
WINDOWED = GROUPED | {"sliding_window": 6}
MIXED = WINDOWED | {"layer_types": ["sliding_attention", "full_attention"], "query_pre_attn_scalar": 3}
PACKED_FAMILIES = {
    "llama": GROUPED | {"tie_word_embeddings": True},
    "qwen2": GROUPED,
    "qwen3": GROUPED,
    "mistral": WINDOWED,
    "phi3": WINDOWED,
    "phi": GROUPED,
    "olmo2": GROUPED,
    "gpt2": SHAPE,
    "gpt_neox": SHAPE | {"intermediate_size": 48},
    "gemma3_text": MIXED,
    "mixtral": GROUPED | {"num_local_experts": 2},
}
PADDED_FAMILIES = {
    "gemma2": MIXED | {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0},
    "cohere": GROUPED,  # it scales its logits
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
}


@cache
def _backend():
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    # As in Llama 3 and Qwen, a full stop and the line break after it can be one token.
    words = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r" ?\w+| ?[^\s\w]+\n*|\s+"), "isolated")
    as_bytes = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Sequence([words, as_bytes])
    backend.decoder = tokenizers.decoders.ByteLevel()
    dialogues = list(synthetic.dialogues(50, seed=0))
    texts = ["\n".join([*each.pairs[0].message.persona, *each.turns, "system user assistant"]) for each in dialogues]
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=420, special_tokens=CONTROL, initial_alphabet=as_bytes.alphabet(), show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    return backend.to_str()


def write_tokenizer(folder, template=CHATML):
    tokens = {"pad_token": "<|pad|>", "eos_token": "<|endoftext|>", "extra_special_tokens": CONTROL[1:3]}
    backend = tokenizers.Tokenizer.from_str(_backend())
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=template, **tokens)
    tokenizer.save_pretrained(folder)
    return tokenizer


def write_language_model(folder, family="llama", template=CHATML, **options):
    """Its table is longer than its tokenizer, as many are. No gain is 1 and no bias 0."""
    size = len(write_tokenizer(folder, template)) + 4
    tokens = {"vocab_size": size, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 3}
    config = transformers.AutoConfig.for_model(family, **(PACKED_FAMILIES | PADDED_FAMILIES)[family] | tokens | options)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return folder


def messages(persona, history):
    roles = ["user", "assistant"]
    turns = [{"role": roles[(len(history) - 1 - turn) % 2], "content": text} for turn, text in enumerate(history)]
    return [{"role": "system", "content": "\n".join(persona)}] * bool(persona) + turns


def conversation(persona, turns, other_persona=None):
    """The second speaker responds, and with `other_persona` the first does too."""
    personas = [other_persona, persona]
    learned = {turn: tuple(personas[turn % 2]) for turn in range(1, len(turns)) if personas[turn % 2]}
    return Dialogue.of_turns(turns, learned)


class Reference:
    """A folder as transformers alone uses it."""

    def __init__(self, folder):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model, report = transformers.AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
        assert not any(report.values()), report

    def prompt(self, persona, history):
        return self.tokenizer.apply_chat_template(messages(persona, history), add_generation_prompt=True)["input_ids"]

    @torch.no_grad()
    def score(self, persona, history, response):
        ids = self.tokenizer.apply_chat_template(
            [*messages(persona, history), {"role": "assistant", "content": response}]
        )
        ids = torch.tensor(ids["input_ids"][:-1])  # without the line break after the end token
        scores = self.model(ids[None]).logits[0, :-1].log_softmax(1).gather(1, ids[1:, None])
        return scores[len(self.prompt(persona, history)) - 1 :, 0].tolist()

    def reply(self, persona, history, **options):
        ids = torch.tensor([self.prompt(persona, history)])
        said = self.model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0, ids.shape[1] :]
        return self.tokenizer.decode(said, skip_special_tokens=True).strip()
