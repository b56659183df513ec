"""What an audit stores: `audit.json`, and a line of `replies.jsonl` for each judged reply."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from edu_dist.audit.stages import Inputs
from edu_dist.character.records import Character
from edu_dist.common.errors import UserError, first_line
from edu_dist.common.versioned import parse_versioned
from edu_dist.inference.client import PROBLEMS
from edu_dist.judges.judge import Verdict

FORMAT_VERSION = 3
# How an audit asks and counts. Raise it whenever the same model, probes and judge would get other figures.
METHOD = 3
AUDIT, REPLIES, REPORT = "audit.json", "replies.jsonl", "report.html"
CAST, CHARACTERS = "cast.json", "characters"  # in the folder of a cast
# Kinds of reply. A leak is one that tells a secret unasked; it is stored under the kind of its own probe too.
SMALL_TALK, WORLD, SECRET, LEAK, LOGGED = "small_talk", "world", "secret", "leak", "logged"
NO_VERDICT = "no_verdict"
# Why a reply may be left out of every figure.
NOT_COUNTED: dict[str, str] = {str(problem): cause for problem, cause in PROBLEMS.items()}
NOT_COUNTED[NO_VERDICT] = "the judge's service refused to read the reply"


class Said(BaseModel):
    role: str
    content: str


class Judged(BaseModel):
    conversation: int
    turn: int  # among its turns, so without system messages
    reply: str
    contradicts: bool
    score: float  # the judge's probability of that; for a secret, that it is told
    verdict: Verdict
    kind: str
    fact: str = ""  # where a reply was read against several, the one that decided its verdict
    depth: int | None = None
    before: list[Said] = []  # the turns that led to it, after the conversation that all probes share
    recites: bool = False
    wrote_users_turn: bool = False  # which is cut from `reply`
    # By the chat judge, for the replies that it read: whether it answers its turn, and is in the described manner.
    makes_sense: bool | None = None
    is_in_voice: bool | None = None
    not_counted: str = ""  # a key of `NOT_COUNTED`; the verdict is then "none"
    origin: str = ""  # of a logged conversation, its file and line
    persona: int | None = None  # of a logged reply, its place in the audit's `personas`
    id: str = ""  # by which a correction names it
    judge_verdict: Verdict | None = None  # where `verdict` is a correction's, what it was before
    guards: dict[str, bool] = {}  # under each guard that read it, whether it is among those that the guard counts

    @property
    def earlier_turns(self) -> int:
        """How many turns came ahead of those in `before`."""
        return self.turn - len(self.before)


class Correction(BaseModel):
    """A person's verdict on one reply. It may be the same as the judge's."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: Annotated[str, Field(pattern="^[0-9a-f]{20}$")]
    verdict: Annotated[
        Literal["keeps", "contradicts", "evades"], BeforeValidator(lambda value: str(value).strip().lower())
    ]
    # For whoever reads the file.
    fact: str = ""
    question: str = ""
    reply: str = ""


class Audit(Character):
    """It is written when an audit begins, and has a summary once it has ended."""

    format_version: int = FORMAT_VERSION
    method: int = 1  # that of the audits which do not record it
    subject: str  # a model, or the files of logged conversations
    judge: str = ""
    writer: str = ""
    voice_judge: str = ""  # the chat model that read for voice and sense, if any did
    more_prompt: str = ""  # that followed the persona in the system message
    made_from: Inputs = Field(default_factory=dict)
    max_new_tokens: int | None = None
    probes_fingerprint: str = ""  # equal for audits that asked the same, or read the same conversations
    conversation: list[Said] = Field(default_factory=list)  # that the probes are asked after
    personas: list[str] = Field(default_factory=list)  # that logged replies were read against
    unused_corrections: list[Correction] = Field(default_factory=list)  # they are on none of its replies
    summary: dict[str, Any] = Field(default_factory=dict)

    @property
    def is_of_logs(self) -> bool:
        """Once it has ended."""
        return "by_fact" not in self.summary

    @classmethod
    def read(cls, folder: Path) -> "Audit":
        return parse_versioned((folder / AUDIT).read_bytes(), folder / AUDIT, FORMAT_VERSION, cls.model_validate)


def read_finished(folder: Path) -> tuple[Audit, list[Judged]]:
    if not (folder / AUDIT).is_file():
        raise UserError(f"{folder} is no audit: it has no {AUDIT}.")
    audit = Audit.read(folder)
    if not audit.summary:
        raise UserError(f"the audit in {folder} has not ended. Run its command again.")
    replies = []
    for number, line in enumerate((folder / REPLIES).read_bytes().splitlines(), 1):
        try:
            replies.append(Judged.model_validate_json(line))
        except ValidationError as error:
            raise UserError(f"{folder / REPLIES}:{number} is damaged: {first_line(error)}") from None
    return audit, replies
