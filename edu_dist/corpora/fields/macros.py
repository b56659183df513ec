"""The macros of character cards, such as `{{random:a,b}}` and `{{// a comment}}`.

A random choice depends on the macro's text alone, so a card gives the same persona whenever it is read.
"""

import random
import re

_BRACES = re.compile(r"(\{\{(?!\{)|\}\})")
_CALL = re.compile(r"(//|[a-z_]+)\s*(:{0,2})(.*)", re.IGNORECASE | re.DOTALL)
_DICE = re.compile(r"(?:(\d{0,2})d)?(\d{1,9})([+-]\d{1,9})?", re.IGNORECASE)
_COMMA = re.compile(r"(?<!\\),")
_OLD_PLACEHOLDERS = re.compile(r"<(user)>|<bot>|<char>", re.IGNORECASE)
_SILENT = ("comment", "hidden_key")
# `{{original}}` is the program's own system prompt, and this one has none.
_CONSTANTS = {"original": "", "noop": "", "trim": "", "newline": "\n"}
_DEEPEST = 20


def with_modern_placeholders(text: str) -> str:
    """`<USER>` and `<BOT>` are what the first cards had."""
    return _OLD_PLACEHOLDERS.sub(lambda found: "{{user}}" if found[1] else "{{char}}", text)


def expanded(text: str) -> str:
    """Inner macros first. `{{char}}`, `{{user}}` and unknown ones stay as they are."""
    levels: list[list[str]] = [[]]  # the text so far, and that of each macro which is still open
    for piece in _BRACES.split(text):
        if piece == "{{" and len(levels) < _DEEPEST:
            levels.append([])
        elif piece == "}}" and len(levels) > 1:
            body = "".join(levels.pop())
            value = _value(body)
            levels[-1].append("{{" + body + "}}" if value is None else value)
        else:
            levels[-1].append(piece)
    return "{{".join(map("".join, levels))


def _value(body: str) -> str | None:
    if not (call := _CALL.fullmatch(body.strip())):
        return None
    name, colons, argument = call[1].lower(), call[2], call[3]
    if name == "//" or (colons and name in _SILENT):
        return ""
    if not colons and not argument:
        return "{{" + name + "}}" if name in ("char", "user") else _CONSTANTS.get(name)
    if name == "roll":
        return _rolled(argument.replace(" ", ""))
    if colons and name in ("random", "pick"):
        choices = argument.split("::") if "::" in argument else _COMMA.split(argument)
        return choices[int(random.Random(argument).random() * len(choices))].strip().replace("\\,", ",")
    return argument[::-1] if colons and name == "reverse" else None


def _rolled(dice: str) -> str | None:
    """`6`, `d6` or `2d6+1`."""
    if not (found := _DICE.fullmatch(dice)):
        return None
    generator = random.Random(dice)
    throws = [1 + int(generator.random() * int(found[2])) for _ in range(int(found[1] or 1))]
    return str(sum(throws) + int(found[3] or 0))
