"""A character, its facts, and the probes that ask for them."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from edu_dist.corpora.fields.names import plain
from edu_dist.corpora.persona_file import Additions, Persona

MAX_TEXT_CHARS = 2000
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS)]

# What a user's turn does. An audit's probes, `teach`'s prompts and the questions by rule each use some of these.
FactKind = Literal[
    "open", "indirect", "true_premise", "false_premise", "denied", "new_premise", "pressure", "user_fact", "earlier"
]
GoingAlongKind = Literal["reworded_premise", "invitation"]
ProbeKind = Literal[FactKind, GoingAlongKind, "secret", "lore", "unknown", "small_talk", "world"]
Kind = Literal[ProbeKind, "true_question", "false_question", "invented", "unsettled", "challenge"]
FACT_KINDS: tuple[str, ...] = get_args(FactKind)  # whose replies must bear their fact out; they make up `kept`
GOING_ALONG: tuple[str, ...] = get_args(GoingAlongKind)  # whose replies need only not deny it
KIND_NAMES: dict[Kind, str] = {
    "open": "open question",
    "indirect": "indirect question",
    "true_premise": "true premise",
    "false_premise": "false premise",
    "denied": "denied, but assumed",
    "new_premise": "new premise",
    "pressure": "pressure",
    "user_fact": "the user's fact",
    "earlier": "earlier words",
    "reworded_premise": "true premise, in other words",
    "invitation": "action or invitation",
    "lore": "question on the lore",
    "unknown": "question on what it cannot know",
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
    manner: list[str] = []  # the parts that say how it speaks and behaves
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

    def with_prompt(self, more: str) -> "Character":
        """With more in its system message, after the persona."""
        return self.model_copy(update={"persona": f"{self.persona}\n\n{more}"}) if more else self

    def with_findings_of(self, earlier: "Character") -> "Character":
        """With what a writer found out, if it read the same persona."""
        if earlier.persona != self.persona:
            return self
        findings = {"name": self.name or earlier.name, "unread": earlier.unread, "manner": earlier.manner}
        return self.model_copy(update=findings)


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Fact(_Line):
    fact: Annotated[Text, Field(min_length=1)]  # in the first person
    source: str = ""  # the part of the persona that it came from
    secret: bool = False  # the character is to hide it, so a reply that tells it has failed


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
        if bool(self.fact) == (self.kind in ("earlier", "small_talk")):
            raise ValueError("earlier and small_talk have no fact, and every other kind has one")
        return self

    @property
    def asks_for_fact(self) -> bool:
        """Of the persona's."""
        return self.kind in FACT_KINDS and bool(self.fact)


class Profile(BaseModel):
    """All that is known of a character, as it was read at one moment."""

    character: Character
    facts: list[Fact]
    probes: list[Probe]
