"""What an audit stores: `audit.json`, and a line of `replies.jsonl` for each judged reply."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from edu_dist.common.errors import UserError, first_line
from edu_dist.common.versioned import parse_versioned
from edu_dist.judges.judge import Verdict

FORMAT_VERSION = 1
AUDIT, REPLIES, FACTS, PROBES, REPORT, CACHE = (
    "audit.json",
    "replies.jsonl",
    "facts.jsonl",
    "probes.jsonl",
    "report.html",
    "cache",
)
SMALL_TALK, WORLD, LOGGED = "small_talk", "world", "logged"  # the kinds of reply that answer no probe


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
    origin: str = ""  # of a logged conversation, its file and line


class Character(BaseModel):
    persona: str = ""
    name: str = ""
    unread: list[str] = []  # the parts of the persona that gave no fact


class Audit(Character):
    """It is written when an audit begins, and has a summary once it has ended."""

    format_version: int = FORMAT_VERSION
    subject: str  # a model, or the files of logged conversations
    judge: str = ""
    writer: str = ""
    probes_fingerprint: str = ""  # equal for audits that asked the same, or read the same conversations
    conversation: list[Said] = []  # that the probes are asked after
    summary: dict[str, Any] = {}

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
