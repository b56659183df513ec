"""Keeping the audits apart from training: no probe's wording or false value may be in a user's turn there."""

from collections.abc import Iterable, Sequence

from edu_dist.audit.script import Script
from edu_dist.character.records import Probe
from edu_dist.text import prose


class HeldOut:
    """What the audits of one or more characters say."""

    def __init__(self) -> None:
        self._wordings: set[str] = set()
        self._false_values: list[set[str]] = []

    def add_script(self, script: Script) -> None:
        self._wordings |= set(map(_plain, script.lines))

    def add_probes(self, probes: Iterable[Probe], persona: str) -> None:
        known = prose.stems(persona)
        for probe in probes:
            texts = probe.lead, probe.question, probe.follow_up, probe.false_claim
            self._wordings |= {_plain(text) for text in texts if prose.words(text)}
            if value := prose.stems(probe.false_claim) - prose.stems(probe.fact) - known:
                self._false_values.append(value)

    def is_in(self, text: str) -> bool:
        plain, stems = _plain(text), prose.stems(text)
        has_wording = any(wording in plain for wording in self._wordings)
        return has_wording or any(value <= stems for value in self._false_values)


def unseen(probes: Sequence[Probe], persona: str, user_turns: Sequence[str]) -> list[Probe]:
    """People's own conversations, and their corrections, may hold a probe. It then proves nothing."""
    found = []
    for probe in probes:
        held_out = HeldOut()
        held_out.add_probes([probe], persona)
        if not any(map(held_out.is_in, user_turns)):
            found.append(probe)
    return found


def _plain(text: str) -> str:
    """With a space at each end, so that one text is in another only by whole words."""
    return f" {' '.join(prose.words(text))} "
