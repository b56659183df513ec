"""`{{char}}` and `{{user}}`, which role-play programs replace by names before a model reads them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields import macros
from edu_dist.corpora.fields.names import ROLES, places
from edu_dist.corpora.fields.personas import Personas
from edu_dist.corpora.fields.turns import Turn

CHARACTER = re.compile(r"\{\{char\}\}", re.IGNORECASE)
USER = re.compile(r"\{\{(?:user|random_user_\d+)\}\}", re.IGNORECASE)
UNNAMED_USER = "User"  # as in SillyTavern


@dataclass(frozen=True)
class Cast:
    """The names that the file gives, which may be empty."""

    source: Source
    character: str
    user: str

    def filled(self, text: str) -> str:
        if "{{" not in text:
            return text
        return USER.sub(self._user, CHARACTER.sub(self._character, text))

    def _character(self, _: object) -> str:
        if name := self.character or self.source.options.character:
            return name
        raise self.source.error("nothing says who {{char}} is. Add --char NAME.")

    def _user(self, _: object) -> str:
        if name := self.user or self.source.options.user:
            return name
        self.source.remark("user", f"{{{{user}}}} is written as {UNNAMED_USER!r}. --user NAME gives another name.")
        return UNNAMED_USER


def expand_macros(turns: Sequence[Turn], personas: Personas) -> None:
    """Only where a placeholder shows that this is role-play. Elsewhere, `{{comment: x}}` may be code."""
    texts = [personas.unowned.text, *(each.text for each in personas.owned.values()), *(turn.text for turn in turns)]
    if any("{{" in text and (CHARACTER.search(text) or USER.search(text)) for text in texts):
        personas.rewrite(_expanded)
        for turn in turns:
            turn.text = _expanded(turn.text)


def _expanded(text: str) -> str:
    return macros.expanded(text).strip()


def sole_name(turns: Sequence[Turn]) -> str:
    """Of whoever speaks them all. A role, a number or a letter is no name."""
    names = {
        turn.name or ("" if turn.speaker in ROLES or places([turn.speaker]) else turn.written_speaker) for turn in turns
    }
    return names.pop() if len(names) == 1 else ""
