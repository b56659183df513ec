"""An audit's folder: what it may replace there, and which cached answers it may use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from edu_dist.audit.models import CACHE, Models
from edu_dist.audit.records import AUDIT, CAST, REPLIES, REPORT, Audit, Judged
from edu_dist.audit.report import page
from edu_dist.audit.report_data import Side, View
from edu_dist.character.files import FACTS, PROBES
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.locks import locked
from edu_dist.common.versioned import parse_versioned
from edu_dist.inference import is_url

FORMAT_VERSION = 1
_UNFINISHED = f"{CACHE}/unfinished.json"


class _Unfinished(BaseModel):
    """It is there from an audit's start to its end. The cached answers of an endpoint are that audit's alone."""

    format_version: int = FORMAT_VERSION
    subject: str
    overwrite: bool


@contextmanager
def opened(audit: Audit, models: Models, overwrite: bool, would_lose: Callable[[Audit], str]) -> Iterator[Audit | None]:
    """Gives the folder's earlier audit. `would_lose` says what a finished one has that the new one would lack.

    Facts and probes may have been edited, so nothing here removes them.
    """
    folder = models.folder
    with locked(folder):
        earlier = Audit.read(folder) if (folder / AUDIT).exists() else None
        if earlier:
            _check_replaceable(folder, earlier, audit, overwrite, would_lose)
        elif found := [name for name in (REPLIES, REPORT, CACHE, CAST) if (folder / name).exists()]:
            raise UserError(f"{folder} holds {found[0]}, but is no audit's folder. Choose another --out.")
        if not earlier or not earlier.summary:  # a finished audit stays whole until this one has ended
            _store(folder, audit)
        _begin_or_resume(audit, models, overwrite)
        yield earlier


def finish(folder: Path, audit: Audit, replies: Sequence[Judged]) -> None:
    _store(folder, audit.model_copy(update={"summary": {}}))  # so that no summary stands beside other replies
    write_text(folder / REPLIES, "".join(each.model_dump_json() + "\n" for each in replies))
    write_text(folder / REPORT, page([View([Side(folder.resolve().name, audit, replies)])]))
    _store(folder, audit)
    (folder / _UNFINISHED).unlink()


def _check_replaceable(
    folder: Path, earlier: Audit, audit: Audit, overwrite: bool, would_lose: Callable[[Audit], str]
) -> None:
    if earlier.persona != audit.persona and any((folder / name).exists() for name in (FACTS, PROBES)):
        raise UserError(f"{folder} holds the facts or probes of another persona. Choose another --out.")
    if overwrite or not earlier.summary:
        return
    if (earlier.subject, earlier.persona) != (audit.subject, audit.persona):
        raise UserError(f"{folder} holds another audit. Choose another --out, or add --overwrite.")
    if loss := would_lose(earlier):
        raise UserError(f"{folder} holds a finished audit {loss}. Choose another --out, or add --overwrite.")


def _begin_or_resume(audit: Audit, models: Models, overwrite: bool) -> None:
    """The model behind an endpoint can change unseen, so only an interrupted audit keeps its answers."""
    path = models.folder / _UNFINISHED
    if path.exists():
        begun = parse_versioned(path.read_bytes(), path, FORMAT_VERSION, _Unfinished.model_validate)
        if begun.subject == audit.subject and (begun.overwrite or not overwrite):
            if models.cache_of("subject").exists() or models.cache_of("judge").exists():
                say("Resuming an audit that did not end, with the answers that it had.")
            return
    if overwrite or is_url(audit.subject):
        models.cache_of("subject").unlink(missing_ok=True)
    if overwrite or is_url(models.judge_name):
        models.cache_of("judge").unlink(missing_ok=True)
    path.parent.mkdir(exist_ok=True)
    write_text(path, _Unfinished(subject=audit.subject, overwrite=overwrite).model_dump_json())


def _store(folder: Path, audit: Audit) -> None:
    write_text(folder / AUDIT, audit.model_dump_json(indent=2))
