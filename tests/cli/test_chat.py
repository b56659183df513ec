import io
import json

import edu_dist
from tests.support.builders import write_jsonl
from tests.support.cards import WITH_LORE, WREN, record_prompts, write_card

SEARCH = {"temperature": 1.5, "max_new_tokens": 6}
FLAGS = ["--temperature=1.5", "--max-new-tokens=6", "--seed=0"]


def test_chat_keeps_the_history_until_it_is_reset_or_the_persona_changes(cli, reference, monkeypatch):
    lines = ["hello", "", "any pets?", "/reset", "any pets?", "/persona i sail. | i sing.", "hello", "/quit", "more"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    code, out, _ = cli("chat", reference / "model", "--persona", "i play golf.", *FLAGS)
    model = edu_dist.load(reference / "model")
    first = model.reply(["i play golf."], ["hello"], **SEARCH)
    rest = [(["i play golf."], ["hello", first, "any pets?"]), (["i play golf."], ["any pets?"])]
    rest += [(["i sail.", "i sing."], ["hello"])]
    assert (code, out.splitlines()) == (0, [first, *(model.reply(*case, **SEARCH) for case in rest)])
    assert len(set(out.splitlines())) == 4


def test_generate_shows_both_decoders(cli, reference, tmp_path):
    data = write_jsonl(tmp_path / "data", [{"persona": [], "history": ["hello"], "response": "hi"}])
    line = json.loads(cli("generate", reference / "model", "--data", data, "--decoder", "both", *FLAGS)[1])
    d, u = (edu_dist.load(reference / "model").reply([], ["hello"], decoder=name, **SEARCH) for name in "DU")
    assert (line["reply_d"], line["reply_u"], line["reply"]) == (d, u, u)


def test_chat_samples_afresh_unless_it_is_given_a_seed(cli, reference, monkeypatch):
    def replies(flags):
        monkeypatch.setattr("sys.stdin", io.StringIO("hello\n/reset\n" * 6))
        return set(cli("chat", reference / "model", "--persona", "a caf\udce9", *flags)[1].splitlines())

    assert len(replies(FLAGS)) == 1 < len(replies(FLAGS[:-1]))


def test_chat_adds_a_cards_lore_when_its_key_comes_up(cli, llama, tmp_path, monkeypatch):
    card = write_card(tmp_path)
    prompts = record_prompts(monkeypatch)
    monkeypatch.setattr("sys.stdin", io.StringIO("hello\n/reset\nyour boat?\n/persona i sail.\nyour boat?"))
    assert cli("chat", llama, "--persona", card, "--max-new-tokens=1")[0] == 0
    assert [WREN, "hello", "Be brief."] in prompts and prompts[-2:] == [WITH_LORE, ["i sail.", "your boat?"]]


def test_chat_takes_no_mistyped_name_for_a_persona(cli, reference, monkeypatch):
    code, _, err = cli("chat", reference / "model", "--persona", "mira.tx")
    assert code == 1 and "mira.tx: no such file" in err
    monkeypatch.setattr("sys.stdin", io.StringIO("/persona mira\n"))
    code, _, err = cli("chat", reference / "model", "--persona", "i sail.")
    assert code == 0 and "mira: no such file" in err and "persona: i sail." in err
