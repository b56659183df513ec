"""From a recipe and overrides to a validated `Config`."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError

from edu_dist.common.errors import UserError, first_line, suggest
from edu_dist.config.schema import Config

RECIPES = Path(__file__).parent.parent / "recipes"
MAX_RECIPE_BYTES = 1 << 20


class Setting(NamedTuple):
    key: str
    # Values stay text until the schema reads them: YAML itself takes 1e-5 for a string and `no` for a boolean.
    value: str
    origin: str


class _Revision(NamedTuple):
    """Values that shipped recipes changed. A run is older than that if its record lacks `new_key`."""

    recipes: list[str]
    new_key: str
    values_before: list[str]


_REVISIONS = [
    _Revision(
        recipes=["chat-small", "chat-medium"],
        new_key="loss.entailed_weight",
        values_before=["data.question_share=0.33", "loss.answer_weight=0.5", "train.nli_batch_size=8"],
    )
]


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def flatten(config: Config) -> dict[str, Any]:
    """The settings under their dotted keys."""
    flat: dict[str, Any] = {}
    for name, section in config.model_dump().items():
        if isinstance(section, dict):
            flat |= {f"{name}.{key}": value for key, value in section.items()}
        else:
            flat[name] = section
    return flat


def meanings() -> dict[str, str]:
    """What each key does."""
    found: dict[str, Any] = {}
    for name, field in Config.model_fields.items():
        if section := getattr(field.annotation, "model_fields", None):
            found |= {f"{name}.{key}": inner.description for key, inner in section.items()}
        else:
            found[name] = field.description
    return found


def dump(config: Config) -> str:
    """The settings as YAML that works as a recipe."""
    return yaml.safe_dump(config.model_dump(), sort_keys=False, allow_unicode=True)


def load_config(recipe: str, overrides: Sequence[str] = ()) -> Config:
    """Read a shipped recipe or a YAML file, then apply `key=value` overrides."""
    path = RECIPES / f"{recipe.lower()}.yaml" if recipe.lower() in recipe_names() else Path(recipe)
    if not path.is_file():
        hint = suggest(recipe, recipe_names()) or f" Shipped recipes: {', '.join(recipe_names())}."
        raise UserError(f"no recipe or file named {recipe}.{hint}")
    settings = {setting.key: setting for setting in [*_read_recipe(path), *map(_parse_override, overrides)]}

    known = flatten(Config())
    tree: dict[str, Any] = {}
    for key, value, origin in settings.values():
        if key not in known:
            same_name = [other for other in known if other.endswith("." + key.rpartition(".")[2])]
            hint = f" Did you mean {' or '.join(same_name)}?" if same_name else suggest(key, known)
            raise UserError(f"{origin}unknown key {key}.{hint}")
        section, _, name = key.rpartition(".")
        is_unset = value.lower() in ("null", "none", "~", "")
        branch = tree.setdefault(section, {}) if section else tree
        branch[name] = None if is_unset else value
    run = tree.setdefault("run", {})
    run["dir"] = run.get("dir") or f"runs/{path.stem}"
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        key, value, origin = settings[".".join(map(str, problem["loc"][:2]))]
        raise UserError(f"{origin}{key}={value}: {problem['msg']}.") from None


def settings_of_older_run(recipe: str, stored_keys: Collection[str]) -> list[str]:
    """Overrides that undo what a shipped recipe has gained since a run began, so that the run goes on as it began."""
    if recipe.lower() not in recipe_names():
        return []
    overrides = [f"{key}={default}" for key, default in flatten(Config()).items() if key not in stored_keys]
    for revision in _REVISIONS:
        if recipe.lower() in revision.recipes and revision.new_key not in stored_keys:
            overrides += revision.values_before
    return overrides


def _parse_override(override: str) -> Setting:
    key, equals, value = override.partition("=")
    if not equals:
        raise UserError(f"{override!r} is not a setting. Write key=value with no spaces, as in train.lr=1e-4.")
    return Setting(key.strip().lower(), value.strip(), "")


def _read_recipe(path: Path) -> list[Setting]:
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise UserError(f"{path} is larger than 1 MiB, the limit for a recipe.")
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}:{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML in UTF-8: {first_line(error)}.") from None
    settings: dict[str, Setting] = {}
    for setting in _walk(root, path, ""):
        if settings.setdefault(setting.key, setting) is not setting:
            raise UserError(f"{setting.origin}{setting.key} is set twice.")
    return list(settings.values())


def _walk(node: yaml.Node | None, path: Path, section: str) -> Iterator[Setting]:
    if not isinstance(node, yaml.MappingNode):
        raise UserError(f"{path}:1: a recipe is made of `key: value` lines.")
    for name, value in node.value:
        origin = f"{path}:{name.start_mark.line + 1}: "
        if not isinstance(name, yaml.ScalarNode):
            raise UserError(f"{origin}a key is a plain word.")
        key = section + name.value.lower()
        if isinstance(value, yaml.MappingNode) and not section:
            yield from _walk(value, path, f"{key}.")
        elif not isinstance(value, yaml.ScalarNode):
            raise UserError(f"{origin}{key} takes a single value.")
        elif value.value or key not in Config.model_fields:  # a section whose keys are all commented out is empty
            yield Setting(key, value.value, origin)
