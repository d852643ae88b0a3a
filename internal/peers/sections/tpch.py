"""Plans and runs the 22 TPC-H Substrait plans, over the test tables repeated to about scale factor 1."""

import json
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import duckdb
import pyarrow
import pyarrow.parquet

from harness import ROOT, Bench, print_table, python
from harness import run as run_command

TPCH = ROOT / "testdata" / "tpch"
PLANS = sorted((TPCH / "substrait").glob("q*.pb"))
COPIES = 100
ROW_GROUP_ROWS = 1 << 17

# Each copy's keys are shifted past those of the copy before.
KEY_SPANS = {"orderkey": 60_000, "custkey": 1_500, "partkey": 2_000, "suppkey": 100}
FILES = {"lineitem": 10, "orders": 5, "partsupp": 2, "part": 2, "customer": 2, "supplier": 1, "nation": 1, "region": 1}
RANGE_KEYS = {"lineitem": "l_orderkey", "orders": "o_orderkey"}


@dataclass(frozen=True)
class Measurement:
    """One query in one engine."""

    seconds: float
    cpu_seconds: float
    rows: list[list[str]] | None


class Node(TypedDict, total=False):
    """The part of explain analyze that is read here."""

    rows_routed: int
    children: list["Node"]


def write_tables(folder: Path) -> None:
    duckdb.sql("set enable_progress_bar = false")
    for table, files in FILES.items():
        (folder / table).mkdir(exist_ok=True)
        original = pyarrow.parquet.read_table(TPCH / "sf0.01" / f"{table}.parquet")
        spans = {name: KEY_SPANS[name.split("_")[1]] for name in original.column_names if name.split("_")[1] in KEY_SPANS}
        copies = COPIES // files if spans else 1
        for i in range(files):
            parts = []
            for copy in range(i * copies, (i + 1) * copies):
                columns = ", ".join(f"{name} + {spans[name] * copy} as {name}" if name in spans else name for name in original.column_names)
                parts.append(pyarrow.table(duckdb.from_arrow(original).project(columns)))
            pyarrow.parquet.write_table(pyarrow.concat_tables(parts), folder / table / f"{i:02}.parquet", row_group_size=ROW_GROUP_ROWS)


def declarations(ranged: bool) -> str:
    """If ranged, each of the 5 ranges of orders holds two of the 10 of lineitem."""
    script = ""
    for table, files in FILES.items():
        script += f"table {table} from '{table}'"
        if ranged and table in RANGE_KEYS:
            splits = ", ".join(str(KEY_SPANS["orderkey"] * COPIES * i // files + 1) for i in range(1, files))
            script += f" partitioned by range({RANGE_KEYS[table]}) splits ({splits})"
        script += ";\n"
    return script


def fastest(bench: Bench, commands: Mapping[str, Sequence[str | Path]]) -> dict[str, list[Measurement]]:
    """Returns each contender's fastest measurement of each query."""
    best = {}
    for name, samples in bench.race(commands).items():
        runs = [[Measurement(**json.loads(line)) for line in sample.output.splitlines()] for sample in samples]
        best[name] = [min(query, key=lambda m: m.seconds) for query in zip(*runs, strict=True)]
    return best


def same_cell(a: str, b: str) -> bool:
    try:
        return math.isclose(float(a), float(b), rel_tol=1e-9, abs_tol=2e-6)
    except ValueError:
        return a == b


def check_answers(query: str, ours: Measurement, theirs: Measurement) -> None:
    """The copies tie in every sort, so the queries with a limit may keep different rows, and are compared by count."""
    a, b = sorted(ours.rows or []), sorted(theirs.rows or [])
    cut_among_ties = query in ("q02", "q03", "q10", "q18", "q21")
    if len(a) != len(b) or not (cut_among_ties or all(all(map(same_cell, x, y)) for x, y in zip(a, b, strict=True))):
        raise SystemExit(f"{query}: DataFusion answers {b[:3]} ({len(b)} rows), Unshuffle {a[:3]} ({len(a)} rows)")


def print_times(best: Mapping[str, list[Measurement]], ratios: Mapping[str, tuple[str, str]]) -> None:
    """Prints milliseconds, and the named ratios between contenders."""
    columns = {name: [1000 * m.seconds for m in queries] for name, queries in best.items()}
    columns |= {name: [a / b for a, b in zip(columns[top], columns[bottom], strict=True)] for name, (top, bottom) in ratios.items()}
    rows = [[plan.stem] + [f"{column[i]:.2f}" for column in columns.values()] for i, plan in enumerate(PLANS)]
    rows.append(["geometric mean"] + [f"{statistics.geometric_mean(column):.2f}" for column in columns.values()])
    print_table(["query", *columns], rows)


def routed(node: Node) -> int:
    return node.get("rows_routed", 0) + sum(map(routed, node["children"]))


def print_rows_routed(bench: Bench, ranged: Path) -> None:
    columns = {}
    for broadcast in ("", "set broadcast_rows = 0;"):
        for relationships in ("on", "off"):
            script = f"set target_partitions = 5; set layout_relationships = {relationships}; {broadcast}"
            script += "".join(f"explain analyze substrait '{plan}';" for plan in PLANS)
            output = run_command([bench.planrepl, "--format", "json", ranged, "-c", script]).output
            columns[relationships + (", no broadcast" if broadcast else "")] = [routed(json.loads(line)) for line in output.splitlines()]
    rows = [[plan.stem] + [f"{column[i]:,}" for column in columns.values()] for i, plan in enumerate(PLANS)]
    print_table(["query", *columns], [*rows, ["total"] + [f"{sum(column):,}" for column in columns.values()]])


def run(bench: Bench) -> None:
    folder = bench.generated("sf1", write_tables)
    plain, ranged, ours = folder / "plain.plan", folder / "ranged.plan", bench.data / "tpch"
    plain.write_text(declarations(ranged=False))
    ranged.write_text(declarations(ranged=True))
    run_command(["go", "build", "-o", ours, "./internal/peers/tpch"])

    def race(mode: str) -> dict[str, list[Measurement]]:
        peer = python(Path(__file__).parents[1] / "tpch_peer.py", mode, folder, *PLANS)
        return fastest(bench, {"DataFusion": peer, "plain": [ours, mode, plain, *PLANS], "ranged": [ours, mode, ranged, *PLANS]})

    print("Unshuffle reads the files as plain tables, and with orders and lineitem declared as 5 and 10 ranges of the order key.\n")
    print("Milliseconds from a Substrait plan's bytes to a physical plan.\n")
    print_times(race("plan"), {f"DataFusion / {name}": ("DataFusion", name) for name in ("plain", "ranged")})

    print("Rows routed by key over the ranged tables, at 5 target partitions, with layout_relationships on and off.\n")
    print_rows_routed(bench, ranged)

    print("Milliseconds to plan and run over Parquet files, inside a process that has opened the tables.\n")
    best = race("run")
    for name in ("plain", "ranged"):
        for plan, measurement, theirs in zip(PLANS, best[name], best["DataFusion"], strict=True):
            check_answers(plan.stem, measurement, theirs)
    print_times(best, {f"{name} / DataFusion": (name, "DataFusion") for name in ("plain", "ranged")})
    print("CPU seconds for all 22: " + ", ".join(f"{name} {sum(m.cpu_seconds for m in queries):.1f}" for name, queries in best.items()) + "\n")
