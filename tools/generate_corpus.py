"""Write a synthetic corpus of PersonalDialog's and CMNLI's size and layout, for trying the tools at scale.

The text is random Chinese words with a Zipf distribution: it has real lengths, and no meaning.

example: python tools/generate_corpus.py --pairs 5000000 --nli-rows 390000 --out data/synthetic
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edu_dist.cli.arguments import positive_int
from edu_dist.corpora import LABELS

_WORDS, _PLACES, _TAGS = 50_000, 400, 2_000
_DRAWN_AT_ONCE = 100_000


class Writer:
    def __init__(self, seed: int) -> None:
        self._draw = np.random.RandomState(seed)
        # GB 2312's first level: the commonest 3,755 characters.
        codes = [bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF)][:3755]
        characters = np.array([code.decode("gb2312") for code in codes])
        lengths = self._draw.choice([1, 2, 3], _WORDS, p=[0.5, 0.45, 0.05])
        self._lexicon = ["".join(self._draw.choice(characters, length)) for length in lengths]
        self._words = self._zipf_words()
        self._uniform = self._uniforms()

    def _zipf_words(self) -> Iterator[str]:
        while True:
            ranks = (_WORDS ** self._draw.random_sample(_DRAWN_AT_ONCE)).astype(int)
            yield from (self._lexicon[rank - 1] for rank in ranks.tolist())

    def _uniforms(self) -> Iterator[float]:
        while True:
            yield from self._draw.random_sample(_DRAWN_AT_ONCE).tolist()

    def _below(self, limit: int) -> int:
        return int(next(self._uniform) * limit)

    def _text(self, mean_words: int, separator: str) -> str:
        length = 2 + self._below(mean_words - 1) + self._below(mean_words - 1)
        return separator.join([next(self._words) for _ in range(length)])

    def _profile(self) -> dict[str, Any]:
        tags = ";".join(self._lexicon[self._below(_TAGS)] for _ in range(self._below(11)))
        place = " ".join(self._lexicon[self._below(_PLACES)] for _ in range(2))
        return {"tag": [tags], "loc": place, "gender": ("male", "female", "")[self._below(3)]}

    def dialogues(self, pairs: int) -> Iterator[dict[str, Any]]:
        while pairs:
            replies = min(pairs, 1 + self._below(3))
            pairs -= replies
            turns = [[self._text(8, " ")] for _ in range(replies + 1)]
            speakers = [turn % 2 for turn in range(len(turns))]
            yield {"dialog": turns, "profile": [self._profile(), self._profile()], "uid": speakers}

    def inferences(self, rows: int) -> Iterator[dict[str, Any]]:
        for _ in range(rows):
            yield {"sentence1": self._text(21, ""), "sentence2": self._text(11, ""), "label": LABELS[self._below(3)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=positive_int, default=5_000_000, metavar="N", help="default: 5000000")
    parser.add_argument("--nli-rows", type=positive_int, default=390_000, metavar="N", help="default: 390000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()

    writer = Writer(args.seed)
    files = {
        args.out / "train.json": writer.dialogues(args.pairs),
        args.out / "valid.json": writer.dialogues(min(args.pairs, 10_000)),
        args.out / "nli.json": writer.inferences(args.nli_rows),
    }
    if existing := [path for path in files if path.exists()]:
        sys.exit(f"error: {existing[0]} exists. Choose another --out.")
    args.out.mkdir(parents=True, exist_ok=True)
    for path, rows in files.items():
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        print(path)


if __name__ == "__main__":
    main()
