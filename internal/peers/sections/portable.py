"""Has DataFusion run the portable Substrait export of each TPC-H query, and compares its rows with the answers."""

import csv
import math
from pathlib import Path

import datafusion
from datafusion import substrait

from harness import ROOT, Bench, print_table, run as run_command

TPCH = ROOT / "testdata" / "tpch"
QUERIES = [f"q{number:02}" for number in range(1, 23)]


def run(bench: Bench) -> None:
    """Raises if any query gives other rows."""
    config = datafusion.SessionConfig().set("datafusion.execution.parquet.schema_force_view_types", "false")
    context, script = datafusion.SessionContext(config), ""
    for table in sorted((TPCH / "sf0.01").glob("*.parquet")):
        context.register_parquet(table.stem, str(table))
        script += f"table {table.stem} from '{table}';"
    bench.data.mkdir(parents=True, exist_ok=True)
    for query in QUERIES:
        script += f"export portable substrait '{bench.data / query}.pb' substrait '{TPCH / 'substrait' / query}.pb';"
    run_command([bench.planrepl, "-c", script])

    wrong = [query for query in QUERIES if not _same(_rows(context, bench.data / f"{query}.pb"), _answer(query))]
    print_table(["queries", "right rows in DataFusion"], [[str(len(QUERIES)), str(len(QUERIES) - len(wrong))]])
    if wrong:
        raise AssertionError(f"DataFusion gives other rows for {', '.join(wrong)}")


def _rows(context: datafusion.SessionContext, path: Path) -> list[list[str]]:
    plan = substrait.Consumer.from_substrait_plan(context, substrait.Serde.deserialize_bytes(path.read_bytes()))
    batches = context.create_dataframe_from_logical_plan(plan).collect()
    return [["" if cell is None else str(cell) for cell in row.values()] for batch in batches for row in batch.to_pylist()]


def _answer(query: str) -> list[list[str]]:
    with (TPCH / "answers" / f"{query}.csv").open(newline="") as file:
        return [row or [""] for row in csv.reader(file)][1:]


def _same(got: list[list[str]], want: list[list[str]]) -> bool:
    return len(got) == len(want) and all(
        _same_cell(a, b) for row, answer in zip(got, want, strict=True) for a, b in zip(row, answer, strict=True)
    )


def _same_cell(a: str, b: str) -> bool:
    try:
        return math.isclose(float(a), float(b), abs_tol=1e-5)  # DataFusion cuts a decimal average short
    except ValueError:
        return a == b
