"""Which files are from a public corpus that is for non-commercial use only, for a model's card to say."""

import re
from collections.abc import Iterable

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.layouts import conversations, personaldialog, recognising

_NON_COMMERCIAL = ("DailyDialog", "OCNLI", "PersonalDialog")


def non_commercial(sources: Iterable[Source]) -> list[str]:
    """Told by a layout that the corpus alone has, or by its name in the file's or the folder's."""
    found = set()
    for source in sources:
        if recognising.recognise(source) is conversations.read_dailydialog:
            found.add("DailyDialog")
        if recognising.reader_of_single_lines(source) is personaldialog.read:
            found.add("PersonalDialog")
        path = re.sub("[-_ ]", "", source.path.parent.name + source.path.name).lower()
        found.update(name for name in _NON_COMMERCIAL if name.lower() in path)
    return sorted(found)
