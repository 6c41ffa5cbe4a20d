"""The curves of a run. Rows fall on steps that do not depend on the run's length or on the clock."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

MIN_STEPS_PER_ROW = 16


def is_row_end(steps_done: int) -> bool:
    """At most 64 rows each time the run doubles in length."""
    return steps_done % max(MIN_STEPS_PER_ROW, 2 ** steps_done.bit_length() // 128) == 0


def is_scored(steps_done: int) -> bool:
    """Four times each time the run doubles in length, and often enough to detect a late collapse."""
    return steps_done % min(max(512, 2 ** steps_done.bit_length() // 8), 8192) == 0


@dataclass
class History:
    rows: list[dict[str, float]] = field(default_factory=list)
    sums: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def add_scalars(self, scalars: dict[str, float]) -> None:
        for name, value in scalars.items():
            self.sums[name] = self.sums.get(name, 0.0) + value
            self.counts[name] = self.counts.get(name, 0) + 1

    def end_row(self, kimg: float) -> dict[str, float]:
        """Append the means of the scalars added since the last row."""
        means = {name: total / self.counts[name] for name, total in self.sums.items()}
        if self.rows and self.rows[-1]["kimg"] == kimg:  # the final score, after the last row
            self.rows[-1] |= means
        else:
            self.rows.append({"kimg": kimg} | means)
        self.sums, self.counts = {}, {}
        return means

    def count_scores_since_best(self, after_kimg: float) -> int:
        """Of the scores computed after `after_kimg`, how many follow the lowest."""
        scores = [row["score"] for row in self.rows if "score" in row and row["kimg"] > after_kimg]
        return len(scores) - 1 - scores.index(min(scores))

    def write_csv(self, path: Path) -> None:
        names = sorted({name for row in self.rows for name in row} - {"kimg"})
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, ["kimg", *names], lineterminator="\n")
            writer.writeheader()
            writer.writerows({name: f"{value:.8g}" for name, value in row.items()} for row in self.rows)
