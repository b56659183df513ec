"""Reading what `write` and `teach` leave in their folder."""

import json

CAST = 'name,bio\nOdo Marsh,"You are a baker. You robbed a bank, and never speak of it."\nAnn,You do not eat fish.\n'


def conversations(path):
    return [json.loads(line)["messages"] for line in path.read_text().splitlines()]


def exchanges(*paths):
    found = [each for path in paths for each in conversations(path)]
    return {
        turn["content"]: reply["content"] for each in found for turn, reply in zip(each[1::2], each[2::2], strict=True)
    }


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
