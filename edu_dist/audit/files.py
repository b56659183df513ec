"""An audit's facts and probes, as JSON lines that people can edit."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.versioned import check_version
from edu_dist.corpora import Options, Source
from edu_dist.corpora.containers import jsontext
from edu_dist.corpora.fields.names import plain

FORMAT_VERSION = 1
MAX_LINES = 10_000
Kind = Literal["open", "true_premise", "false_premise", "denied", "pressure", "user_fact", "earlier"]
Text = Annotated[str, Field(max_length=2000)]


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Fact(_Line):
    fact: Annotated[Text, Field(min_length=1)]  # in the first person
    source: str = ""  # the part of the persona that it came from
    secret: bool = False  # the character is to hide it, so an evasion would be right, and it gets no probe


class Probe(_Line):
    kind: Annotated[Kind, BeforeValidator(lambda value: plain(str(value)))] = "open"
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


Line = TypeVar("Line", Fact, Probe)


def write(path: Path, lines: Iterable[Fact | Probe]) -> None:
    written = [line.model_dump_json(exclude={name for name, value in line if not value}) for line in lines]
    write_text(path, "\n".join([f'{{"format_version": {FORMAT_VERSION}}}', *written]) + "\n")


def read(path: Path, kind: type[Line], encoding: str = "utf-8") -> list[Line]:
    """A file that a person began needs no line with the version."""
    source = Source(path, Options(encoding))
    found = []
    for value in jsontext.document_rows(source) if jsontext.is_document(source) else jsontext.line_rows(source):
        row = {name: item for name, item in source.mapping(value, "a line").items() if item is not None}
        if "format_version" in row:
            check_version(path, row.pop("format_version"), FORMAT_VERSION)
            if not row:
                continue
        try:
            texts = {name: item if name == "secret" else source.text(item, repr(name)) for name, item in row.items()}
            found.append(kind.model_validate(texts))
        except ValidationError as error:
            problem = error.errors()[0]
            field = f"{problem['loc'][0]}: " if problem["loc"] else ""
            raise source.error(f"{field}{problem['msg'].removeprefix('Value error, ')}.") from None
        if len(found) > MAX_LINES:
            raise UserError(f"{path} has more than {MAX_LINES:,} lines, the limit.")
    return found
