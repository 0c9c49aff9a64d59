"""Profile a CSV file in one pass, and write profile.json to SKILL_OUTPUT_DIR."""

from __future__ import annotations

import argparse
import csv
import json
import math
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Column:
    """What has been seen of one column so far."""

    name: str
    empty: int = 0
    texts: int = 0
    numbers: int = 0
    low: float = math.inf
    high: float = -math.inf
    mean: float = 0.0

    def add(self, cell: str) -> None:
        """Count one cell."""
        try:
            value = float(cell)
        except ValueError:
            value = math.nan
        if not cell.strip():
            self.empty += 1
        elif not math.isfinite(value):
            self.texts += 1
        else:
            self.numbers += 1
            self.low, self.high = min(self.low, value), max(self.high, value)
            self.mean += (value - self.mean) / self.numbers

    def summary(self) -> dict[str, object]:
        """Return the column's entry in profile.json."""
        entry: dict[str, object] = {"name": self.name, "empty": self.empty}
        if self.numbers and not self.texts:
            entry.update(min=self.low, max=self.high, mean=self.mean)
        return entry


def read(lines: Iterable[str], delimiter: str) -> tuple[int, list[Column]]:
    """Return the number of rows below the header, and the columns."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    rows = filter(None, reader)  # a blank line is no row
    columns = [Column(name) for name in next(rows, [])]
    if not columns:
        raise csv.Error("the file is empty")
    if len(columns) == 1 and (other := set(columns[0].name) & set(",;\t")):
        raise csv.Error(f"it has one column; try --delimiter {min(other)!r}")
    count = 0
    for row in rows:
        if len(row) != len(columns):
            raise csv.Error(
                f"line {reader.line_num} has {len(row)} cells, not {len(columns)}"
            )
        count += 1
        for index, cell in enumerate(row):
            columns[index].add(cell)
    return count, columns


def main() -> None:
    """Exit with one line on stderr if the file cannot be profiled."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--delimiter", default=",", choices=[",", ";", "|", "\\t"])
    args = parser.parse_args()
    try:
        # utf-8-sig also reads the byte order mark that Excel writes.
        with args.file.open(encoding="utf-8-sig", newline="") as lines:
            count, columns = read(lines, args.delimiter.replace("\\t", "\t"))
    except UnicodeDecodeError:
        sys.exit(f"{args.file.name} is not UTF-8; save it as CSV UTF-8")
    except (OSError, csv.Error) as error:
        sys.exit(f"{args.file.name}: {error}")

    profile = {"rows": count, "columns": [column.summary() for column in columns]}
    output = Path(os.environ.get("SKILL_OUTPUT_DIR", "."), "profile.json")
    text = json.dumps(profile, indent=2, ensure_ascii=False)
    output.write_text(text + "\n", encoding="utf-8")
    print(f"Profiled {args.file.name}: {count} rows, {len(columns)} columns")


if __name__ == "__main__":
    main()
