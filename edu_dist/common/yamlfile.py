"""Reading YAML: a user's file, with its lines, and the package's own."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from edu_dist.common.errors import UserError, first_line

MAX_BYTES = 1 << 20


def read_nodes(path: Path, kind: str) -> yaml.MappingNode:
    """`kind` says what the file is, as in "a recipe"."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than 1 MiB, the limit for {kind}.")
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}:{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML in UTF-8: {first_line(error)}.") from None
    if not isinstance(root, yaml.MappingNode):
        raise UserError(f"{path}:1: {kind} is made of `key: value` lines.")
    _check_keys(root, path, set())
    return root


def _check_keys(node: Any, path: Path, visited: set[int]) -> None:
    if isinstance(node, yaml.ScalarNode) or id(node) in visited:
        return
    visited.add(id(node))
    keys = set()
    for child in node.value:
        if isinstance(node, yaml.MappingNode):
            key, child = child
            if not isinstance(key, yaml.ScalarNode):
                raise UserError(f"{path}:{key.start_mark.line + 1}: a key is a plain word.")
            if key.value in keys:
                raise UserError(f"{path}:{key.start_mark.line + 1}: {key.value} is set twice.")
            keys.add(key.value)
        _check_keys(child, path, visited)


def as_texts(root: yaml.MappingNode, path: Path) -> dict[str, Any]:
    """Every value stays text until a schema reads it: YAML takes 1e-5 for a string, and `no` for a boolean."""
    try:
        return dict(yaml.constructor.BaseConstructor().construct_document(root))
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML: {first_line(error)}.") from None


def of_package(package: str, name: str) -> Any:
    return yaml.safe_load((files(package) / name).read_bytes())
