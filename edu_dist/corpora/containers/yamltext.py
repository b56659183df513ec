"""A character in YAML, as text-generation-webui keeps it."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from edu_dist.common import yamlfile
from edu_dist.common.errors import first_line
from edu_dist.corpora.containers.source import Source

_PEEK_CHARS = 1 << 16


def recognises(source: Source) -> bool:
    """By its name, or by its keys where the name says nothing, as for a file that was uploaded."""
    suffix = source.path.suffix.lower()
    if suffix:
        return suffix in (".yaml", ".yml")
    with source.opened() as stream:
        keys = set(re.findall(r"^\ufeff?(\w+):", stream.read(_PEEK_CHARS), re.MULTILINE))
    return keys >= {"name", "context"} or "char_persona" in keys


def rows(source: Source) -> Iterator[Any]:
    """Every value stays text: a character may be called No, or 47."""
    with source.opened() as stream:
        source.line = 1
        text = source.checked(stream.read(yamlfile.MAX_BYTES + 1))
    if len(text) > yamlfile.MAX_BYTES:
        raise source.error("the file is larger than 1 MiB, the limit for YAML.")
    try:
        # Aliases are refused, since a few lines of them can stand for gigabytes.
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.BaseLoader)):
            raise source.error("YAML's aliases (*name) are not read. Put a text that begins with * in quotes.")
        row = yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        source.line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise source.error(f"not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise source.error(f"not valid YAML: {first_line(error)}.") from None
    if not isinstance(row, dict):
        raise source.error("a character in YAML is made of `key: value` lines, such as name, greeting and context.")
    yield {key: None if value in ("null", "~") else value for key, value in row.items()}
