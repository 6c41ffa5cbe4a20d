"""Recognize a split in the name of a directory, a file or a table cell."""

import re
from typing import NamedTuple

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "publictest"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "privatetest"), "test"),
}
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")  # digits and punctuation are separators


class SplitName(NamedTuple):
    split: str  # train, validation or test; empty if the name has no keyword
    qualifier: str  # the other words


def parse_split_name(name: str) -> SplitName:
    """For example, `trainA` is (train, A), `seg_test` is (test, seg) and `val2017` is (validation, "")."""
    if name.lower() in SPLITS:
        return SplitName(SPLITS[name.lower()], "")
    words = WORD.findall(name)
    split = next((SPLITS[word.lower()] for word in words if word.lower() in SPLITS), "")
    return SplitName(split, "_".join(word for word in words if word.lower() not in SPLITS))
