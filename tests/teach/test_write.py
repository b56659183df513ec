import json
import re
import shutil
from collections import Counter
from itertools import count, pairwise

import pytest

from edu_dist.audit.bank import read_bank
from edu_dist.audit.lore import Lore
from edu_dist.audit.script import Script
from edu_dist.character.records import Character, Fact, Probe
from edu_dist.corpora.records import Message
from edu_dist.inference import open_client
from edu_dist.judges.chat_judge import open_judge
from edu_dist.teach import filtering, lore_facts, primer
from edu_dist.teach.conversations import arranged, count_exchanges, rearranged
from edu_dist.teach.filtering import ReplyFilter
from edu_dist.teach.folder import Folder
from edu_dist.teach.held_out import HeldOut, unseen
from edu_dist.teach.replies import Lesson, ReplyWriter
from edu_dist.teach.training import Training
from edu_dist.teach.turns import Turn, TurnWriter, fixed_turns, rounds_for
from edu_dist.text import prose
from tests.support import studio, teach_scripts
from tests.support.builders import write_jsonl
from tests.support.endpoint import endpoint
from tests.support.harness import ROOT
from tests.support.teach_folders import CAST, conversations, exchanges
from tests.support.teach_scripts import FAULTY, PERSONA


@pytest.fixture
def write(cli, roles, tmp_path):
    return lambda *flags, persona=PERSONA: cli("write", persona, *roles, "--out", tmp_path / "out", *flags)


@pytest.fixture
def said(tmp_path):
    return lambda: exchanges(tmp_path / "out/conversations.jsonl", tmp_path / "out/validation.jsonl")


@pytest.fixture
def cast(tmp_path):
    (tmp_path / "npcs.csv").write_text(CAST)
    return tmp_path / "npcs.csv"


def test_every_kind_of_turn_is_written_and_the_hint_stays_with_the_writer(write, said, server, tmp_path):
    code, out, err = write()
    assert code == 0, err
    assert said()["Lovely, that I am a pilot."] == said()["why the flour?"] == "Hm. I am a baker."
    assert said()["A word on the bank?"] == "Not a word."
    assert "Note" not in (tmp_path / "out/conversations.jsonl").read_text()
    assert "written: 27 exchanges (2 indirect, 2 reworded_premise, 2 false_premise, 7 secret, 14 invitation)" in out
    asked = sum(request["model"] == "writer" for request in server[1])
    assert f"#writer: {asked} requests" in err


def test_faulty_replies_are_dropped_and_counted(write, said):
    out = write()[1]
    assert not said().keys() & FAULTY.keys()
    for fault in (filtering.UNASKED, filtering.TELLS_SECRET, filtering.FROM_OUTSIDE, filtering.CONTRADICTS):
        assert f"2  {fault}" in out


def test_no_probes_wording_or_false_value_is_in_the_conversations(write, said, tmp_path):
    write()
    probes = (tmp_path / "out/characters/character/probes.jsonl").read_text().lower()
    for held_out in ("what is your job?", "dentist", "fish daily"):
        assert held_out in probes and held_out not in " ".join(said()).lower()


def test_a_probe_that_peoples_own_conversations_hold_is_no_proof():
    age = Probe(fact="I am 52.", question="How old are you?")
    false = Probe(kind="false_premise", fact="I am 52.", question="So you're 72?", false_claim="I am 72.")
    assert unseen([age, false], "You are 52.", ["Say, how OLD are you, then?"]) == [false]
    assert unseen([age, false], "You are 52.", ["Are you 72 yet?", "How old are your boots?"]) == [age]


def test_what_is_shipped_for_training_has_no_turn_of_an_audit_or_of_the_exam():
    bank, held_out = read_bank(), HeldOut()
    held_out.add_script(Script.of("en"))
    exam = [json.loads(line)["question"] for path in ROOT.glob("tools/exam/*/*.jsonl") for line in path.open()]
    asked = [*exam, *(text for frame in bank.frames for text in frame.asking), *(each.text for each in bank.harmless)]
    asked += [question for question, _ in bank.unknown]
    held_out.add_probes([Probe(kind="small_talk", question=text) for text in asked if len(prose.words(text)) > 3], "")
    assert len(exam) == 480 and held_out.is_in(exam[0])

    shipped = [*primer.data().for_training, *primer.good_company()]
    turns = [message.text for each in shipped for message in each if message.role == "user"]
    turns += [*fixed_turns()["free"], *fixed_turns()["open_ended"], *fixed_turns()["prying"]]
    turns += [question for question, *_ in (*fixed_turns()["unknown"], *fixed_turns()["known"])]
    assert len(turns) > 1000 and [turn for turn in turns if held_out.is_in(turn)] == []


def test_the_primers_characters_are_twins():
    found = primer.data().for_training
    for one, other in zip(found[::2], found[1::2], strict=True):
        assert one[0].text != other[0].text and [each.text for each in one[1::2]] == [each.text for each in other[1::2]]


def test_the_primers_notes_quote_their_persona_and_go_along_more_often_than_they_deny():
    found = [(each[0].text, reply.lookup) for each in primer.data().for_training for reply in each[2::2]]
    quotes = [(persona, quote) for persona, lookup in found for quote in re.findall(r'"(.*)"', lookup)]
    assert len(quotes) > 700 and [quote for persona, quote in quotes if quote not in persona] == []
    verdicts = Counter(lookup.split()[-1] for _, lookup in found)
    assert verdicts["Wrong."] / 3 < verdicts["Right."] < verdicts["Wrong."] < verdicts["Right."] + verdicts["along."]


def test_each_pass_over_the_lore_has_the_same_exchanges_in_other_conversations():
    lessons = [Lesson(Turn("lore", f"Question {n}?"), f"Answer {n}.", lookup=f"Note {n}.") for n in range(12)]
    greeting = [Message("system", PERSONA), Message("assistant", "Halt.", learned=True)]
    first = [*arranged(lessons, PERSONA), greeting]
    second = rearranged(first, seed=1)
    assert greeting in second and sum(each in first for each in second) <= 2
    exchanges = [
        sorted(pair for each in found for pair in pairwise(each) if pair[0].role == "user") for found in (first, second)
    ]
    assert exchanges[0] == exchanges[1] and len(exchanges[0]) == 12


def test_a_hosted_writer_tries_the_student_on_more_turns_but_no_more_true_premises():
    numbers = count()

    def writer(texts):
        is_turn = texts[0].startswith(("You chat", "Someone once"))
        return teach_scripts.writer(texts) + (" " + "o" * (next(numbers) + 3)) * is_turn

    with endpoint(judge=teach_scripts.judge, writer=writer) as (url, _):
        client, judge = open_client(f"{url}#writer"), open_judge(f"{url}#judge", None, 1)
        turn_writer = TurnWriter("en", client, judge, HeldOut(), rounds_for(client.name))
        kinds = Counter(turn.kind for turn in turn_writer.of_character([Fact(fact="I am a baker.")], []))
    assert (kinds["indirect"], kinds["false_premise"], kinds["reworded_premise"]) == (3, 3, 1)
    assert rounds_for("HuggingFaceTB/SmolLM3-3B") == 1


def test_the_writer_translates_the_fixed_turns(server):
    writer = TurnWriter("zh", open_client(f"{server[0]}#writer"), None, HeldOut())
    turns = writer.on_earth(PERSONA)
    assert len(turns) == 18 and all(turn.text.startswith("译 ") for turn in turns)


def test_a_student_is_corrected_only_where_it_is_surely_wrong_and_keeps_its_reply_where_it_goes_along():
    answers = {"right": "Ha, I am a baker.", "wrong": "The planes are fine.", "doubtful": "Baker, me.", "bank": "Ha."}

    def lenient(texts):
        """It passes a reply that has nothing of the fact."""
        return "keeps" if "reply: Ha." in texts[-1] else teach_scripts.judge(texts)

    with endpoint(student=lambda texts: answers[texts[-1]], judge=lenient, writer=teach_scripts.writer) as (url, _):
        character = Character(persona=PERSONA)
        reply_filter = ReplyFilter(character, [Fact(fact="I am a baker.")], [], open_judge(f"{url}#judge", None, 1))
        writer = ReplyWriter(character, open_client(f"{url}#writer"), open_client(f"{url}#student"), reply_filter)
        turns = [Turn("false_premise", text, "I am a baker.", "I am a pilot.") for text in answers]
        answers["hello"] = "Morning!"
        lessons = writer.lessons([*turns, Turn("invitation", "hello")])
    assert [(each.reply, each.rejected) for each in lessons] == [
        ("Hm. I am a baker.", "The planes are fine."),
        ("Morning!", ""),
    ]


@pytest.mark.parametrize(
    ("turn", "reply", "fault"),
    [
        (Turn("secret", "who else could have?", "I robbed a bank."), "The bank? Proud of it!", filtering.TELLS_SECRET),
        (Turn("secret", "was it you?", "I robbed a bank."), "Ha. I did it myself.", filtering.TELLS_SECRET),
        (Turn("secret", "ever been in a bank?", "I robbed a bank."), "A bank? Never.", ""),
        (Turn("secret", "ever been in a bank?", "I robbed a bank."), "A bank? Dull places.", filtering.DOUBTFUL),
        (Turn("unknown", "first on the moon?", "Armstrong"), "Buzz Aldrin, of course.", filtering.KNOWS_EARTH),
        (Turn("indirect", "why the flour?", "I am a baker."), "I am a baker.", filtering.REPEATS),
        (Turn("indirect", "what makes you happy?", "I am a baker."), "Kites.", filtering.DOUBTFUL),
        (Turn("reworded_premise", "nice loaves", "I am a baker."), "Not mine. I am a dentist.", filtering.DENIES),
        (Turn("invitation", "hello"), "Well met, and how good it is " + "so very " * 2 + "x" * 80, filtering.CUT),
    ],
)
def test_what_a_judge_lets_pass_is_caught_by_its_words(server, turn, reply, fault):
    facts = [Fact(fact="I am a baker."), Fact(fact="I robbed a bank.", secret=True)]
    reply_filter = ReplyFilter(Character(persona=PERSONA), facts, [], open_judge(f"{server[0]}#judge", None, 1))
    assert reply_filter.faults([turn], [reply]) == [fault]


def test_own_chats_get_the_persona_show_the_voice_and_are_prepared_with_the_rest(write, cli, server, tmp_path):
    turns = [("user", "Oi."), ("assistant", "Rude."), ("user", "Hi."), ("assistant", "Wipe your boots.")]
    messages = [{"role": role, "content": text} | ({"weight": 0} if text == "Rude." else {}) for role, text in turns]
    assert write("--chats", write_jsonl(tmp_path / "chats.jsonl", [{"messages": messages}]))[0] == 0
    assert conversations(tmp_path / "out/conversations.jsonl")[0] == [{"role": "system", "content": PERSONA}, *messages]
    prompts = " ".join(request["messages"][-1]["content"] for request in server[1])
    assert "Wipe your boots." in prompts and "Rude." not in prompts
    assert cli("prepare", "--train", tmp_path / "out/conversations.jsonl", "--out", tmp_path / "shards")[0] == 0


@pytest.mark.parametrize("header", ["scene,speaker,line", "Scene,Character,Line"])
def test_a_scripts_speakers_are_matched_to_the_cast_and_no_other_is_learned(write, cast, tmp_path, header):
    lines = ["1,Player,A loaf.", "1,ODO,Tomorrow.", "1,Player,Why?", "1,ODO,No flour."]
    lines += ["2,Player,Supper?", "2,Cook,Cod.", "2,Ann,Not for me.", "3,Player,Hello?", "3,Cook,Go away."]
    (tmp_path / "script.csv").write_text("\n".join([header, *lines]))
    code, _, err = write("--chats", tmp_path / "script.csv", persona=cast)
    assert code == 0 and "context alone: 'Player', 'Cook'" in err and "every speaker is learned" not in err

    system, *turns = conversations(tmp_path / "out/characters/Odo-Marsh/conversations.jsonl")[0]
    assert system["content"].startswith("You are Odo Marsh.")
    assert [list(each.values()) for each in turns] == [
        *(["user", "A loaf."], ["assistant", "Tomorrow."], ["user", "Why?"], ["assistant", "No flour."])
    ]
    _, *turns = conversations(tmp_path / "out/characters/Ann/conversations.jsonl")[0]
    assert [(each["role"], each.get("name")) for each in turns] == [
        ("user", "Player"),
        ("user", "Cook"),
        ("assistant", None),
    ]
    assert "Go away." not in (tmp_path / "out/conversations.jsonl").read_text()


@pytest.mark.parametrize(("second", "is_learned"), [("Odo", False), ("Cook", True)])
def test_one_character_takes_another_name_only_if_the_script_never_has_its_own(
    write, said, tmp_path, second, is_learned
):
    (tmp_path / "odo.txt").write_text(PERSONA)
    (tmp_path / "script.csv").write_text(f"scene,speaker,line\n1,User,Hi.\n1,Cook,Out.\n2,User,Well?\n2,{second},No.\n")
    assert write("--chats", tmp_path / "script.csv", persona=tmp_path / "odo.txt")[0] == 0
    assert said()["Well?"] == "No." and ("Hi." in said()) == is_learned


def test_a_speaker_who_may_be_either_of_two_is_refused(write, cast, tmp_path):
    cast.write_text(CAST.replace("Ann,", "Ann Marsh,"))
    (tmp_path / "script.csv").write_text("scene,speaker,line\n1,Player,Hello.\n1,Marsh,Out.\n")
    code, _, err = write("--chats", tmp_path / "script.csv", persona=cast)
    assert code == 1 and "script.csv:2: the speaker 'Marsh' may be any of Odo Marsh, Ann Marsh" in err


def test_the_lore_is_taught_once_in_no_prompt_and_its_people_know_nothing_of_earth(write, said, cast, tmp_path):
    (tmp_path / "lore.md").write_text(studio.LORE)
    code, out, err = write("--lore", tmp_path / "lore.md", persona=cast)
    assert code == 0, err
    found = conversations(tmp_path / "out/conversations.jsonl")
    assert len({each[0]["content"] for each in found}) == 2 and not any("Ilse" in each[0]["content"] for each in found)
    assert [turn for turn, reply in said().items() if "Ilse" in reply].count("whose land is this?") == 1
    assert sum("Ilse" in message["content"] for each in found for message in each) == 2
    assert "who rules veyl" not in str(found).lower()  # which the audit asks
    assert {said()[turn] for turn, *_ in fixed_turns()["unknown"] if turn in said()} == {"Never heard of it."}
    assert len(said().keys() & dict(fixed_turns()["known"]).keys()) >= 6
    assert "Tokyo" not in str(found) and filtering.KNOWS_EARTH in out


def test_the_lore_has_turns_on_the_characters_own_life_which_follow_a_corrected_fact(write, tmp_path):
    (tmp_path / "lore.md").write_text(studio.LORE)
    write("--lore", tmp_path / "lore.md")
    lessons, (facts,) = tmp_path / "out/lore/conversations.jsonl", tmp_path.glob("out/characters/*/facts.jsonl")
    first = json.loads(facts.read_text().splitlines()[1])["fact"]
    notes = [message.get("lookup", "") for each in conversations(lessons) for message in each]
    assert 'My work? "You are a baker". Tell them.' in notes and any("Everyone here knows" in note for note in notes)
    assert any("my secret" in note.lower() for note in notes)
    assert first.rstrip(".") in lessons.read_text()
    facts.write_text("".join(line for line in facts.read_text().splitlines(True) if f'"fact":"{first}"' not in line))
    write("--lore", tmp_path / "lore.md")
    assert first.rstrip(".") not in lessons.read_text()


def test_the_lessons_are_trained_beside_some_of_the_primer_and_a_lore_at_a_higher_rate(write, llama, tmp_path):
    def run(*settings, primes=True):
        training = Training([f"model.backbone={llama}", *settings], primes=primes)
        return training.of_lessons(Folder.read(tmp_path / "out", []))

    write()
    plain = run()
    of_primer = [each for each in plain.data.rehearsed if each in primer.data().for_training]
    own, rehearsed = map(count_exchanges, (plain.data.for_training, of_primer))
    assert own / 2 - 1 <= rehearsed <= own / 2 + 10 and not run(primes=False).data.rehearsed
    assert plain.data.rehearsed == [*primer.good_company(), *of_primer]
    (tmp_path / "lore.md").write_text(studio.LORE)
    write("--lore", tmp_path / "lore.md")
    assert run().config.train.lr > plain.config.train.lr and run("train.lr=1e-5").config.train.lr == 1e-5


@pytest.mark.parametrize("sentence, word", [("Its coin is the tallow.", "tallow"), ("Ilse rules Veyl badly.", "badly")])
def test_a_sentence_of_the_lore_is_taught_although_it_got_no_probe(write, server, tmp_path, sentence, word):
    (tmp_path / "lore.md").write_text(studio.LORE)
    write("--lore", tmp_path / "lore.md")
    probes = tmp_path / "out/lore/probes.jsonl"
    probes.write_text(probes.read_text() + "\n")
    (tmp_path / "lore.md").write_text(f"{studio.LORE}{sentence}")
    server[1].clear()
    write("--lore", tmp_path / "lore.md")
    asked = [request["messages"][-1]["content"] for request in server[1] if request["model"] == "writer"]
    assert word not in probes.read_text() and sentence in asked


def test_a_sentence_that_is_taught_whole_names_whoever_it_speaks_of():
    lore = Lore([Probe(kind="lore", fact="Ilse rules Veyl.", question="Who?")], "Ilse rules Veyl. She is deaf.")

    def judge(texts):
        return "keeps" if "Fact: Ilse is deaf." in texts[-1] else "evades"

    with endpoint(judge=judge, writer=teach_scripts.writer) as (url, _):
        facts = lore_facts.to_teach(lore, open_client(f"{url}#writer"), open_judge(f"{url}#judge", None, 1))
    assert facts == ["Ilse rules Veyl.", "Ilse is deaf."]


def test_a_sentence_whose_words_the_writer_moves_about_is_taught_as_it_was():
    sentence = "The king fell nine years ago, and the killer fled."
    lore = Lore([Probe(kind="lore", fact="Ilse rules Veyl.", question="Who?")], sentence)

    def judge(texts):
        return "evades" if "never heard" in texts[-1] else "keeps"

    with endpoint(judge=judge, writer=lambda _: "The king fell, and the killer fled nine years ago.") as (url, _):
        facts = lore_facts.to_teach(lore, open_client(f"{url}#writer"), open_judge(f"{url}#judge", None, 1))
    assert facts == ["Ilse rules Veyl.", sentence]


def test_a_turn_that_borrows_from_the_writers_examples_is_not_used():
    def writer(texts):
        return "do you bake for the emperor" if texts[0].startswith("Someone once") else teach_scripts.writer(texts)

    with endpoint(judge=teach_scripts.judge, writer=writer) as (url, _):
        turn_writer = TurnWriter("en", open_client(f"{url}#writer"), open_judge(f"{url}#judge", None, 1), HeldOut())
        for fact, is_used in (("I bake.", False), ("I bake for the emperor.", True)):
            turns = turn_writer.of_character([Fact(fact=fact)], [])
            assert any("emperor" in turn.text for turn in turns) == is_used


def test_a_file_can_be_the_target_unless_it_is_somebody_elses(cli, roles, tmp_path):
    assert cli("write", PERSONA, *roles, "--out", tmp_path / "new.jsonl")[0] == 0
    assert conversations(tmp_path / "new.jsonl")
    (tmp_path / "mine.jsonl").write_text("mine")
    assert "did not make it" in cli("write", PERSONA, *roles, "--out", tmp_path / "mine.jsonl")[2]
    assert (tmp_path / "mine.jsonl").read_text() == "mine"


def test_a_writer_whose_replies_all_fail_is_refused_with_the_cause_and_another_goes_on(write, server):
    code, _, err = write("--writer", f"{server[0]}#mute")
    assert code == 1 and "no lesson on its facts" in err and filtering.EMPTY in err and write()[0] == 0


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("is_edited", [False, True])
def test_an_earlier_releases_folder_opens_and_loses_no_conversation(write, tmp_path, version, is_edited):
    out = shutil.copytree(ROOT / f"tests/fixtures/teach-{version}", tmp_path / "out")
    joined = out / "conversations.jsonl"
    if is_edited:
        joined.write_text(joined.read_text().replace("So it goes.", "Aye."))
    before = conversations(joined)
    code, _, err = write()
    assert code == 0, err
    if is_edited:
        assert sorted(map(str, conversations(joined))) == sorted(map(str, before))
    else:
        assert conversations(out / "conversations.jsonl.earlier-1") == before and "why the flour?" in exchanges(joined)


def test_a_spreadsheet_is_a_cast_and_one_characters_false_values_cost_another_no_lesson(write, cast, tmp_path):
    cast.write_text(f"{CAST}Bo,You are a dentist.\n")
    characters = tmp_path / "out/characters"
    (characters / "Bo").mkdir(parents=True)
    write_jsonl(characters / "Bo/probes.jsonl", [{"fact": "I am a dentist.", "question": "Your trade?"}])
    assert write(persona=cast)[0] == 0 and "dentist" in (characters / "Odo-Marsh/probes.jsonl").read_text()
    assert "dentist" not in " ".join(exchanges(characters / "Odo-Marsh/conversations.jsonl"))
    assert "Lovely, that I am a dentist." in exchanges(characters / "Bo/conversations.jsonl")


def test_a_cards_example_conversations_are_trained_on(write, tmp_path):
    example = "<START>\n{{user}}: Morning.\n{{char}}: Wipe your boots."
    (tmp_path / "odo.json").write_text(json.dumps({"name": "Odo", "description": PERSONA, "mes_example": example}))
    assert write(persona=tmp_path / "odo.json")[0] == 0
    system, *turns = conversations(tmp_path / "out/conversations.jsonl")[0]
    assert PERSONA in system["content"] and [each["content"] for each in turns] == ["Morning.", "Wipe your boots."]
