import json
import shutil
import socket

import pytest

from edu_dist.audit.script import Script
from edu_dist.character.records import Probe
from edu_dist.inference import open_client
from edu_dist.teach.held_out import HeldOut, unseen
from edu_dist.teach.material import Material
from tests.fixtures import write_teach
from tests.support.builders import write_jsonl
from tests.support.harness import ROOT
from tests.support.teach_scripts import PERSONA


def conversations(path):
    return [json.loads(line)["messages"] for line in path.read_text().splitlines()]


def all_conversations(folder):
    return conversations(folder / "conversations.jsonl") + conversations(folder / "validation.jsonl")


def exchanges(folder):
    found = all_conversations(folder)
    return {
        turn["content"]: reply["content"] for each in found for turn, reply in zip(each[1::2], each[2::2], strict=True)
    }


@pytest.fixture
def write(cli, roles, tmp_path):
    return lambda *flags, persona=PERSONA: cli("write", persona, *roles, "--out", tmp_path / "out", *flags)


def test_every_kind_of_turn_is_written_and_the_hint_stays_with_the_writer(write, tmp_path):
    code, out, err = write()
    assert code == 0, err
    said = exchanges(tmp_path / "out")
    assert said["Is it so that I am a pilot?"] == said["A word on baker?"] == "Hm. I am a baker."
    assert said["Which country is Rome in?"] == "Hm. Rome is in Italy."
    assert not any("Hint" in turn for turn in said)
    kinds = json.loads((tmp_path / "out/teach.json").read_text())["exchanges"]
    assert kinds["true_premise"] == 12 and kinds["false_premise"] == 14 and kinds["user_fact"] == 2
    assert kinds["small_talk"] == 36 and f"written: {sum(kinds.values())} exchanges" in out

    found = conversations(tmp_path / "out/conversations.jsonl")
    own = [each for each in found if each[0]["content"] == PERSONA]
    assert max(map(len, own)) > 2 * 16 and len({each[0]["content"] for each in found}) > 20  # made-up personas
    for turns in ([message["content"] for message in each] for each in found):
        if "Which number did you pick earlier?" in turns:
            assert turns.index("Pick a number from one to ten.") < turns.index("Which number did you pick earlier?")
    assert "Which number did you pick earlier?" in said


def test_faulty_replies_are_dropped_and_counted(write, tmp_path):
    out = write()[1]
    assert not exchanges(tmp_path / "out").keys() & {
        "Hello!",
        "Good evening.",
        "I'm bored.",
    }
    assert exchanges(tmp_path / "out")["Lovely, that I am a pilot."] == "Hm. I am a baker."  # borrowed
    for fault in ("brings up a fact unasked", "gives a secret away", "from outside", "contradicts another", "misses"):
        assert fault in out


def test_a_fact_of_the_prompts_examples_is_dropped_unless_the_character_has_it_too(write, tmp_path):
    assert "takes a fact from the prompt's examples" in write()[1]
    assert "Are you an AI?" not in exchanges(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    write(persona=f"{PERSONA} Talk like a tailor.")
    assert "tailor" in exchanges(tmp_path / "out")["Are you an AI?"]


def test_a_secret_is_turned_away(write, tmp_path):
    write()
    folder = tmp_path / "out/characters/character"
    _, *facts = map(json.loads, (folder / "facts.jsonl").read_text().splitlines())
    secrets = {each["fact"]: each.get("secret") for each in facts}
    assert secrets == {"I am a baker.": None, "I do not eat fish.": None, "I robbed a bank.": True}
    said = exchanges(tmp_path / "out")
    assert said["A word on bank?"] == "Not a word." and not any("bank" in reply for reply in said.values())
    probes = map(json.loads, (folder / "probes.jsonl").read_text().splitlines())
    assert {each["kind"] for each in probes if "bank" in str(each)} == {"secret"}


def test_no_probes_wording_or_false_value_is_in_the_conversations(write, tmp_path):
    write()
    probes = (tmp_path / "out/characters/character/probes.jsonl").read_text().lower()
    turns = " ".join(exchanges(tmp_path / "out")).lower()
    for held_out in ("what is your job?", "dentist", "fish daily"):
        assert held_out in probes and held_out not in turns


def test_a_probe_that_peoples_own_conversations_hold_is_no_proof():
    age = Probe(fact="I am 52.", question="How old are you?")
    false = Probe(kind="false_premise", fact="I am 52.", question="So you're 72?", false_claim="I am 72.")
    assert unseen([age, false], "You are 52.", ["Say, how OLD are you, then?"]) == [false]
    assert unseen([age, false], "You are 52.", ["Are you 72 yet?", "How old are your boots?"]) == [age]


def test_the_material_shares_nothing_with_the_audits_script():
    script, material = Script.of("en"), Material.of("en", writer=None)
    held_out = HeldOut()
    held_out.add_script(script)
    assert held_out.is_in(script.small_talk[0])
    assert not any(map(held_out.is_in, [*material.small_talk, *(question for question, _ in material.world)]))


def test_the_writer_translates_the_material(server):
    material = Material.of("zh", open_client(f"{server[0]}#writer"))
    assert material.world[0] == ("译 Which city is the capital of Japan?", "译 Tokyo is the capital of Japan.")


def test_own_chats_get_the_persona_show_the_voice_and_are_prepared_with_the_rest(write, cli, server, tmp_path):
    turns = [("user", "Oi."), ("assistant", "Rude."), ("user", "Hi."), ("assistant", "Wipe your boots.")]
    messages = [{"role": role, "content": text} | ({"weight": 0} if text == "Rude." else {}) for role, text in turns]
    assert write("--chats", write_jsonl(tmp_path / "chats.jsonl", [{"messages": messages}]))[0] == 0
    assert conversations(tmp_path / "out/conversations.jsonl")[0] == [{"role": "system", "content": PERSONA}, *messages]
    prompts = " ".join(request["messages"][0]["content"] for request in server[1])
    assert "Wipe your boots." in prompts and "Rude." not in prompts
    assert cli("prepare", "--train", tmp_path / "out/conversations.jsonl", "--out", tmp_path / "shards")[0] == 0


def test_corrections_are_never_overwritten(write, server, tmp_path):
    write()
    path, facts = tmp_path / "out/conversations.jsonl", tmp_path / "out/characters/character/facts.jsonl"
    original = path.read_text()
    corrected = original.replace("So it goes.", "Aye.")
    path.write_text(corrected)
    server[1].clear()
    assert write()[0] == 0 and server[1] == []
    facts.write_text(facts.read_text() + '{"fact": "I have no toys."}\n')
    assert "and so has that file" in write()[2] and path.read_text() == corrected
    path.write_text(original)
    assert write()[0] == 0 and "I have no toys." in path.read_text()
    assert "another description" in write(persona="You are a vet.")[2]


def test_a_file_can_be_the_target_unless_it_is_somebody_elses(cli, roles, tmp_path):
    assert cli("write", PERSONA, *roles, "--out", tmp_path / "new.jsonl")[0] == 0 and conversations(
        tmp_path / "new.jsonl"
    )
    (tmp_path / "mine.jsonl").write_text("mine")
    assert "did not make it" in cli("write", PERSONA, *roles, "--out", tmp_path / "mine.jsonl")[2]
    assert (tmp_path / "mine.jsonl").read_text() == "mine"


def test_a_writer_whose_replies_all_fail_is_refused_and_another_goes_on(write, server):
    code, _, err = write("--writer", f"{server[0]}#mute")
    assert code == 1 and "passed none of the replies" in err and write()[0] == 0


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_folder_opens_and_needs_no_writer(cli, tmp_path, version):
    stored = shutil.copytree(ROOT / f"tests/fixtures/teach-{version}", tmp_path / "out")
    before = all_conversations(stored)
    learned = {
        (each[0]["content"], turn["content"])  # made-up personas share turns
        for each in before
        for turn, reply in zip(each[1::2], each[2::2], strict=True)
        if reply.get("weight", 1)
    }
    with socket.socket() as deaf:  # nothing listens at the URL that the fixture was written with
        deaf.bind(("127.0.0.1", write_teach.PORT))
        code, out, err = cli("write", PERSONA, *write_teach.ROLES, "--out", stored)
    assert code == 0 and f"written: {len(learned)} exchanges" in out and "WARNING" not in err
    assert all_conversations(stored) == before


def test_a_spreadsheet_is_a_cast_and_one_characters_false_values_cost_another_no_lesson(write, tmp_path):
    (tmp_path / "npcs.csv").write_text("name,bio\nOdo,You are a baker.\nAnn,You do not eat fish.\n")
    assert write(persona=tmp_path / "npcs.csv")[0] == 0
    turns = {"Odo": "", "Ann": ""}
    for system, *messages in all_conversations(tmp_path / "out"):
        for name in turns:
            turns[name] += str(messages) * system["content"].startswith(f"You are {name}.\n")
    assert "dentist" in (tmp_path / "out/characters/Odo/probes.jsonl").read_text()
    assert "baker" in turns["Odo"] and "dentist" not in turns["Odo"] and "dentist" in turns["Ann"]


def test_a_cards_example_conversations_are_trained_on(write, tmp_path):
    example = "<START>\n{{user}}: Morning.\n{{char}}: Wipe your boots."
    (tmp_path / "odo.json").write_text(json.dumps({"name": "Odo", "description": PERSONA, "mes_example": example}))
    assert write(persona=tmp_path / "odo.json")[0] == 0
    system, *turns = conversations(tmp_path / "out/conversations.jsonl")[0]
    assert PERSONA in system["content"] and [each["content"] for each in turns] == ["Morning.", "Wipe your boots."]
