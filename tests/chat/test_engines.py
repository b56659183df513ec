"""An export gets the same prompt ids, and gives the same greedy reply, in llama.cpp and Ollama as here.

The random models have published vocabularies, since llama.cpp's converter knows no others.
"""

import io
import json
import os
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers

import edu_dist
from edu_dist.corpora.examples import Example
from edu_dist.export import own_personas
from edu_dist.tokens.template import Template
from tests.support import lookups
from tests.support.builders import make_shards
from tests.support.chat import CHATML, DIALOGUES, conversation, messages
from tests.support.harness import ROOT

pytestmark = [
    pytest.mark.optin,
    pytest.mark.skipif("LLAMA_CPP" not in os.environ, reason="set LLAMA_CPP to llama.cpp's source"),
    pytest.mark.skipif(not all(map(shutil.which, ["llama-server", "ollama"])), reason="needs llama.cpp and Ollama"),
]
SMOLLM2, SMOLLM3 = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM3-3B"
PUBLISHED = Path(find_spec("trl").origin).parent / "chat_templates"
PERSONA = 'I keep bees in Tromsø.\nI say "{{ .Prompt }}", {%- raw %} and C:\\new.'
TURNS = ["Hi!", "Hello.", "Any pets?", "Only bees.", "How many, in 2024?"]
# The first two have no system message, so they get the export's.
CONVERSATIONS = [([], TURNS[:1]), ([], TURNS), (["I sail."], TURNS[:3])]
SHAPE = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 4, "head_dim": 32}
SHAPE |= {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 512}


def llama_cpps(name):
    return Path(os.environ["LLAMA_CPP"]) / "models" / name


def qwen3_tokenizer():
    """Qwen3 has Qwen2's vocabulary, which llama.cpp's source holds for its own tests, and more control tokens."""
    from transformers.integrations.gguf import get_gguf_tokenizer

    _, stored, _ = get_gguf_tokenizer(str(llama_cpps("ggml-vocab-qwen2.gguf")))
    words = stored["tokens"][: stored["tokens"].index("<|endoftext|>") + 1]
    merges = [tuple(merge.split(" ")) for merge in stored["merges"]]
    tokenizer = transformers.Qwen2Tokenizer(vocab={word: index for index, word in enumerate(words)}, merges=merges)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    tokenizer.add_tokens([tokenizers.AddedToken(each, normalized=False) for each in ("<think>", "</think>")])
    tokenizer.eos_token = "<|im_end|>"
    tokenizer.chat_template = (PUBLISHED / "qwen3.jinja").read_text()
    return tokenizer


def llama3_tokenizer(template):
    """SmolLM3 has Llama 3's vocabulary. Llama 3 adds a start token, and says so only in tokenizer.json."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM3)
    tokenizer.bos_token, tokenizer.eos_token = "<|begin_of_text|>", "<|eot_id|>"
    tokenizer.backend_tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single=f"{tokenizer.bos_token} $A", special_tokens=[(tokenizer.bos_token, tokenizer.bos_token_id)]
    )
    tokenizer.chat_template = template
    return tokenizer


def mistral_tokenizer(folder, template):
    """SentencePiece's, with Mistral's settings."""
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(turn for dialogue in DIALOGUES for turn in dialogue.turns),
        model_writer=model,
        model_type="bpe",
        vocab_size=450,
        byte_fallback=True,
        control_symbols=["[INST]", "[/INST]"],
        normalization_rule_name="identity",
        minloglevel=2,
    )
    folder.mkdir()
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    tokenizer = transformers.LlamaTokenizer.from_pretrained(folder, legacy=False, add_bos_token=True)
    tokenizer.chat_template = template
    return tokenizer


def write_random_model(folder, family, tokenizer, **sizes):
    """It says only whole words, since engines differ in what they make of half a character."""
    tokenizer.save_pretrained(folder)
    tokens = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id, "pad_token_id": None}
    sizes = SHAPE | {"vocab_size": len(tokenizer), "tie_word_embeddings": False, "initializer_range": 0.15} | sizes
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **sizes | tokens))
    others = [index for token, index in tokenizer.get_vocab().items() if not re.fullmatch("[Ġ▁][a-z]+", token)]
    model.lm_head.weight.data[torch.tensor(others)] = 0
    model.save_pretrained(folder)
    return folder


BACKBONES = {
    "qwen3": lambda _: ("qwen3", qwen3_tokenizer()),
    "smollm3": lambda _: ("smollm3", transformers.AutoTokenizer.from_pretrained(SMOLLM3)),
    "llama3": lambda _: ("llama", llama3_tokenizer((PUBLISHED / "llama3_1.jinja").read_text())),
    "no start token in the template": lambda _: ("llama", llama3_tokenizer(CHATML)),
    "no system role": lambda folder: (
        "mistral",
        mistral_tokenizer(folder, (PUBLISHED / "mistral_v3.jinja").read_text()),
    ),
    "system before the last turn": lambda folder: (
        "mistral",
        mistral_tokenizer(folder, llama_cpps("templates/mistralai-Mistral-Nemo-Instruct-2407.jinja").read_text()),
    ),
}


@pytest.fixture
def assert_same_in_engines(isolated, tmp_path):
    def check(model, gguf, modelfile, conversations, own_persona, max_tokens):
        questions, answers = tmp_path / "questions.json", tmp_path / "answers.json"
        asked = {"gguf": str(gguf), "modelfile": str(modelfile), "max_tokens": max_tokens}
        questions.write_text(json.dumps(asked | {"conversations": [messages(*each) for each in conversations]}))
        with isolated(sys.executable, ROOT / "tests/support/engines.py", questions, answers) as job:
            job.succeeds(timeout=1800)
        found = json.loads(answers.read_text())

        template, ours = Template(str(model)), edu_dist.load(model)
        replies = []
        for (persona, history), llama_cpp, ollama in zip(conversations, *found.values(), strict=True):
            persona = persona or [own_persona]
            transcript = template.transcripts(Example(persona, history, "Yes.").conversation(), 9)[-1]
            ids = transcript.ids[: transcript.prompt_length].tolist()
            replies.append(ours.reply(persona, history, max_new_tokens=max_tokens))
            assert (llama_cpp["ids"], llama_cpp["reply"]) == (ids, replies[-1])
            written = ids[1:] if template.engine_adds_bos() else ids
            assert (ollama["length"], ollama["context"][: len(written)]) == (len(ids), written)
            assert ollama["reply"] == replies[-1]
        assert all(replies) and len(set(replies)) == len(replies)

    return check


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_random_model(cli, assert_same_in_engines, tmp_path, backbone):
    model = write_random_model(tmp_path / "model", *BACKBONES[backbone](tmp_path / "model"))
    code, out, err = cli("export", model, "--ollama", tmp_path / "out", "--persona", PERSONA, "--quantize", "f32")
    assert code == 0 and "WARNING" not in err, err
    assert_same_in_engines(model, tmp_path / "out/model.gguf", out.strip(), CONVERSATIONS, PERSONA, max_tokens=8)


def test_smollm2_which_ends_its_replies(cli, assert_same_in_engines, tmp_path):
    persona = 'You are Mira. You say: "I keep a goat called Pip."'
    code, out, err = cli("export", SMOLLM2, "--ollama", tmp_path / "out", "--persona", persona, "--quantize", "F32")
    assert code == 0, err
    conversations = [([], ["Hi!", "Hello.", "What is your goat called?"]), (["Be brief."], ["What is 2 + 2?"])]
    assert_same_in_engines(SMOLLM2, tmp_path / "out/model.gguf", out.strip(), conversations, persona, max_tokens=30)


def test_smollm3_with_its_published_weights(cli, assert_same_in_engines, tmp_path):
    """Unquantized, since Q8_0 weights are other weights. It needs 10 GiB of memory, and 13 of disk."""
    persona = "You are Mira. You keep a goat called Pip."
    code, out, err = cli("export", SMOLLM3, "--ollama", tmp_path / "out", "--persona", persona, "--quantize", "F16")
    assert code == 0, err
    conversations = [([], ["What is your goat called?"])]
    assert_same_in_engines(SMOLLM3, tmp_path / "out/model.gguf", out.strip(), conversations, persona, max_tokens=8)
    for large in ("out", "models"):
        shutil.rmtree(tmp_path / large)


def test_a_note_is_in_no_engines_reply(cli, train, assert_same_in_engines, tmp_path):
    backbone = write_random_model(tmp_path / "backbone", *BACKBONES["smollm3"](None), num_hidden_layers=2)
    shards = make_shards(tmp_path / "shards", None, [lookups.conversation(), lookups.conversation(["", ""])])
    model = lookups.learned_by_heart(train, backbone, shards, tmp_path / "run", steps=90)
    code, out, err = cli("export", model, "--ollama", tmp_path / "out", "--persona", lookups.PERSONA, "--quantize=f32")
    assert code == 0, err
    conversations = [([], lookups.TURNS[:1]), ([], lookups.TURNS[:3])]
    assert_same_in_engines(model, tmp_path / "out/model.gguf", out.strip(), conversations, lookups.PERSONA, 60)
    for answers in json.loads((tmp_path / "answers.json").read_text()).values():
        assert [each["reply"] for each in answers] == lookups.TURNS[1::2]
        assert [each["without_reasoning"] for each in answers] == lookups.TURNS[1::2]


def test_a_cast_that_an_earlier_release_trained(cli, train, assert_same_in_engines, tmp_path):
    backbone = write_random_model(tmp_path / "backbone", "qwen3", qwen3_tokenizer())
    shards = make_shards(tmp_path / "shards", None, [conversation(["I sail."], TURNS[:4])])
    settings = [f"data.shards={shards}", f"model.backbone={backbone}", "model.lora_rank=4", "train.lr=1e-3"]
    model = train(tmp_path / "run", *settings, "train.max_steps=2", "valid.samples=0", recipe="chat-small") / "model"
    own_personas.write(model, {"Odo Marsh": "I bake.", "Ann": PERSONA})
    template = model / "chat_template.jinja"
    guard, earlier = template.read_text().split("\n", 1)
    assert "never_defined" in guard
    template.write_text(earlier)

    gguf = tmp_path / "shared file.gguf"
    code, out, err = cli("export", model, "--gguf", gguf, "--ollama", tmp_path / "out", "--precision", "fp32")
    assert code == 0, err
    assert out.splitlines() == [str(gguf), *(str(tmp_path / f"out/{name}.Modelfile") for name in ("odo-marsh", "ann"))]
    assert len(list((tmp_path / "out").iterdir())) == 2 and b"I bake." not in gguf.read_bytes()
    conversations = [(["I bake."], TURNS[:1]), ([PERSONA], TURNS)]
    assert_same_in_engines(model, gguf, out.splitlines()[1], conversations, "", max_tokens=8)


def test_quantization_and_the_converters_refusal(cli, llama, tmp_path):
    from transformers.integrations.gguf.reader import read_gguf_metadata

    tokenizer = mistral_tokenizer(tmp_path / "model", CHATML)
    model = write_random_model(tmp_path / "model", "mistral", tokenizer, hidden_size=256)  # a whole block of Q4_K
    own_personas.write(model, {"Odo Marsh": "I bake.", "Ann": "I ski."})
    for options, file_type in [([], 7), (["--quantize", "q4_k_m", "--character", "odo"], 15)]:  # llama.h's numbers
        gguf = tmp_path / "out" / f"{file_type}.gguf"
        code, out, err = cli("export", model, "--gguf", gguf, *options)
        assert (code, out) == (0, f"{gguf}\n"), err
        metadata, _ = read_gguf_metadata(str(gguf))
        assert metadata["general.file_type"] == file_type
        assert ("I bake." in metadata["tokenizer.chat_template"]) == bool(options) != ("no system prompt" in err)

    refusals = {
        "Did you mean Q4_K_M?": [model, "--quantize", "Q4KM"],
        "requires an imatrix": [model, "--quantize", "IQ1_S"],
        "pre-tokenizer was not recognized": [llama],
    }
    for message, arguments in refusals.items():
        code, _, err = cli("export", *arguments, "--gguf", tmp_path / "out/refused.gguf")
        assert code == 1 and message in err, err
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["15.gguf", "7.gguf"]
