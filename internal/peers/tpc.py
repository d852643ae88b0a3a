"""TPC-H and TPC-DS at scale factor 1, with their queries, from DuckDB's generators."""

import json
import math
import os
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from harness import Bench

HERE = Path(__file__).parent
SUITES = {"h": "TPC-H", "ds": "TPC-DS"}

type Cell = tuple[int, float | str]


def tables(bench: Bench, suite: str) -> Path:
    """Returns a folder with a subfolder of Parquet for each table, and tables.plan, which declares them."""

    def generate(folder: Path) -> None:
        subprocess.run(["go", "run", ".", suite, "1", folder], cwd=HERE / "generate", env=os.environ | {"CGO_ENABLED": "1"}, check=True)

    return replace(bench, data=bench.data.parent / "tpc").generated(suite, generate)


def queries(folder: Path) -> dict[str, str]:
    entries = map(json.loads, (folder / "queries.json").read_text().splitlines())
    return {f"q{entry['query_nr']:02}": entry["query"].strip().rstrip(";") for entry in entries}


def same_rows(ours: Iterable[Sequence[object]], theirs: Iterable[Sequence[object]]) -> bool:
    """Compares bags of rows, with numbers to five places or one part in a million."""

    def cell(value: object) -> Cell:
        if value is None:
            return 0, ""
        try:
            return 1, float(str(value))
        except ValueError:
            return 2, str(value)

    def close(a: Cell, b: Cell) -> bool:
        return a == b or a[0] == b[0] == 1 and math.isclose(float(a[1]), float(b[1]), rel_tol=1e-6, abs_tol=1e-5)

    # Sorted, a row's match is almost always the first that is left.
    rows, left = (sorted([cell(value) for value in row] for row in side) for side in (ours, theirs))
    left.reverse()
    for row in rows:
        match = next((i for i in reversed(range(len(left))) if len(left[i]) == len(row) and all(map(close, row, left[i]))), None)
        if match is None:
            return False
        del left[match]
    return not left
