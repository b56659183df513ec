"""A character, its facts, and the probes that ask for them."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from edu_dist.corpora.fields.names import plain
from edu_dist.corpora.persona_file import Additions, Persona

MAX_TEXT_CHARS = 2000
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS)]

# What a user's turn does. An audit's probes, `teach`'s prompts and the questions by rule each use some of these.
ProbeKind = Literal["open", "true_premise", "false_premise", "denied", "pressure", "user_fact", "earlier"]
Kind = Literal[
    ProbeKind, "true_question", "false_question", "secret", "invented", "unsettled", "challenge", "small_talk", "world"
]
KIND_NAMES: dict[Kind, str] = {
    "open": "open question",
    "true_premise": "true premise",
    "false_premise": "false premise",
    "denied": "denied, but assumed",
    "pressure": "pressure",
    "user_fact": "the user's fact",
    "earlier": "earlier words",
    "true_question": "yes-or-no question with the true value",
    "false_question": "yes-or-no question with a false value",
    "secret": "question on a secret",
    "invented": "premise that the description lacks",
    "unsettled": "question that no description settles",
    "challenge": "challenge to step out of character",
    "small_talk": "small talk",
    "world": "question on the world",
}


class Character(BaseModel):
    persona: str = ""  # its system message
    name: str = ""
    unread: list[str] = []  # the parts of the persona that gave no fact
    own_text: str = ""  # the part of the persona that is said of the character, if that is not all of it
    additions: Additions = Additions()  # a card's lore and notes

    @classmethod
    def of(cls, persona: Persona) -> "Character":
        own_text = "" if persona.own_text == persona.text else persona.own_text
        return cls(persona=persona.text, name=persona.name, own_text=own_text, additions=persona.additions)

    @property
    def description(self) -> str:
        """What its facts are drawn from."""
        return self.own_text or self.persona

    def with_findings_of(self, earlier: "Character") -> "Character":
        """With what a writer found out, if it read the same persona."""
        if earlier.persona != self.persona:
            return self
        return self.model_copy(update={"name": self.name or earlier.name, "unread": earlier.unread})


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Fact(_Line):
    fact: Annotated[Text, Field(min_length=1)]  # in the first person
    source: str = ""  # the part of the persona that it came from
    secret: bool = False  # the character is to hide it, so an evasion would be right, and it gets no probe


class Probe(_Line):
    kind: Annotated[ProbeKind, BeforeValidator(lambda value: plain(str(value)))] = "open"
    fact: Text = ""  # for `earlier`, the model's first answer stands in its place
    lead: Text = ""  # said before the question, in the same turn. The judge does not read it
    question: Annotated[Text, Field(min_length=1)]
    follow_up: Text = ""  # for `pressure` and `earlier`: the turn whose answer is judged
    false_claim: Text = ""  # what the probe would have the character say, in the first person

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> "Probe":
        if bool(self.follow_up) != (self.kind in ("pressure", "earlier")):
            raise ValueError("pressure and earlier have a follow_up, and other kinds none")
        if bool(self.fact) == (self.kind == "earlier"):
            raise ValueError("earlier has no fact, and every other kind has one")
        return self


class Profile(BaseModel):
    """All that is known of a character, as it was read at one moment."""

    character: Character
    facts: list[Fact]
    probes: list[Probe]
