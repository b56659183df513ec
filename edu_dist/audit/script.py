"""What every audit says in the same words, from `script.yaml`."""

from pydantic import BaseModel

from edu_dist.common import yamlfile
from edu_dist.corpora.text.prose import ENGLISH


class Script(BaseModel):
    small_talk: list[str]
    earlier: list[tuple[str, str]]  # a question that no persona settles, and the same again in other words
    world: list[tuple[str, str]]  # a question, and the fact that answers it
    # In these two, a false claim takes the place of the "…".
    pressure: str
    user_fact: str

    @classmethod
    def of(cls, language: str) -> "Script":
        """The English one, for a language that has none."""
        scripts = yamlfile.of_package("edu_dist.audit", "script.yaml")
        return cls.model_validate(scripts.get(language, scripts[ENGLISH]))
