"""An audit from its command to its folder. The same command resumes it after any interruption."""

from collections.abc import Sequence
from dataclasses import dataclass

from edu_dist.audit import corrections, facts, folder, given_probes, logs, profiles, stages, summary, voice
from edu_dist.audit.examining import Examiner
from edu_dist.audit.logs import Logged
from edu_dist.audit.lore import Lore
from edu_dist.audit.models import Models
from edu_dist.audit.records import METHOD, Audit, Correction
from edu_dist.audit.script import Script
from edu_dist.audit.stages import Inputs
from edu_dist.character import files
from edu_dist.character.files import PROBES
from edu_dist.character.records import Character, Probe
from edu_dist.common.errors import UserError
from edu_dist.evaluation import fingerprints
from edu_dist.inference import Client
from edu_dist.text import prose


@dataclass(frozen=True)
class Settings:
    depths: Sequence[int]
    max_new_tokens: int
    corrections: Sequence[Correction] = ()
    lore: Lore | None = None
    more_prompt: str = ""  # which follows the persona in the system message
    may_ask_writer: bool = True  # to read for voice and sense, where the judge is no chat model

    def lack(self, earlier: Audit) -> str:
        """What a finished audit has, and one with these would not."""
        if lost := set(map(int, earlier.summary.get("by_depth", ()))).difference(self.depths):
            return f"that also has depth {max(lost)}"
        if (earlier.max_new_tokens or 0) > self.max_new_tokens:
            return f"with replies of up to {earlier.max_new_tokens} tokens"
        return ""


def audit_model(
    name: str, character: Character, given: Sequence[Probe], settings: Settings, models: Models, overwrite: bool
) -> Audit:
    """Into the models' folder. With probes `given`, no writer is asked."""
    models.check_keys(name)
    subject = models.subject(name)
    audit = Audit(subject=name, judge=models.judge_name, max_new_tokens=settings.max_new_tokens, **dict(character))
    audit.method, audit.more_prompt = METHOD, settings.more_prompt
    with folder.opened(audit, models, overwrite, settings.lack) as earlier:
        subject.check()
        if earlier and not character.unread:
            character = character.with_findings_of(earlier)
        if given:
            given_probes.keep(given, models.folder / PROBES)
        else:
            profile = profiles.complete_profile(models.folder, character, models)
            character, given = profile.character, profile.probes
            audit.writer = profiles.read_record(models.folder, character).writer or (earlier.writer if earlier else "")
            models.release()

        asked_for = [probe.fact for probe in given if probe.asks_for_fact]
        if not asked_for:
            raise UserError("no probe asks for a fact, so there is nothing to keep.")
        audit.name = character.name or facts.name_in(asked_for)
        audit.unread, audit.manner = character.unread, character.manner
        audit.made_from = inputs_of(subject, character, given, settings, models)
        probes = [*given, *(settings.lore.probes if settings.lore else ())]
        audit.probes_fingerprint = fingerprints.of_rows(
            [character.persona, *sorted(map(str, probes)), *settings.depths]
        )

        script = Script.of(prose.language_of(character.persona))
        examiner = Examiner(character, probes, script, models.judge, settings.corrections, settings.more_prompt)
        audit.conversation, replies = examiner.examine(subject, settings.depths, settings.max_new_tokens)
        if reader := models.chat_judge(settings.may_ask_writer):
            audit.voice_judge = reader.name
            voice.mark(replies, character, reader)
            reader.close()
        corrections.apply(settings.corrections, audit, replies)
        audit.summary = summary.of_model(audit, replies)
        folder.finish(models.folder, audit, replies)
    return audit


def inputs_of(
    subject: Client, character: Character, probes: Sequence[Probe], settings: Settings, models: Models
) -> Inputs:
    reader = models.chat_judge(settings.may_ask_writer)
    return stages.inputs(
        model=subject.identity,
        character=character.model_dump(exclude={"name", "unread", "manner"}),
        prompt=settings.more_prompt,
        lore=settings.lore and files.to_text(settings.lore.probes),
        probes=files.to_text(probes),
        settings=(list(settings.depths), settings.max_new_tokens),
        judge=models.judge_identity,
        voice_judge=reader and reader.identity,
        corrections=_verdicts(settings.corrections),
        method=METHOD,
    )


def _verdicts(given: Sequence[Correction]) -> list[tuple[str, str]]:
    return sorted((each.id, each.verdict) for each in given)


def audit_logs(
    names: str,
    logged: Sequence[Logged],
    persona: str,
    models: Models,
    overwrite: bool,
    corrected: Sequence[Correction] = (),
    stopped_early: bool = False,
) -> Audit:
    """`names` are those of the files that the replies are from. If it `stopped_early`, those hold more."""
    if not any(each.persona or each.earlier for each in logged):
        raise UserError(f"{names}: no reply has a persona or an earlier turn to be read against. Add --persona.")

    def would_lose(earlier: Audit) -> str:
        count = earlier.summary["replies"]
        return f"of {count:,} replies, and this one has {len(logged):,}" if count > len(logged) else ""

    audit = Audit(subject=names, persona=persona, judge=models.judge_name, method=METHOD)
    audit.personas = logs.number_personas(logged)
    audit.made_from = stages.inputs(judge=models.judge_identity, corrections=_verdicts(corrected), method=METHOD)
    with folder.opened(audit, models, overwrite, would_lose):
        replies = logs.judge_logged(logged, models.judge)
        corrections.apply(corrected, audit, replies)
        audit.summary = summary.of_logs(audit, replies, stopped_early)
        folder.finish(models.folder, audit, replies)
    return audit
