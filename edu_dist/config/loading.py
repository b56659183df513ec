"""From a recipe and overrides to a validated `Config`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError

from edu_dist.common import yamlfile
from edu_dist.common.errors import UserError, suggest
from edu_dist.config import kinds
from edu_dist.config.schema import Config

RECIPES = Path(__file__).parent.parent / "recipes"


class Setting(NamedTuple):
    key: str
    # Values stay text until the schema reads them: YAML itself takes 1e-5 for a string and `no` for a boolean.
    value: str
    origin: str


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
    """The settings that the model's kind takes, as YAML that works as a recipe."""
    taken = {key: value for key, value in flatten(config).items() if kinds.takes(config.model.kind, key)}
    return yaml.safe_dump(_nested(taken), sort_keys=False, allow_unicode=True)


def load_config(recipe: str, overrides: Sequence[str] = ()) -> Config:
    """Read a shipped recipe or a YAML file, then apply `key=value` overrides."""
    return Choices.read(recipe, overrides).config()


@dataclass(frozen=True)
class Choices:
    """What a command says about a run, before the defaults fill it in."""

    recipe: str  # a shipped one's name; empty for the user's own file
    shipped: Mapping[str, Setting]
    given: Mapping[str, Setting]  # by the user, on the command line or in their own file
    default_run_dir: str

    @classmethod
    def read(cls, recipe: str, overrides: Sequence[str] = ()) -> "Choices":
        name = recipe.lower() if recipe.lower() in recipe_names() else ""
        path = RECIPES / f"{name}.yaml" if name else Path(recipe)
        if not path.is_file():
            hint = suggest(recipe, recipe_names()) or f" Shipped recipes: {', '.join(recipe_names())}."
            raise UserError(f"no recipe or file named {recipe}.{hint}")
        written = {setting.key: setting for setting in _read_recipe(path)}
        typed = {setting.key: setting for setting in map(_parse_override, overrides)}
        shipped, given = (written, typed) if name else ({}, written | typed)
        known = flatten(Config())
        for key, _, origin in given.values():
            if key not in known:
                same_name = [other for other in known if other.endswith("." + key.rpartition(".")[2])]
                hint = f" Did you mean {' or '.join(same_name)}?" if same_name else suggest(key, known)
                raise UserError(f"{origin}unknown key {key}.{hint}")
        if "train.lr" in given:  # the user's own rate is not lowered unasked
            shipped = {**shipped, "train.full_rate_rows": Setting("train.full_rate_rows", "0", "")}
        return cls(name, shipped, given, f"runs/{path.stem}")

    def config(self, overrides: Sequence[str] = ()) -> Config:
        """A key that the kind does not take is left out of a shipped recipe, and refused where the user sets it."""
        given = {**self.given, **{setting.key: setting for setting in map(_parse_override, overrides)}}
        config = replace(self, given=given).unchecked()
        kind, defaults = config.model.kind, flatten(Config())
        for key, value in flatten(config).items():
            if not kinds.takes(kind, key) and value != defaults[key]:
                takers = kinds.describe_takers(key)
                raise UserError(
                    f"{given[key].origin}{key} has no effect on model.kind={kind}, only on {takers}. Leave it out."
                )
        if kind != "chat" and not (config.data.max_persona_tokens and config.data.max_response_tokens):
            raise UserError(f"model.kind={kind} needs data.max_persona_tokens and data.max_response_tokens to be set.")
        return config

    def unchecked(self) -> Config:
        """With any key that the kind does not take."""
        settings = {**self.shipped, **self.given}
        kind = settings["model.kind"].value.lower() if "model.kind" in settings else Config().model.kind
        values = dict(kinds.DEFAULTS.get(kind, {}))
        for key, value, _ in settings.values():
            if key in self.given or kinds.takes(kind, key):
                values[key] = None if value.lower() in ("null", "none", "~", "") else value
        values["run.dir"] = values.get("run.dir") or self.default_run_dir
        try:
            return Config.model_validate(_nested(values))
        except ValidationError as error:
            problem = error.errors()[0]
            key, value, origin = settings[".".join(map(str, problem["loc"][:2]))]
            raise UserError(f"{origin}{key}={value}: {problem['msg']}.") from None


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        section, _, name = key.rpartition(".")
        branch = tree.setdefault(section, {}) if section else tree
        branch[name] = value
    return tree


def _parse_override(override: str) -> Setting:
    key, equals, value = override.partition("=")
    if not equals:
        raise UserError(f"{override!r} is not a setting. Write key=value with no spaces, as in train.lr=1e-4.")
    return Setting(key.strip().lower(), value.strip(), "")


def _read_recipe(path: Path) -> list[Setting]:
    root = yamlfile.read_nodes(path, "a recipe")
    settings: dict[str, Setting] = {}
    for setting in _walk(root, path, ""):
        if settings.setdefault(setting.key, setting) is not setting:
            raise UserError(f"{setting.origin}{setting.key} is set twice.")
    return list(settings.values())


def _walk(node: yaml.MappingNode, path: Path, section: str) -> Iterator[Setting]:
    for name, value in node.value:
        origin = f"{path}:{name.start_mark.line + 1}: "
        key = section + name.value.lower()
        if isinstance(value, yaml.MappingNode) and not section:
            yield from _walk(value, path, f"{key}.")
        elif isinstance(value, yaml.MappingNode) and key == "model.template_args":
            yield Setting(key, yaml.serialize(value), origin)
        elif not isinstance(value, yaml.ScalarNode):
            raise UserError(f"{origin}{key} takes a single value.")
        elif value.value or key not in Config.model_fields:  # a section whose keys are all commented out is empty
            yield Setting(key, value.value, origin)
