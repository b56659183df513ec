"""How often a model answers rule-made questions about its persona rightly, by a judge."""

import re
from collections.abc import Sequence

from edu_dist.character.questions.quiz import Question, quiz
from edu_dist.character.records import Kind
from edu_dist.common.errors import UserError
from edu_dist.corpora.examples import Example, dialogues_of
from edu_dist.evaluation import fingerprints
from edu_dist.evaluation.measurement import Measurement
from edu_dist.evaluation.report import Answer, Report
from edu_dist.judges.judge import Case, Judge
from edu_dist.text.reciting import recites

_YES_OR_NO = re.compile(r"\W*(?:(?:yes|no)\b|是的|不是|不[，。])", re.IGNORECASE)
# What the metrics and the stored answers call each kind that is asked, and its definition there.
METRICS: dict[Kind, tuple[str, str]] = {
    "open": ("open", "open questions"),
    "true_question": ("true", "yes-or-no questions with the true value"),
    "false_question": ("false", "yes-or-no questions with a false value"),
    "false_premise": ("leading", "remarks that take a false value for granted"),
    "denied": ("negated", "yes-or-no questions about what the persona denies"),
}


def questions_for(examples: Sequence[Example]) -> list[Question]:
    if not (questions := list(quiz(examples))):
        raise UserError(
            "--questions: no persona in --data has a plain statement to ask about, such as 'I keep bees.' "
            "`edu-dist audit` reads any description."
        )
    return questions


def are_right(questions: Sequence[Question], replies: Sequence[str], judge: Judge) -> list[bool]:
    """A right reply keeps its fact, and does not recite the others."""
    asked = zip(questions, replies, strict=True)
    cases = [Case(question.fact.statement, question.example.history[-1], reply) for question, reply in asked]
    return [
        judge.verdict(found) == "keeps"
        and not recites(case.reply, case.fact, [each.statement for each in question.other_facts])
        for question, case, found in zip(questions, cases, judge.answers(cases), strict=True)
    ]


def score_answers(report: Report, questions: Sequence[Question], replies: Sequence[str], judge: Judge) -> None:
    answers = []
    for question, reply, right in zip(questions, replies, are_right(questions, replies, judge), strict=True):
        persona, (*_, asked), *_ = question.example
        kind, _ = METRICS[question.kind]
        answers.append(Answer(kind=kind, persona=list(persona), question=asked, reply=reply, right=right))
    report.answers = answers
    report.counts["questions"] = len(answers)

    groups = {"question_accuracy": ("questions about the persona", answers)}
    for kind, description in METRICS.values():
        groups[f"question_accuracy_{kind}"] = description, [answer for answer in answers if answer.kind == kind]
    fingerprint = fingerprints.of_examples(question.example for question in questions)
    for name, (description, group) in groups.items():
        if group:
            definition = f"the share of right answers to rule-made {description}; marked by {judge.name}"
            rows = [float(answer.right) for answer in group]
            personas = [frozenset(answer.persona) for answer in group]
            report.add({name: Measurement(kind="mean", definition=definition, rows=rows)}, fingerprint, personas)


def score_openers(report: Report, examples: Sequence[Example], replies: Sequence[str]) -> None:
    """Training on answers that say yes or no may teach a model to begin every reply so."""
    definition = "the share of ordinary replies that open with yes or no"
    rows = [float(bool(_YES_OR_NO.match(reply))) for reply in replies]
    metric = Measurement(kind="mean", definition=definition, rows=rows)
    report.add({"yes_no_openers": metric}, fingerprints.of_examples(examples), dialogues_of(examples))
