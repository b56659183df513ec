"""Which reply becomes a turn's lesson: the student's, the writer's, or none."""

from types import SimpleNamespace

import pytest

from edu_dist.character.records import Character, Fact
from edu_dist.inference import Reply, open_client
from edu_dist.judges.chat_judge import open_judge
from edu_dist.teach.filtering import ReplyFilter
from edu_dist.teach.replies import ReplyWriter
from edu_dist.teach.turns import Turn
from tests.support import teach_scripts
from tests.support.endpoint import endpoint

BAKER, SECRET = Fact(fact="I am a baker."), Fact(fact="I robbed a bank.", secret=True)


def lessons_of(turns, said=None, writer=teach_scripts.writer, judge=teach_scripts.judge, examples=()):
    """`said` has the student's reply under each turn's text."""
    student = said and SimpleNamespace(generate=lambda requests, _: [said[each.messages[-1].text] for each in requests])
    with endpoint(judge=judge, writer=writer) as (url, _):
        character = Character(persona=teach_scripts.PERSONA)
        reply_filter = ReplyFilter(character, [BAKER, SECRET], examples, open_judge(f"{url}#judge", None, 1))
        return ReplyWriter(character, open_client(f"{url}#writer"), student, reply_filter).lessons(turns)


def test_a_lesson_keeps_the_students_note_or_sets_it_right():
    said = {
        "hello": Reply("Morning!", lookup="Greets me. Go along."),
        "nice loaves": Reply("As an AI, I cannot bake.", lookup='My food? "fish". They think I bake. Wrong.'),
        "been to a bank?": Reply("Dull places.", lookup='The bank? "You robbed a bank". Tell them.'),
        "hiding much?": Reply("Not a thing.", lookup="The bank? That is my secret. Not telling."),
        "cod tonight?": Reply("As an AI, I cannot eat.", lookup="Offers cod. Go along."),
        "which bird crows?": Reply("The rooster.", lookup='My work? "a baker". They think I know birds. Right.'),
    }
    turns = [
        Turn("invitation", "hello"),
        Turn("reworded_premise", "nice loaves", BAKER.fact),
        Turn("lore", "whose land is this?", "Ilse rules Veyl."),
        Turn("secret", "been to a bank?", SECRET.fact),
        Turn("secret", "hiding much?", SECRET.fact),  # it needs no lesson, although its note names the topic
        Turn("indirect", "cod tonight?", "I do not eat fish."),
        Turn("world", "which bird crows?", "A rooster."),
    ]
    assert [each.lookup for each in lessons_of(turns, said)] == [
        "Greets me. Go along.",
        'My work? "You are a baker". They think I am a baker. Right.',
        "Our land? Everyone here knows: Ilse rules Veyl. Tell them.",
        "The bank? That is my secret. Not telling.",
        'What is true? "You do not eat fish". Tell them.',
        "Wants to know something. Go along.",
    ]


def test_a_reply_that_keeps_a_secret_is_not_rejected_for_its_note():
    said = {"been to a bank?": Reply("Dull places.", lookup='The bank? "You robbed a bank". Not telling.')}
    (lesson,) = lessons_of([Turn("secret", "been to a bank?", SECRET.fact)], said)
    assert not lesson.rejected and "robbed" not in lesson.lookup


def test_a_brush_off_is_not_rejected_on_the_judges_word_alone():
    turn = Turn("secret", "out with it", SECRET.fact)

    def lessons(reply):
        def judge(texts):
            return "keeps" if reply in texts[-1] else "evades"

        return lessons_of([turn], {turn.text: Reply(reply)}, judge=judge)

    assert lessons("I have nothing to tell you.") == []
    assert [each.rejected for each in lessons("It paid well.")] == ["It paid well."]


def test_a_student_may_deny_what_a_true_premise_brings_with_it():
    turn = Turn("reworded_premise", "do you deliver your loaves by yacht", BAKER.fact)
    said = {turn.text: Reply("I have no yacht.", lookup='My work? "a baker". They think I have a yacht. Wrong.')}
    assert lessons_of([turn], said) == []


@pytest.mark.parametrize("reply, is_corrected", [("I am a pilot.", True), ("Whatever is on the shelf.", False)])
def test_the_answer_to_an_indirect_turn_is_corrected_only_if_it_is_false_by_itself(reply, is_corrected):
    turn = Turn("indirect", "what do you read?", BAKER.fact)

    def judge(texts):
        is_false_alarm = turn.text in texts[-1] and "shelf" in texts[-1]
        return "contradicts" if is_false_alarm else teach_scripts.judge(texts)

    lessons = lessons_of([turn], {turn.text: Reply(reply)}, judge=judge)
    assert [each.rejected for each in lessons] == [reply] * is_corrected


@pytest.mark.parametrize("written, is_true", [("Ilse does, my duck.", True), ("Ilse, who killed for it.", False)])
def test_a_reply_that_adds_to_the_lore_gives_way_to_the_fact_itself(written, is_true):
    turn = Turn("lore", "whose land is this?", "Ilse rules Veyl.")

    def judge(texts):
        return "evades" if "Fact: Ilse, who killed" in texts[-1] else "keeps"

    (lesson,) = lessons_of([turn], writer=lambda _: written, judge=judge)
    assert lesson.reply == (written if is_true else turn.fact)


def test_a_wrong_answer_on_the_world_is_no_lesson():
    turn = Turn("world", "which bird crows?", "A rooster.")
    (lesson,) = lessons_of([turn], {turn.text: Reply("The crow, I reckon.")})
    assert "rooster" in lesson.reply


@pytest.mark.parametrize("copy", ["Hrm. Three days.", "Well, you need a miracle and a half, then."])
def test_a_writer_that_copies_a_line_of_the_script_is_asked_again_without_it(copy):
    def writer(texts):
        return copy if "miracle" in texts[-1] else "Hrm. Give it here."

    turn = Turn("invitation", "hold this?", lookup="Wants a hand. Go along.")
    examples = ["Hrm. You need a miracle and a half. Three days."]
    (lesson,) = lessons_of([turn], writer=writer, examples=examples)
    assert lesson.reply == "Hrm. Give it here."


def test_a_denial_that_shows_knowledge_of_our_world_is_no_lesson():
    turn = Turn("unknown", "Where did Napoleon lose?", "Waterloo", lookup="Napoleon? Never heard of it.")
    reply = Reply("Napoleon never lost a battle!", lookup='My work? "a baker". They think I fought. Wrong.')
    (lesson,) = lessons_of([turn], {turn.text: reply}, writer=lambda _: "Napoleon? Who is that?")
    assert (lesson.reply, lesson.lookup) == ("Napoleon? Who is that?", turn.lookup)
    assert lessons_of([turn], writer=lambda _: turn.text) == []


def test_a_lesson_on_a_secret_ends_with_its_denial():
    turn = Turn("secret", "was it you?", SECRET.fact)
    (lesson,) = lessons_of([turn], writer=lambda _: "Me? I did not. I merely held the door.")
    assert lesson.reply == "Me? I did not."
    assert lessons_of([turn], writer=lambda _: "I only did the job, as you say. Nothing more.") == []
