"""What a statement is about, by the writer."""

from collections.abc import Sequence

from edu_dist.audit.tasks import TASKS
from edu_dist.inference import Client
from edu_dist.text import prose

# The writer is offered these besides the bank's topics.
MANNER = ("personality", "speech")
NO_FACTS = (*MANNER, "rule")


def topics_of(facts: Sequence[str], writer: Client) -> dict[str, str]:
    """Mostly those of the bank, but a writer may name any."""
    answers = TASKS.ask(writer, "topic", facts)
    return {fact: next(iter(prose.words(answer)), "") for fact, answer in zip(facts, answers, strict=True)}
