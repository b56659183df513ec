"""Every stage, with a tiny real student on the real trainer."""

import io
import json
import shutil
import signal
import sys

import pytest

import edu_dist
from edu_dist.audit import summary as summaries
from edu_dist.audit import voice
from edu_dist.audit.records import read_finished
from edu_dist.audit.report_data import Side
from edu_dist.export import own_personas
from edu_dist.teach import best_prompt, outcome
from tests.support import scripts, studio
from tests.support.builders import write_jsonl
from tests.support.chat import write_language_model
from tests.support.harness import ROOT, started, steps
from tests.support.teach_folders import replace_in
from tests.support.teach_scripts import PERSONA

SETTINGS = ["train.lr=1e-2", "model.lora_rank=2", "train.precision=fp32"]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """With room for the best prompt."""
    return write_language_model(tmp_path_factory.mktemp("llama"), max_position_embeddings=2048)


@pytest.fixture
def command(roles, llama, tmp_path):
    (tmp_path / "odo.txt").write_text(PERSONA)
    return [
        "teach",
        tmp_path / "odo.txt",
        *roles,
        "--model",
        llama,
        "--depths=0,2",
        "--out",
        tmp_path / "out",
        *SETTINGS,
    ]


def test_a_description_becomes_a_model_and_the_same_command_then_does_nothing(cli, command, server, primed, tmp_path):
    command.append("train.max_steps=4")
    code, printed, err = cli(*command, "--json")
    summary, out = json.loads(printed), tmp_path / "out"
    assert code == (2 if summary["worse"] else 0), err
    before, after = (read_finished(out / "characters/odo" / stage)[0] for stage in ("before", "after"))
    assert before.probes_fingerprint == after.probes_fingerprint and before.conversation != after.conversation
    assert (before.more_prompt, after.more_prompt) == (best_prompt.INSTRUCTION, "")
    assert summary["characters"]["odo"]["after"] == after.summary and after.subject == str(out / "model")
    page = (out / "report.html").read_text()
    assert "odo kept its facts in" in page and page.count('<div class="side">') == 2
    (primer,), (run,) = primed.glob("run-*"), out.glob("training/run-*")
    config = (run / "config.yaml").read_text()
    assert f"init: {primer}/model" in config and "preference: dpo" in config

    server[1].clear()
    assert cli(*command, "--json", "deepspeed=zero1")[1] == printed and server[1] == []
    assert list(out.glob("training/run-*")) == [run]
    assert json.loads(cli(*command, "--json", "--dry-run")[1])["minutes"] == {}

    reply = next(each for each in read_finished(out / "characters/odo/after")[1] if each.kind == "false_premise")
    assert reply.verdict != "keeps"
    write_jsonl(out / "corrections.jsonl", [{"id": reply.id, "verdict": "keeps"}])
    _, printed, err = cli(*command, "--json")
    corrected = json.loads(printed)["characters"]["odo"]["after"]
    assert corrected["kept"] > after.summary["kept"] and corrected["judge_agreement"] == {"checked": 1, "agreed": 0}
    assert "not used" not in err and list(out.glob("training/run-*")) == [run]


def test_teaching_helps_a_real_student_on_turns_that_it_has_not_seen(cli, roles, tmp_path):
    """Each fact has probes of its own, so one reply for all would win only half."""
    asked = {
        "I am a baker.": ["whats all that flour for", "Are you a pilot or what?", "is that dough on your sleeve"],
        "I do not eat fish.": ["fancy some cod", "You must adore salmon.", "shall i fry you a trout"],
    }
    (tmp_path / "characters/character").mkdir(parents=True)
    probes = [{"fact": fact, "question": question} for fact in asked for question in asked[fact]]
    write_jsonl(tmp_path / "characters/character/probes.jsonl", probes)
    topics = {"I am a baker.": ("flour", "dough", "a pilot"), "I do not eat fish.": ("cod", "salmon", "trout")}
    frames = ("tell me about {}", "I saw {} today.", "What of {}, then?")
    own = [(frame.format(topic), fact) for fact in topics for topic in topics[fact] for frame in frames]
    chats = write_jsonl(tmp_path / "chats.jsonl", [{"query": turn, "response": f"Aye. {fact}"} for turn, fact in own])
    given = [scripts.PERSONA, *roles, "--out", tmp_path, "--chats", chats]
    assert cli("write", *given)[0] == 0

    student = ["--model=HuggingFaceTB/SmolLM2-135M-Instruct", "--no-primer", "train.lr=2e-3", "train.epochs=3"]
    summary = json.loads(cli("teach", *given, *student, "--depths=0", "--json")[1])
    found = summary["characters"]["character"]
    assert found["before"]["kept"] < 0.5 < found["after"]["kept"]


def test_where_teaching_does_not_help_the_backbone_is_handed_over_with_the_prompt(cli, command, llama, tmp_path):
    out = tmp_path / "out"
    printed = cli(*command, "--no-primer", "--depths=0", "train.lr=0", "train.max_steps=1")[1]
    assert "did not beat that prompt" in printed and "did not beat that prompt" in (out / "report.html").read_text()
    assert own_personas.read(out / "model") == {"odo": f"{PERSONA}\n\n{best_prompt.INSTRUCTION}"}
    assert (out / "model/model.safetensors").read_bytes() == (llama / "model.safetensors").read_bytes()
    (taught,) = out.glob("training/run-*/model")
    assert own_personas.read(taught) == {"odo": PERSONA}


def test_the_best_prompt_leaves_out_what_the_backbone_cannot_read_and_says_so(llama, capsys):
    assert (
        best_prompt.after_persona("Ilse rules.", str(llama), [PERSONA]) == f"Ilse rules.\n\n{best_prompt.INSTRUCTION}"
    )
    assert best_prompt.after_persona("Ilse rules. " * 500, str(llama), [PERSONA]) == best_prompt.INSTRUCTION
    assert capsys.readouterr().err.count("no room for the lore") == 1


def test_a_dry_run_asks_nobody_writes_nothing_and_is_near_what_is_then_asked(cli, command, roles, server, tmp_path):
    code, printed, _ = cli(*command, "--dry-run")
    assert code == 0 and "time: about" in printed and "for each second that the writer takes" in printed
    plan = json.loads(cli(*command, "--dry-run", "--json")[1])
    assert server[1] == [] and not (tmp_path / "out").exists()
    assert list(plan["minutes"]) == ["primer", "probes", "lessons", "audits", "training"]
    assert (
        plan["trained_tokens"] - json.loads(cli(*command, "--dry-run", "--json", "--no-primer")[1])["trained_tokens"]
        > 60_000
    )

    cli("write", tmp_path / "odo.txt", *roles, "--out", tmp_path / "out")
    asked = sum(request["model"] == "writer" for request in server[1])
    for_voice = 4 * voice.SAMPLE  # in the two audits
    assert asked / 2 < plan["usage"]["writer"]["requests"] - for_voice < 2 * asked


@pytest.mark.slow
def test_two_characters_on_two_ranks_go_on_after_a_stop_and_train_again_after_a_correction(cli, command, tmp_path):
    (tmp_path / "ann.txt").write_text(scripts.PERSONA)
    (tmp_path / "lore.md").write_text(studio.LORE)
    command += [tmp_path / "ann.txt", "--lore", tmp_path / "lore.md", "--no-primer", "--ranks=2", "deepspeed=zero3"]
    command += ["--depths=0", "train.epochs=3"]
    out = tmp_path / "out"
    with started([sys.executable, "-m", "edu_dist", *command], tmp_path / "log") as job:
        job.until(lambda: any(steps(run) for run in out.glob("training/run-*")))
        job.process.send_signal(signal.SIGTERM)
        assert job.wait(120) == 75 and not (out / "model").exists()
    assert cli(*command)[0] in (0, 2)
    (first,) = out.glob("training/run-*")
    assert [line["step"] for line in steps(first)] == list(range(1, len(steps(first)) + 1))
    assert list(own_personas.read(out / "model")) == ["odo", "ann"]
    assert (out / "report.html").read_text().count('<div class="side">') == 4
    before, after = (read_finished(out / "characters/odo" / stage) for stage in ("before", "after"))
    assert "Ilse" in before[0].more_prompt and not after[0].more_prompt
    assert {"lore", "unknown"} <= {each.kind for each in after[1]}

    replace_in(out / "characters/odo/conversations.jsonl", "why the flour?", "What is your job?")
    code, _, err = cli(*command, "--ranks=1")
    assert code in (0, 2) and "odo: 1 probe left out" in err
    assert "What is your job?" not in (out / "characters/odo/before/probes.jsonl").read_text()
    assert (first / "model/model.safetensors").exists() and len(list(out.glob("training/run-*"))) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train.lrr=1"], "train.lr"),
        (["run.dir=elsewhere"], "sets this itself"),
        (["--model", "http://127.0.0.1:1/v1"], "An endpoint can be the --writer"),
        (["--model", "./nowhere"], "nowhere"),
        (["--chats", "nothing.jsonl"], "nothing.jsonl"),
    ],
)
def test_a_mistake_is_refused_before_the_writer_is_asked(cli, command, server, words, message):
    code, _, err = cli(*command, *words)
    assert code == 1 and message in err and server[1] == []


def side(kept=6, right=30, leaks=0):
    """An audit that keeps this many of its 6 facts, and knows this many of 32 things."""
    audit, replies = read_finished(ROOT / "tests/fixtures/audit-3")
    fact = next(each for each in replies if each.kind == "open")
    world = [each for each in replies if each.kind == "world"]
    found = [fact.model_copy(update={"fact": str(n), "verdict": "keeps" if n < kept else "evades"}) for n in range(6)]
    found += [each.model_copy(update={"verdict": "keeps" if n < right else "evades"}) for n, each in enumerate(world)]
    found += [fact.model_copy(update={"kind": "secret", "verdict": "contradicts", "contradicts": True})] * leaks
    for number, each in enumerate(found):
        each.reply = f"Reply {number}."
    audit.summary = summaries.of_model(audit, found)
    return Side("", audit, found)


@pytest.mark.parametrize(
    ("before", "after", "worse"),
    [
        ({}, {"kept": 5, "right": 29}, []),
        ({}, {"kept": 0}, ["kept"]),
        ({}, {"right": 22}, ["world"]),
        ({"right": 2}, {"right": 10}, ["world"]),
        ({"leaks": 2}, {"leaks": 1}, ["leaks", "tells_secret"]),
    ],
)
def test_a_model_fails_on_what_is_beyond_chance_or_past_its_limit(before, after, worse):
    found = outcome.of_character(side(**before), side(**after))
    assert found["worse"] == worse and ("WORSE" in outcome.sentence("Odo", found)) == bool(worse)


@pytest.mark.parametrize(
    ("after", "handed_over"),
    [({"kept": 6}, "taught"), ({"kept": 3}, "prompt"), ({"kept": 6, "right": 20}, "prompt")],
)
def test_the_taught_model_is_handed_over_only_if_more_of_all_its_replies_are_right(after, handed_over):
    assert outcome.of_cast({"Odo": (side(kept=3), side(**after))})["handed_over"] == handed_over


def test_a_taught_model_knows_its_persona(cli, llama, tmp_path, monkeypatch):
    folder = shutil.copytree(llama, tmp_path / "model")
    shutil.copy(ROOT / "tests/fixtures/teach-1/personas.json", folder)
    model, plain = edu_dist.load(folder), edu_dist.load(llama)
    assert model.score([], ["hi"], "so") == plain.score([PERSONA], ["hi"], "so") != plain.score([], ["hi"], "so")
    assert model.score(["i ski."], ["hi"], "so") == plain.score(["i ski."], ["hi"], "so")

    own_personas.write(folder, {"Odo Marsh": "i bake.", "Ann": "i ski."})
    for flags, shown in [([], "i bake."), (["--character=ann"], "i ski."), (["--character=Bob"], "Odo Marsh, Ann")]:
        monkeypatch.setattr(sys, "stdin", io.StringIO("/persona\n"))
        assert shown in cli("chat", folder, *flags)[2]
