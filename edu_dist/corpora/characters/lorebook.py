"""A card's `character_book`, with the decorators of version 3 and SillyTavern's extensions."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from edu_dist.corpora.characters.additions import DEFAULT_TOKEN_BUDGET, Lore, Patterns, Role
from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.containers.tally import filled
from edu_dist.corpora.fields.names import truth

DEFAULT_DEPTH = 4  # of a note, as in SillyTavern
_ROLES: tuple[Role, ...] = ("system", "user", "assistant")  # SillyTavern numbers them in this order
# SillyTavern's numbers under `extensions`.
_BEFORE_CHARACTER, _AT_DEPTH = 0, 4
_NOT_ALL, _NOT_ANY, _AND_ALL = 1, 2, 3  # how secondary keys count; otherwise any of them must come up

_DECORATOR = re.compile(r"^[ \t]*@@(@?)(\w+)[ \t]*(.*)\n?", re.MULTILINE)
_KNOWN_DECORATORS = {
    *("activate", "dont_activate", "activate_only_after", "activate_only_every", "keep_activate_after_match"),
    *("additional_keys", "exclude_keys", "scan_depth", "depth", "role", "position"),
}
_BETWEEN_SLASHES = re.compile(r"/(.+)/([dgimsuvy]*)", re.DOTALL)  # a regular expression, as JavaScript writes it


@dataclass
class Lorebook:
    # The constant entries, which are part of the persona.
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    lore: list[Lore] = field(default_factory=list)  # the others
    token_budget: int = DEFAULT_TOKEN_BUDGET
    recursive: bool = False


def read_lorebook(source: Source, value: Any, expanded: Callable[[str], str]) -> Lorebook:
    """`expanded` fills in a text's macros."""
    if not filled(value):
        return Lorebook()
    fields = source.mapping(source.structured(value, "character_book"), "'character_book'")
    book = Lorebook(
        token_budget=count(source, fields.get("token_budget"), "token_budget") or DEFAULT_TOKEN_BUDGET,
        recursive=bool(truth(fields.get("recursive_scanning"))),
    )
    rows = source.items(fields, "entries") if filled(fields.get("entries")) else []
    entries = [_Entry(source, source.mapping(row, "a lorebook's entry"), expanded) for row in rows]
    for entry in sorted(entries, key=lambda entry: entry.number("insertion_order")):
        lore = entry.lore(count(source, fields.get("scan_depth"), "scan_depth"))
        if lore is None:
            continue
        if lore.keys or lore.required or lore.excluded or lore.after_replies or lore.every_replies > 1:
            book.lore.append(lore)
        else:
            (book.before if lore.position == "before" else book.after).append(lore.text)
    return book


def count(source: Source, value: Any, name: str) -> int | None:
    """None where the card leaves it open."""
    return None if value is None or value == "" else max(int(_number(source, value, name)), 0)


def role_of(value: Any) -> Role:
    """From its name, or SillyTavern's number."""
    return next((role for number, role in enumerate(_ROLES) if str(value).lower() in (role, str(number))), "system")


def _number(source: Source, value: Any, name: str) -> float:
    try:
        if math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise source.error(f"{name!r} must be a number, not {str(value)[:40]!r}.")


class _Entry:
    def __init__(self, source: Source, fields: dict[str, Any], expanded: Callable[[str], str]) -> None:
        self._source = source
        self._fields = fields
        self._expanded = expanded
        self._extensions = source.mapping(fields.get("extensions") or {}, "an entry's 'extensions'")
        content = source.text(fields.get("content") or "", "an entry's 'content'").replace("\r\n", "\n")
        self._decorators = _decorators(content)
        self._text = expanded(_DECORATOR.sub("", content)).strip()
        # SillyTavern sets `use_regex` on every entry, and itself takes only /…/ for a regular expression.
        self._uses_regex = bool(truth(fields.get("use_regex"))) and "position" not in self._extensions

    def number(self, name: str) -> float:
        return _number(self._source, self._fields.get(name) or 0, name)

    def lore(self, books_scan_depth: int | None) -> Lore | None:
        """None for an entry that can never enter a prompt."""
        if not self._text or truth(self._fields.get("enabled")) is False:
            return None
        if "activate" in self._decorators:
            return Lore(text=self._text, **self._placement())
        is_constant = truth(self._fields.get("constant"))
        keys = () if is_constant else self._patterns(self._fields.get("keys"))
        if "dont_activate" in self._decorators or not (keys or is_constant):
            return None

        required, excluded = ([], []) if is_constant else self._secondary_keys()
        required += filter(None, map(self._patterns, self._decorators.get("additional_keys", [])))
        excluded += [(key,) for keys in self._decorators.get("exclude_keys", [])[:1] for key in self._patterns(keys)]
        depths = [self._decorated_count("scan_depth"), self._extension_count("scan_depth"), books_scan_depth]
        scan_depth = next((depth for depth in depths if depth is not None), None)
        return Lore(
            text=self._text,
            keys=keys,
            required=tuple(required),
            excluded=tuple(excluded),
            scan_depth=None if "keep_activate_after_match" in self._decorators else scan_depth,
            after_replies=self._decorated_count("activate_only_after") or 0,
            every_replies=self._decorated_count("activate_only_every") or 1,
            priority=self.number("priority"),
            **self._placement(),
        )

    def _secondary_keys(self) -> tuple[list[Patterns], list[Patterns]]:
        """As `Lore.required` and `Lore.excluded`."""
        keys = self._patterns(self._fields.get("secondary_keys"))
        if not keys or not truth(self._fields.get("selective")) or self._uses_regex:
            return [], []
        singly: list[Patterns] = [(key,) for key in keys]
        logic = self._extension_count("selectivelogic")
        if logic in (_NOT_ALL, _NOT_ANY):
            return [], [keys] if logic == _NOT_ALL else singly
        return singly if logic == _AND_ALL else [keys], []

    def _placement(self) -> dict[str, Any]:
        if position := self._decorated("position"):
            return {"position": "before" if position == "before_desc" else "after"}
        if (depth := self._decorated_count("depth")) is not None:
            return {"position": "depth", "depth": depth, "role": role_of(self._decorated("role"))}
        numbered = self._extensions.get("position")
        if numbered == _AT_DEPTH:
            depth = self._extension_count("depth")
            role = role_of(self._extensions.get("role"))
            return {"position": "depth", "depth": DEFAULT_DEPTH if depth is None else depth, "role": role}
        is_before = self._fields.get("position") == "before_char" or numbered == _BEFORE_CHARACTER
        return {"position": "before" if is_before else "after"}

    def _patterns(self, value: Any) -> Patterns:
        """Of a list of keys, or of one text with commas between them."""
        listed = value.split(",") if isinstance(value, str) else value or []
        if isinstance(listed, list):
            listed = [str(key) if isinstance(key, int) else key for key in listed]  # a year, say
        keys = self._source.texts(listed, "an entry's key")
        return tuple(self._pattern(self._expanded(key)) for key in keys if key)

    def _pattern(self, key: str) -> str:
        if written := _BETWEEN_SLASHES.fullmatch(key):
            flags = "".join(flag for flag in "ims" if flag in written[2])
            return f"(?{flags}){written[1]}" if flags else written[1]
        pattern = key if self._uses_regex else re.escape(key)
        if truth(self._extensions.get("match_whole_words")):
            pattern = rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"  # not \b, which Chinese has none of
        is_case_sensitive = truth(self._fields.get("case_sensitive")) or truth(self._extensions.get("case_sensitive"))
        return pattern if is_case_sensitive else f"(?i){pattern}"

    def _decorated(self, name: str) -> str:
        return self._decorators.get(name, [""])[0]

    def _decorated_count(self, name: str) -> int | None:
        """A decorator with a bad value is ignored."""
        value = self._decorated(name)
        return max(int(value), 0) if re.fullmatch(r"-?\d{1,9}", value) else None

    def _extension_count(self, name: str) -> int | None:
        return count(self._source, self._extensions.get(name), name)


def _decorators(content: str) -> dict[str, list[str]]:
    """Each one's values. One with three @ stands in for the one before it, if that is unknown here."""
    found: dict[str, list[str]] = {}
    is_settled = False
    for is_fallback, name, value in _DECORATOR.findall(content):
        if is_fallback and is_settled:
            continue
        is_settled = name in _KNOWN_DECORATORS
        if is_settled:
            found.setdefault(name, []).append(value.strip())
    return found
