"""Small language models of many families, with a tokenizer that is trained on the spot."""

import math
from functools import cache

import tokenizers
import torch
import transformers

from edu_dist.corpora import Dialogue, synthetic

DIALOGUES = list(synthetic.dialogues(12, seed=0))
EXAMPLE = ["i have two dogs.", "i sail."], ["hello", "hi.", "any pets?"], "yes, two dogs."
LORA = ["model.lora_rank=4", "train.lr=1e-2"]
CONTROL = ["<|pad|>", "<|im_start|>", "<|im_end|>", "<|endoftext|>"]
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role + '\\n' + message.content }}<|im_end|>{{ '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)
SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 512}
GROUPED = SHAPE | {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
WINDOWED = GROUPED | {"sliding_window": 6}
MIXED = WINDOWED | {"layer_types": ["sliding_attention", "full_attention"], "query_pre_attn_scalar": 3}
GEMMA_4 = MIXED | {"global_head_dim": 16, "hidden_size_per_layer_input": 0, "final_logit_softcapping": 5.0}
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
    "mixtral": GROUPED | {"num_local_experts": 3},
    "qwen3_moe": GROUPED | {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 12},
    "cohere": GROUPED,  # it scales its logits, as the next does
    "granite": GROUPED | {"logits_scaling": 4.0, "attention_multiplier": 0.2, "embedding_multiplier": 3.0},
}
PADDED_FAMILIES = {
    "gemma2": MIXED | {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0},
    "gemma4_text": GEMMA_4,
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
}
_TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_LINEAR = {"linear_num_key_heads": 2, "linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
# The text's config, and the vision tower's.
WITH_IMAGES = {
    "gemma3": (MIXED, _TOWER | {"image_size": 28, "patch_size": 14}),
    "mistral3": (GROUPED | {"model_type": "mistral"}, _TOWER | {"model_type": "pixtral", "image_size": 28}),
    "qwen3_5": (
        GROUPED | _LINEAR | {"layer_types": ["linear_attention", "full_attention"]},
        {"hidden_size": 16, "intermediate_size": 16, "depth": 1, "num_heads": 2, "out_hidden_size": 32},
    ),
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


def write_language_model(folder, family="llama", template=CHATML, dtype=torch.float32, **options):
    """Its table is longer than its tokenizer, as many are. No gain is 1 and no bias 0."""
    size = len(write_tokenizer(folder, template)) + 4
    tokens = {"vocab_size": size, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 3}
    torch.manual_seed(0)
    if family in WITH_IMAGES:
        text, vision = WITH_IMAGES[family]
        config = transformers.AutoConfig.for_model(family, text_config=text | tokens, vision_config=dict(vision))
        model = transformers.AutoModelForImageTextToText.from_config(config)
    else:
        sizes = (PACKED_FAMILIES | PADDED_FAMILIES)[family]
        config = transformers.AutoConfig.for_model(family, **sizes | tokens | options)
        model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(folder)
    return folder


def write_shapes(folder, recipe):
    """The config of a large recipe's backbone, with the small tokenizer and no weights."""
    family, width, inner_width, heads, key_heads, vocabulary = {
        "chat-3b": ("smollm3", 2048, 11008, 16, 4, 128256),
        "chat-8b": ("qwen3", 4096, 12288, 32, 8, 151936),
    }[recipe]
    sizes = {"hidden_size": width, "intermediate_size": inner_width, "num_hidden_layers": 36, "vocab_size": vocabulary}
    sizes |= {"num_attention_heads": heads, "num_key_value_heads": key_heads, "eos_token_id": 3}
    write_tokenizer(folder)
    transformers.AutoConfig.for_model(family, dtype="bfloat16", **sizes).save_pretrained(folder)
    return folder


def long_conversations(count, length=170):
    """By default, of about 2,000 tokens of the small tokenizer. No two begin alike."""
    turns = [turn for dialogue in synthetic.dialogues(60, seed=0) for turn in dialogue.turns]
    return [conversation([f"{number} is my number."], turns[number : number + length]) for number in range(count)]


def messages(persona, history):
    roles = ["user", "assistant"]
    turns = [{"role": roles[(len(history) - 1 - turn) % 2], "content": text} for turn, text in enumerate(history)]
    return [{"role": "system", "content": "\n".join(persona)}] * bool(persona) + turns


def conversation(persona, turns, other_persona=None):
    """The second speaker responds, and with `other_persona` the first does too."""
    personas = [other_persona, persona]
    learned = {turn: tuple(personas[turn % 2]) for turn in range(1, len(turns)) if personas[turn % 2]}
    return Dialogue.of_turns(turns, learned)


def perplexity(score):
    """Of the dialogues that the `settings` fixture validates on."""
    scores = [token for each in DIALOGUES[9:] for example in each.examples() for token in score(**example)]
    return math.exp(-sum(scores) / len(scores))


class Reference:
    """A folder as transformers alone uses it, in fp32."""

    def __init__(self, folder):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        published = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
        self.model, report = published.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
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
        options = {"do_sample": False, **options}
        said = self.model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0, ids.shape[1] :]
        return self.tokenizer.decode(said, skip_special_tokens=True).strip()
