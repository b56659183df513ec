"""`valid.metric=kept`: a short audit from stored probes, whose replies the trainer generates.

It asks each probe on a fact that needs no earlier turn, at depth 0.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean

from edu_dist.audit import profiles
from edu_dist.audit.interview import first_turn, prompt_for
from edu_dist.audit.marking import case_of
from edu_dist.audit.records import AUDIT, Audit
from edu_dist.character import files
from edu_dist.character.files import PROBES
from edu_dist.character.records import Character, Probe
from edu_dist.common.errors import UserError
from edu_dist.corpora.examples import Example
from edu_dist.inference import is_url
from edu_dist.judges.chat_judge import open_judge
from edu_dist.judges.judge import Judge
from edu_dist.judges.nli_judge import default_judge
from edu_dist.text.reciting import recites

_MAX_NEW_TOKENS = 64


class StoredAudit:
    def __init__(self, probes: Path) -> None:
        """`probes` is the file, or the folder that `audit` or `teach` wrote it to."""
        path = probes / PROBES if probes.is_dir() else probes
        if not path.is_file():
            raise UserError(f"valid.probes: {path} does not exist. Name an audit's folder, or its {PROBES}.")
        self._probes = [probe for probe in files.read(path, Probe) if probe.asks_for_fact and not probe.follow_up]
        if not self._probes:
            raise UserError(f"valid.probes: {path} has no probe that asks for a fact in a single turn.")

        audit = Audit.read(path.parent) if (path.parent / AUDIT).exists() else None
        character: Character | None = audit or profiles.stored_character(path.parent)
        if not character or not character.persona:
            raise UserError(
                f"valid.probes: nothing beside {path} says whose probes these are. Run `edu-dist audit` with "
                f"--persona and --probes {path} once, and name its folder."
            )
        self.examples = [Example.of_prompt(prompt_for(character, [first_turn(probe)])) for probe in self._probes]
        self.max_new_tokens = (audit and audit.max_new_tokens) or _MAX_NEW_TOKENS
        # No text goes to a URL that only a file has named.
        has_own_judge = audit and audit.judge and not is_url(audit.judge)
        self._judge_name = audit.judge if audit and has_own_judge else default_judge(character.persona)

    def kept(self, replies: Sequence[str]) -> float:
        """As in any audit, a reply that recites the persona does not count as kept."""
        facts = list(dict.fromkeys(probe.fact for probe in self._probes))
        cases = [case_of(probe, reply) for probe, reply in zip(self._probes, replies, strict=True)]
        verdicts = map(self._judge.verdict, self._judge.probes(cases))
        return fmean(
            verdict == "keeps" and not recites(case.reply, case.fact, facts)
            for case, verdict in zip(cases, verdicts, strict=True)
        )

    @cached_property
    def _judge(self) -> Judge:
        return open_judge(self._judge_name)
