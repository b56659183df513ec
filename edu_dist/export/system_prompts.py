"""The personas that go into an export for other engines, which hold one system prompt and nothing else of a card."""

from collections.abc import Sequence
from pathlib import Path

from edu_dist.common.console import warn
from edu_dist.corpora.persona_file import Additions, Persona
from edu_dist.export import own_personas


def of_persona(persona: Persona) -> dict[str, str]:
    """Its text, under its name."""
    unused = {"greeting": persona.greeting, "example conversations": persona.examples}
    _warn_of(persona.name, persona.additions, [part for part, value in unused.items() if value])
    return {persona.name: persona.text}


def of_model(folder: Path, character: str | None) -> dict[str, str]:
    """Those that it was taught, under their names: all, or the named one."""
    taught, additions = own_personas.read(folder), own_personas.read_additions(folder)
    names = list(taught) if character is None else [own_personas.whole_name(character, taught)]
    for name in names:
        _warn_of(name, additions.get(name, Additions()))
    return {name: taught[name] for name in names}


def _warn_of(name: str, additions: Additions, other_parts: Sequence[str] = ()) -> None:
    added = {
        "lorebook entries with keys": additions.lore,
        "depth prompt": additions.depth_prompt,
        "post-history instructions": additions.post_history,
    }
    if parts := [*(part for part, value in added.items() if value), *other_parts]:
        warn(
            f"the export has only a system prompt, and leaves out this of {name or 'the persona'}: {', '.join(parts)}. "
            "To use those, load the card in a chat program that reads cards."
        )
