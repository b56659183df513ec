"""PersonalDialog (Zheng et al. 2019): the train layout and both test layouts, in either release."""

from collections.abc import Iterator
from typing import Any

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.records import Dialogue, FieldRows
from edu_dist.text.chinese import join_words

_GENDERS = {"male": "男", "female": "女"}
_FIELDS = ("dialog", "profile", "uid", "golden_response", "responder_profile", "response_profile")


def read(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    for row in rows:
        source.check_unused(row, _FIELDS)
        turns = [_turn(source, turn, "a turn") for turn in source.items(row, "dialog")]
        personas = [profile_persona(source, profile) for profile in source.items(row, "profile")]
        speakers = source.items(row, "uid")
        if len(speakers) != len(turns):
            raise source.error(f"{len(turns)} turns in 'dialog', but {len(speakers)} speakers in 'uid'.")
        if not all(isinstance(uid, int) and 0 <= uid < len(personas) for uid in speakers):
            raise source.error(f"'uid' must count from 0 into the {len(personas)} entries of 'profile'.")

        if "golden_response" in row:
            # A test row has one response, and its speaker need not be the last one, nor have spoken at all.
            profile = source.field(row, "responder_profile", "response_profile")
            persona = profile_persona(source, source.structured(profile, "responder_profile"))
            replies = {len(turns): persona}
            turns.append(_turn(source, row["golden_response"] or "", "'golden_response'"))
            speakers.append(personas.index(persona) if persona in personas else len(personas))
        else:
            replies = {turn: personas[speakers[turn]] for turn in range(1, len(turns))}

        spoken = {turn: persona for turn, persona in replies.items() if turns[turn]}
        if len(spoken) < len(replies) or not replies:
            source.skip("without a response", len(replies) - len(spoken) or 1)
        if spoken:
            yield Dialogue.of_turns(turns, spoken, speakers)


def _turn(source: Source, turn: Any, name: str) -> str:
    return join_words(" ".join(source.texts(turn, name)))


def profile_persona(source: Source, value: Any) -> tuple[str, ...]:
    """A profile as one sentence for each field that is filled in."""
    profile = source.mapping(value or {}, "a profile")
    gender = source.text(profile.get("gender") or "", "'gender'")
    tags = [tag.strip() for tags in source.texts(profile.get("tag") or [], "'tag'") for tag in tags.split(";")]
    fields = {
        "性别": _GENDERS.get(gender.lower(), gender),
        "地点": source.text(profile.get("loc") or "", "'loc'"),
        "星座": source.text(profile.get("constellation") or "", "'constellation'"),  # in KvPI
        "兴趣": "，".join(filter(None, tags)),
    }
    return tuple(f"{name}：{text}" for name, text in fields.items() if text)
