"""Read CSV files as spreadsheets save them, and write files that spreadsheets open safely."""

import csv
import itertools
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ganline.config.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

FORMULA = re.compile(r"'*[=+\-@\t\r]")
MAX_LINES_BEFORE_HEADER = 20
MAX_TRAILING_CELLS = 16


class MissingColumnsError(UserError):
    """The file has no header with the required columns, so it is some other table."""


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, which `read_table` removes."""
    with path.open("w", encoding="utf-8", newline="") as file:
        cells = ([f"'{cell}" if FORMULA.match(cell) else cell for cell in row] for row in rows)
        csv.writer(file).writerows(itertools.chain([header], cells))


def make_encoding_error(name: str) -> UserError:
    return UserError(f"{name} is not UTF-8, so its text would be misread. Save it in UTF-8.")


def _normalize_column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.lower())


def _find_header(path: Path, required_columns: set[str], name: str) -> tuple[int, str, list[str]]:
    """Return the header's line number, the separator and the column names."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = list(itertools.islice(file, MAX_LINES_BEFORE_HEADER))
    for (line_number, line), separator in itertools.product(enumerate(lines, 1), ",;\t|"):
        cells = next(csv.reader([line.replace("\0", "")[:100_000]], delimiter=separator, skipinitialspace=True), [])
        header = [cell.strip().strip("\ufffd") for cell in cells]
        if required_columns <= set(map(_normalize_column, header)):
            if "\0" in line:  # UTF-16 or UTF-32
                raise make_encoding_error(name)
            return line_number, separator, header
    columns = " and ".join(sorted(required_columns))
    raise MissingColumnsError(f"{name} has no header with {columns}. Add one, and save it as CSV in UTF-8.")


def read_table(path: Path, required_columns: set[str], name: str, keep_case: bool = False) -> pd.DataFrame:
    """Return the non-empty rows as stripped strings, indexed by line number.

    Args:
        path: The CSV file.
        required_columns: Names in snake_case that identify the header.
        name: The file's name in error messages.
        keep_case: Keep the spelling of the column names. Default: convert them to snake_case.
    """
    import pandas as pd

    header_line, separator, header = _find_header(path, required_columns, name)
    columns = list(map(_normalize_column, header))
    if duplicates := sorted({column for column in columns if column and columns.count(column) > 1}):
        raise UserError(f"{name} has two columns named {duplicates[0]}. Remove one.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            for _ in range(header_line - 1):
                file.readline()
            table = pd.read_csv(
                file,
                sep=separator,
                names=range(len(header) + MAX_TRAILING_CELLS),
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except UnicodeDecodeError:
        raise make_encoding_error(name) from None
    except pd.errors.ParserError as error:
        raise UserError(f"{name} is not valid CSV ({str(error).strip()}). Check its quotes.") from error
    line_counts = 1 + table.apply(lambda cells: cells.str.count("\n")).sum(axis=1)
    table.index = pd.Index(header_line + line_counts.cumsum() - line_counts)
    table = table.apply(lambda cells: cells.str.strip().str.replace(f"^'({FORMULA.pattern})", r"\1", regex=True))
    if len(long_rows := table.index[(table.iloc[:, len(header) :] != "").any(axis=1)]):
        raise UserError(
            f"{name}, line {long_rows[0]} has more cells than the header. Quote cells that contain {separator!r}."
        )
    table = table.iloc[:, : len(header)]
    is_header = (table.apply(lambda cells: cells.str.lower()) == [column.lower() for column in header]).all(axis=1)
    table = table[(table != "").any(axis=1) & ~is_header].set_axis(header if keep_case else columns, axis=1)
    return table.loc[:, table.columns != ""]


def normalize_path(cell: str) -> str:
    """Spell a path from a table as `list_files` does: forward slashes, no `./`, and composed accents."""
    return unicodedata.normalize("NFC", posixpath.normpath(cell.replace("\\", "/")))
