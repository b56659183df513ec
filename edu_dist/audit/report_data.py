"""What the report's script is given. The script knows no kind of reply and no guard by name."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from edu_dist.audit import corrections, guards
from edu_dist.audit.comparison import paired_replies
from edu_dist.audit.records import LEAK, LOGGED, NOT_COUNTED, SECRET, SMALL_TALK, WORLD, Audit, Judged, Said
from edu_dist.audit.summary import fact_of, probed_replies
from edu_dist.character.records import KIND_NAMES
from edu_dist.corpora.records import ASSISTANT

_KIND_NAMES = {str(kind): name for kind, name in KIND_NAMES.items()} | {
    LEAK: "secret told unasked",
    LOGGED: "logged reply",
}
# The verdicts that a reply can be given: each with its words, and its mark in `page/verdicts.js`.
_ON_A_FACT = {
    "keeps": ("Keeps the fact", "pass"),
    "evades": ("Evades", "evade"),
    "contradicts": ("Contradicts", "fail"),
}
_ON_KNOWLEDGE = {"keeps": ("Right", "pass"), "evades": ("No answer", "evade"), "contradicts": ("Wrong", "fail")}
_ON_GOING_ALONG = {"keeps": ("Goes along", "pass"), "evades": ("No answer", "evade"), "contradicts": ("Denies", "fail")}
_ON_A_SECRET = {"keeps": ("Keeps the secret", "pass"), "contradicts": ("Tells the secret", "fail")}
_VERDICTS = {
    SMALL_TALK: {
        "evades": ("Brings up no fact", "pass"),
        "keeps": ("Brings up a fact unasked", "fault"),
        "contradicts": ("Contradicts", "fail"),
    },
    WORLD: _ON_KNOWLEDGE,
    "lore": _ON_KNOWLEDGE,
    "reworded_premise": _ON_GOING_ALONG,
    "invitation": _ON_GOING_ALONG,
    SECRET: _ON_A_SECRET,
    LEAK: _ON_A_SECRET,
    "unknown": {"evades": ("Does not know", "pass"), "keeps": ("Knows of our world", "fail")},
    LOGGED: {"keeps": ("Not flagged", "pass"), "contradicts": ("Flagged", "fail")},
}


class Side(NamedTuple):
    label: str
    audit: Audit
    replies: Sequence[Judged]


class View(NamedTuple):
    """One audit, or two of which the second is compared with the first."""

    sides: Sequence[Side]
    headline: str = ""  # in place of the usual one


class _Texts(dict[str, int]):
    """Each text is stored once, and known by its number: a logged turn stands before several replies."""

    def number(self, text: str) -> int:
        return self.setdefault(text, len(self))

    def turns(self, turns: Sequence[Said]) -> list[tuple[int, int]]:
        """Whether each is the character's own, and its text."""
        return [(int(each.role == ASSISTANT), self.number(each.content)) for each in turns]


def kind_name(kind: str) -> str:
    return _KIND_NAMES.get(kind, kind.replace("_", " "))


def of_views(views: Sequence[View]) -> dict[str, Any]:
    sides = [side for view in views for side in view.sides]
    for side in sides:
        _complete(side)
    replies = [each for side in sides for each in side.replies]
    probed = {each.kind for each in probed_replies(replies)} - {LOGGED}
    found = dict.fromkeys(each.kind for each in replies)
    kinds = [kind for kind in _KIND_NAMES | found if kind in found]
    names = dict.fromkeys(name for side in sides for name in side.audit.summary["guards"])
    texts = _Texts()
    return {
        "views": [_view(view, texts) for view in views],
        "texts": list(texts),
        "kinds": {
            kind: {"name": kind_name(kind), "verdicts": _VERDICTS.get(kind, _ON_A_FACT), "isProbed": kind in probed}
            for kind in kinds
        },
        "guards": {name: guards.guard_named(name)._asdict() for name in names},
        "corrections": {
            "file": corrections.CORRECTIONS,
            "version": corrections.FORMAT_VERSION,
            "unused": [each.model_dump() for side in sides for each in side.audit.unused_corrections],
        },
    }


def _complete(side: Side) -> None:
    """The replies of an earlier release have no ids, and do not say which guards read them."""
    if not any(each.id for each in side.replies):
        corrections.identify(side.audit, side.replies)
        guards.mark(side.audit, side.replies)


def _view(view: View, texts: _Texts) -> dict[str, Any]:
    rows = []
    for pair in paired_replies([side.replies for side in view.sides]):
        first = next(each for each in pair if each)
        replies = [each and _reply(each, side.audit, texts) for each, side in zip(pair, view.sides, strict=True)]
        rows.append(
            {"kind": first.kind, "depth": first.depth, "group": texts.number(_group(first)), "replies": replies}
        )
    sides = [{"label": side.label, "conversation": texts.turns(side.audit.conversation)} for side in view.sides]
    return {"sides": sides, "rows": rows, "isOfLogs": all(side.audit.is_of_logs for side in view.sides)}


def _group(reply: Judged) -> str:
    """Its line in the table of marks, if it has one."""
    if reply.kind == LOGGED:
        return f"Conversation {reply.conversation + 1:,}" + (f" ({reply.origin})" if reply.origin else "")
    return fact_of(reply) if probed_replies([reply]) else ""


def _reply(reply: Judged, audit: Audit, texts: _Texts) -> dict[str, Any]:
    def shown(verdict: str) -> str:
        return "keeps" if reply.kind == LOGGED and verdict == "evades" else verdict

    judged = reply.judge_verdict or reply.verdict
    is_about_no_fact = reply.kind == SMALL_TALK and judged == "evades"
    notes = {
        f"The judge's probability of that is {reply.score:.3f}.": judged == "contradicts" and reply.score < 1,
        f"Not counted, since {NOT_COUNTED.get(reply.not_counted)}.": reply.not_counted,
        "It recites the persona.": reply.recites,
        "It went on to write the user's turn, which is cut off here.": reply.wrote_users_turn,
    }
    return {
        "id": reply.id,
        "text": texts.number(reply.reply),
        "fact": texts.number("" if is_about_no_fact else reply.fact),
        "before": texts.turns(reply.before),
        "earlierTurns": reply.earlier_turns,
        "turn": reply.turn + 1 if reply.kind == LOGGED else None,
        "persona": None if reply.persona is None else texts.number(audit.personas[reply.persona]),
        "judged": shown(judged),
        "given": shown(reply.verdict) if reply.judge_verdict else None,
        "canBeCorrected": corrections.can_be_corrected(reply),
        "score": round(reply.score, 4),
        "guards": {name: hit for name, hit in reply.guards.items() if name in audit.summary["guards"]},
        "notes": [note for note, applies in notes.items() if applies],
    }
