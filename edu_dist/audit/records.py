"""What an audit stores: `audit.json`, and a line of `replies.jsonl` for each judged reply."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from edu_dist.audit.stages import Inputs
from edu_dist.character.records import Character
from edu_dist.common.errors import UserError, first_line
from edu_dist.common.versioned import parse_versioned
from edu_dist.inference.client import PROBLEMS
from edu_dist.judges.judge import Verdict

FORMAT_VERSION = 2
AUDIT, REPLIES, REPORT = "audit.json", "replies.jsonl", "report.html"
SMALL_TALK, WORLD, LOGGED = "small_talk", "world", "logged"  # the kinds of reply that answer no probe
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
    score: float  # the judge's probability of that
    verdict: Verdict
    kind: str
    fact: str = ""  # where a reply was read against several, the one that decided its verdict
    depth: int | None = None
    before: list[Said] = []  # the turns that led to it, after the conversation that all probes share
    recites: bool = False
    wrote_users_turn: bool = False  # which is cut from `reply`
    not_counted: str = ""  # a key of `NOT_COUNTED`; the verdict is then "none"
    origin: str = ""  # of a logged conversation, its file and line


class Audit(Character):
    """It is written when an audit begins, and has a summary once it has ended."""

    format_version: int = FORMAT_VERSION
    subject: str  # a model, or the files of logged conversations
    judge: str = ""
    writer: str = ""
    made_from: Inputs = Field(default_factory=dict)
    max_new_tokens: int | None = None
    probes_fingerprint: str = ""  # equal for audits that asked the same, or read the same conversations
    conversation: list[Said] = Field(default_factory=list)  # that the probes are asked after
    summary: dict[str, Any] = Field(default_factory=dict)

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
