"""credits.csv: the origin, owner and licence of each file. `fetch` or a user writes it; `crop` reads it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ganline.data.tables import normalize_path, read_table, write_table

CREDITS_NAME = "credits.csv"
WILDCARD = "*"


class Credit(NamedTuple):
    origin: str = ""
    owner: str = ""
    licence: str = ""
    subject: str = ""  # all images of one subject are in the same split


def write_credits(directory: Path, credits: Mapping[str, Credit]) -> None:
    rows = ((name, *credits[name]) for name in sorted(credits))
    write_table(directory / CREDITS_NAME, ("file", *Credit._fields), rows)


def read_credits(path: Path, name: str) -> dict[str, Credit]:
    """Return the credits by file path, relative to the table's directory. `name` is for error messages."""
    table = read_table(path, {"file"}, name).reindex(columns=["file", *Credit._fields], fill_value="")
    return {normalize_path(file): Credit(*fields) for file, *fields in table.itertuples(index=False)}
