"""The files of conversations: one for each character, one for the lore, and one for the user's others.

Each is written again only when what it was made from has changed. `conversations.jsonl` is all of them joined, and what
people correct there is taken back into the part that it came from.
"""

from collections.abc import Callable, Sequence

from edu_dist.audit.lore import LORE
from edu_dist.audit.records import CHARACTERS
from edu_dist.audit.stages import Inputs, WrittenFile
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import move_aside, write_text
from edu_dist.evaluation import fingerprints
from edu_dist.teach import conversations
from edu_dist.teach.conversations import Conversation, persona_of, to_lines
from edu_dist.teach.folder import CONVERSATIONS, Folder, Part
from edu_dist.teach.lessons import Written

OF_LORE = f"{LORE}/{CONVERSATIONS}"
OF_OTHERS = f"other-{CONVERSATIONS}"
CONTENT = "content"  # among a part's inputs: the one whose change would make its conversations wrong


def of_character(key: str) -> str:
    return f"{CHARACTERS}/{key}/{CONVERSATIONS}"


def stays(folder: Folder, name: str, made_from: Inputs) -> bool:
    """One that was edited always does."""
    file, path = folder.record.parts.get(name, Part()).file, folder.path / name
    return path.exists() and (file.is_edited(path) or not file.changes(path, made_from))


def complete(folder: Folder, name: str, made_from: Inputs, write: Callable[[], Written]) -> None:
    part, path = folder.record.parts.setdefault(name, Part()), folder.path / name
    if not stays(folder, name, made_from):
        written = write()
        if not part.file.is_edited(path):  # while that was written
            _store(folder, name, written, made_from)

    changed = part.file.changes(path, made_from)
    folder.store()
    if CONTENT in changed:
        raise UserError(
            f"the facts or --chats that {path} was written from have changed, and so has that file. "
            "Move it away to have a new one written, or undo the other change."
        )
    if changed:
        warn(
            f"{path} was edited, so it stays although the {' and the '.join(changed)} changed. "
            "Move it away to have a new one written."
        )


def _store(folder: Folder, name: str, written: Written, made_from: Inputs) -> None:
    part, path = folder.record.parts[name], folder.path / name
    text = to_lines(written.for_training)
    part.file.add(text, made_from)
    part.exchanges, part.dropped = dict(written.exchanges), dict(written.dropped)
    part.own_replies, part.validation = written.own_replies, to_lines(written.for_validation)
    folder.store()
    write_text(path, text)


def join(folder: Folder, names: Sequence[str]) -> None:
    """Writes `conversations.jsonl` and `validation.jsonl`."""
    take_back(folder)  # what was corrected while the parts were written
    record = folder.record
    found = {name: conversations.read(folder.path / name) for name in names}
    text = to_lines(each for own in found.values() for each in own)
    record.conversations.add(text, {})
    folder.store()
    write_text(folder.conversations, text)
    _keep_version(folder, text)
    for name, part in record.parts.items():
        part.joined_as = _fingerprint(found[name]) if name in found else ""

    validation = "".join(record.parts[name].validation for name in names)
    is_edited = record.validation.is_edited(folder.validation)
    record.validation.add(validation, {})
    folder.store()
    if is_edited:
        warn(f"{folder.validation} may have been edited, so it stays. See that it still fits the characters.")
    elif validation:
        write_text(folder.validation, validation)
    else:
        folder.validation.unlink(missing_ok=True)


def were_corrected(folder: Folder) -> bool:
    """Since they were joined."""
    joined = {name: part.joined_as for name, part in folder.record.parts.items() if part.joined_as}
    return any(_fingerprint(conversations.read(folder.path / name)) != joined[name] for name in joined)


def take_back(folder: Folder) -> None:
    """From the joined file into the parts. It must come before a changed description is recorded."""
    record, joined = folder.record, folder.conversations
    if not record.conversations.is_edited(joined):
        if joined.exists() and not record.parts:
            say(f"An earlier release wrote {joined}, by another method. It is now {move_aside(joined)}.")
        return

    corrected = {}
    for name, own in _by_part(folder).items():
        joined_as = record.parts.get(name, Part()).joined_as or _fingerprint([])
        stored = _fingerprint(conversations.read(folder.path / name))
        if _fingerprint(own) in (joined_as, stored):
            continue
        if (folder.path / name).exists() and stored != joined_as:
            raise UserError(
                f"{joined} is joined from {folder.path / name}, and the same conversations have changed in both. "
                "Put all corrections into the second, and move the first away."
            )
        corrected[name] = own
    for name, own in corrected.items():
        part = record.parts.setdefault(name, Part())
        if not part.file.versions:  # so that a later change of its facts is noticed
            part.file.add("", {})
        (folder.path / name).parent.mkdir(parents=True, exist_ok=True)
        write_text(folder.path / name, to_lines(own))
        part.joined_as = _fingerprint(own)
        say(f"Your corrections in {joined} are now in {folder.path / name} too.")
    _keep_version(folder, joined.read_text(encoding="utf-8-sig"))
    folder.store()


def _keep_version(folder: Folder, text: str) -> None:
    """Of the joined file, and no other: to put an earlier one back is a correction too."""
    folder.record.conversations = WrittenFile()
    folder.record.conversations.add(text, {})


def _by_part(folder: Folder) -> dict[str, list[Conversation]]:
    """A conversation stays with the part that has its opening. Any other goes by its persona."""
    record = folder.record
    found: dict[str, list[Conversation]] = {name: [] for name, part in record.parts.items() if part.joined_as}
    by_opening = {_opening(each): name for name in found for each in conversations.read(folder.path / name)}
    by_persona = {character.persona: of_character(key) for key, character in record.characters.items()}
    for each in conversations.read(folder.conversations):
        name = by_opening.get(_opening(each)) or by_persona.get(persona_of(each), OF_OTHERS)
        found.setdefault(name, []).append(each)
    return found


def _opening(conversation: Conversation) -> tuple[str, ...]:
    return tuple(message.text for message in conversation[:2])


def _fingerprint(own: Sequence[Conversation]) -> str:
    return fingerprints.of_rows(sorted(to_lines([each]) for each in own))
