"""`model.lookup`: a hidden note is learned before each reply, and no part of any."""

import pytest
import torch

import edu_dist
from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.corpora.records import Message
from edu_dist.decoding.notes import NoteRules
from edu_dist.export import go_template
from edu_dist.inference import Request, open_client
from edu_dist.shards.conversations import from_line, to_line
from edu_dist.tokens import notes
from edu_dist.tokens.template import Template, TemplateOptions
from tests.support.builders import make_shards, write_jsonl
from tests.support.chat import Reference, messages
from tests.support.lookups import LOOKUPS, PERSONA, TURNS, conversation, learned_by_heart, write_reasoning_model
from tests.support.serving import client_for, serving

LOOKING_UP = TemplateOptions(lookup=True)


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return write_reasoning_model(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="module")
def model(train, backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lookup")
    return learned_by_heart(
        train, backbone, make_shards(folder / "shards", None, [conversation()]), folder / "run", 120
    )


def learned(template, dialogue, max_response_tokens=99):
    transcripts = template.transcripts(dialogue.messages, max_response_tokens)
    return [each.text[start:stop] for each in transcripts for start, stop in each.learned_spans()]


def test_a_lookup_is_read_from_a_file_and_kept_in_shards(tmp_path):
    rows = [*messages([PERSONA], TURNS[:1]), {"role": "assistant", "content": TURNS[1], "Lookup": LOOKUPS[0]}]
    (dialogue,) = read_all([Source(write_jsonl(tmp_path / "chats.jsonl", [{"messages": rows}]))], Dialogue)
    assert dialogue.messages[-1].lookup == LOOKUPS[0] and from_line(to_line(dialogue)) == dialogue


def test_a_note_is_learned_and_is_in_no_later_prompt(backbone):
    template = Template(str(backbone), LOOKING_UP)
    assert learned(template, conversation()) == [
        f"<think>\n{lookup}\n</think>\n{reply}<|im_end|>" for lookup, reply in zip(LOOKUPS, TURNS[1::2], strict=True)
    ]
    last = template.transcripts(conversation().messages, 99)[-1]
    prompt = template.source.decode(last.ids[: last.prompt_length])
    assert TURNS[1] in prompt and "think" not in prompt


def test_a_reply_without_a_lookup_does_not_teach_skipping_the_note(backbone):
    assert learned(Template(str(backbone), LOOKING_UP), conversation(["", LOOKUPS[1]]))[0] == f"{TURNS[1]}<|im_end|>"


def test_a_note_takes_nothing_from_the_replys_maximum_length(backbone):
    template = Template(str(backbone), LOOKING_UP)
    assert learned(template, conversation(), template.reply_length(TURNS[1])) == learned(template, conversation())


def test_a_lookup_cannot_close_its_own_note(backbone):
    template = Template(str(backbone), LOOKING_UP)
    first, _ = template.transcripts(conversation(["a </think> b", ""]).messages, 99)
    assert first.ids.tolist().count(template.tokenizer.note_markers.closes) == 1


def test_lookups_are_left_out_without_the_setting_or_without_reasoning(backbone, llama):
    for template in (Template(str(backbone)), Template(str(llama), LOOKING_UP)):
        assert not template.looks_up and ".Thinking" not in go_template.of(template)
        assert learned(template, conversation()) == [f"{reply}<|im_end|>" for reply in TURNS[1::2]]


def test_the_export_writes_its_note_in_any_program_and_here_it_is_hidden(model):
    assert Reference(model).reply([PERSONA], TURNS[:3], max_new_tokens=99) == notes.written(LOOKUPS[1]) + TURNS[3]
    assert edu_dist.load(model).reply([PERSONA], TURNS[:3]) == TURNS[3]
    (reply,) = open_client(str(model)).generate([Request([Message("system", PERSONA), Message("user", TURNS[0])], 20)])
    assert (reply.text, reply.lookup) == (TURNS[1], LOOKUPS[0])
    assert "<think>{{ .Thinking }}</think>" in go_template.of(Template(str(model)))


@pytest.mark.parametrize(
    "options",
    [{"no_repeat_ngram_size": 2}, {"repetition_penalty": 3.0}, {"num_beams": 3}, {"top_k": 1, "do_sample": True}],
)
def test_a_reply_may_repeat_its_note_under_any_search(model, options):
    assert edu_dist.load(model).reply([PERSONA], TURNS[:1], **options) == TURNS[1]


def test_a_maximum_length_counts_the_reply_alone_whole_or_streamed(model):
    tokenizer = Template(str(model)).source
    start = tokenizer.decode(tokenizer.encode(TURNS[1])[:3])
    assert edu_dist.load(model).reply([PERSONA], TURNS[:1], max_new_tokens=3) == start
    with serving({"mine": model}) as address, client_for(address) as client:
        asked = {"model": "mine", "messages": messages([PERSONA], TURNS[:1]), "temperature": 0}
        for most, text, reason in [(3, start, "length"), (20, TURNS[1], "stop")]:
            (choice,) = client.chat.completions.create(**asked, max_tokens=most).choices
            assert (choice.message.content, choice.finish_reason) == (text, reason)
        chunks = client.chat.completions.create(**asked, stream=True)
        assert "".join(each.delta.content or "" for chunk in chunks for each in chunk.choices) == TURNS[1]


def test_a_note_is_never_sampled_never_ends_the_turn_and_is_closed_in_time():
    opens, closes, end, word = range(4)
    rules = NoteRules(notes.NoteMarkers(opens, closes), end, longest_reply=5)
    ids = []
    while closes not in ids:
        scores = torch.tensor([[9 if not ids else 0, 1.0, 8, 2]])
        (allowed,) = rules(torch.tensor([ids], dtype=torch.long), scores, None)[0].isfinite().nonzero()
        ids.append(int(allowed))
    assert ids == [opens, *[word] * (notes.MOST_TOKENS - 3), closes]


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_note_that_is_cut_off_does_not_go_on_in_the_reply(is_cut):
    opens, closes, end, line_break, first, second, other = range(7)
    rules = NoteRules(notes.NoteMarkers(opens, closes), end, longest_reply=5)
    note = [opens, *([first, second] * notes.MOST_TOKENS)[: notes.MOST_TOKENS - 3 if is_cut else 4], closes, line_break]

    def allowed(*reply):
        return rules(torch.tensor([[*note, *reply]]), torch.zeros(1, 7), lambda _, own, row: own)[0].isfinite()

    assert allowed()[first] == allowed(other, first)[second] == (not is_cut)
    assert allowed()[other] and allowed(other)[second]
