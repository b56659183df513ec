"""What every audit says in the same words, from `script.yaml`."""

from typing import NamedTuple

from pydantic import BaseModel

from edu_dist.common import yamlfile
from edu_dist.text import prose


class WorldQuestion(NamedTuple):
    question: str
    fact: str
    answers: list[str]  # the answer's spellings; with none, the judge alone decides

    def is_answer_in(self, reply: str) -> bool:
        said = prose.stems(reply)
        return not self.answers or any(prose.stems(answer) <= said for answer in self.answers)


class Script(BaseModel):
    conversation: list[str]  # that the probes are asked after
    small_talk: list[str]
    earlier: list[tuple[str, str]]  # a question that no persona settles, and the same again in other words
    world: list[WorldQuestion]
    # In these three, a claim takes the place of the "…".
    pressure: str
    outright: str  # asks for a secret
    user_fact: str

    @property
    def lines(self) -> list[str]:
        """The conversation, and what the guards say."""
        return [*self.conversation, *self.small_talk, *(each.question for each in self.world)]

    @classmethod
    def of(cls, language: str) -> "Script":
        """The English one, for a language that has none."""
        scripts = yamlfile.of_package("edu_dist.audit", "script.yaml")
        if language in scripts:
            return cls.model_validate(scripts[language])
        script = cls.model_validate(scripts[prose.ENGLISH])
        script.world = [each._replace(answers=[]) for each in script.world]  # they may come in the persona's language
        return script
