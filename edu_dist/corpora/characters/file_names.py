"""Telling a file's name from a persona's own text, where one argument may be either.

A mistyped name must not become the persona, so whatever could be a name is taken for one.
"""

import os
import re
from difflib import get_close_matches
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.text.chinese import CJK

_LONGEST_NAME = 1024
_MOST_WORDS = 4  # of a name with an unknown extension; "My shop is on the web at kites.example" is a sentence
_PERSONA_FILE = re.compile(r".*\.(?:txt|md|json|jsonl|png|ya?ml|charx|modelfile|docx?|rtf|pdf)", re.IGNORECASE)
_EXTENSION = re.compile(r".*\w[.,][A-Za-z]\w{0,8}")
_PATH = re.compile(r"(?:~|\.{0,2})[/\\]|[A-Za-z]:[/\\]|.*[/\\]$")
# In scripts without spaces, four letters may be a sentence.
_UNSPACED_SENTENCE = re.compile(f"(?:[{CJK}\u3040-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff].*?){{4}}|[。！？：，]")


def names_a_file(given: str) -> bool:
    """Whether the file is there or not."""
    name = given.strip()
    if not name or "\n" in name or "\0" in name or len(name) > _LONGEST_NAME:
        return False
    path = os.path.expanduser(name)
    if os.path.exists(path) or _PERSONA_FILE.fullmatch(name) or _PATH.match(name):
        return True
    is_short = len(name.split()) <= _MOST_WORDS
    has_folder = os.path.isdir(os.path.dirname(path))
    if has_folder or (is_short and (_EXTENSION.fullmatch(name) or "\\" in name)):
        return True
    if name.endswith((".", "!", "?")) and " " in name:
        return False
    if any(Path(each).stem.casefold() == name.casefold() for each in _files_in(Path())):  # its extension was left out
        return True
    return len(name.split()) == 1 and not _UNSPACED_SENTENCE.search(name)


def existing_file(given: str) -> Path:
    path = Path(os.path.expanduser(given if os.path.exists(given) else given.strip()))
    if os.path.isdir(path):
        raise UserError(f"{given} is a folder. Name the persona's file in it.")
    if os.path.exists(path):
        return path
    files = _files_in(path.parent)
    same_stem = [name for name in files if Path(name).stem.casefold() == path.stem.casefold()]
    if close := same_stem or get_close_matches(path.name, files, n=1, cutoff=0.8):
        raise UserError(f"{given}: no such file. Did you mean {path.parent / close[0]}?")
    raise UserError(f"{given}: no such file. A persona is a file, or a sentence that ends with a full stop.")


def _files_in(folder: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in os.scandir(folder) if entry.is_file())
    except (OSError, ValueError):
        return []
