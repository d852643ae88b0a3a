"""Rows moved on TPC-H and TPC-DS beside Spark's, the quality of the estimates, and speed beside DuckDB."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

import duckdb

import tpc
from harness import Bench, print_table
from harness import run as run_command

WORKERS = 16
FLOOR = 10_000  # added to both sides of a ratio of rows moved, so that a few rows more or less do not count


class Node(TypedDict):
    """The part of explain analyze that is read here."""

    op: str
    rows: int
    estimated_rows: float
    children: list["Node"]


def join_errors(node: Node) -> Iterator[float]:
    """The factor by which each join's estimate is off, with 100 rows added to both."""
    if node["op"].endswith("Join"):
        ratio = (node["estimated_rows"] + 100) / (node["rows"] + 100)
        yield max(ratio, 1 / ratio)
    for child in node["children"]:
        yield from join_errors(child)


def measure(bench: Bench, suite: str, folder: Path) -> None:
    planrepl = [bench.planrepl, "--format", "json", folder / "tables.plan"]
    queries, spark = tpc.queries(folder), json.loads((tpc.HERE / "spark_moved" / f"{suite}.json").read_text())
    db = duckdb.connect(config={"default_null_order": "nulls_last_on_asc_first_on_desc"})
    for table in filter(Path.is_dir, folder.iterdir()):
        db.read_parquet(str(table / "*.parquet")).create_view(table.name)

    script = bench.data / f"{suite}.plan"
    bench.data.mkdir(parents=True, exist_ok=True)
    script.write_text(f"set target_partitions = {WORKERS}; analyze;\n" + "".join(f"{sql}\n;\nexplain analyze {sql}\n;\n" for sql in queries.values()))
    printed = [value for value in map(json.loads, run_command([*planrepl, script]).output.splitlines()) if "op" in value or "columns" in value]

    rows, moved, errors, speeds = [], [], [], []
    for (name, sql), result, plan in zip(queries.items(), printed[::2], printed[1::2], strict=True):
        ours, theirs = [], []
        for _ in range(bench.rounds):
            sample, start = run_command([*planrepl, "-c", sql]), time.perf_counter()
            want = db.sql(sql).fetchall()
            ours.append(sample.seconds)
            theirs.append(time.perf_counter() - start)
        if not (tpc.same_rows(result["rows"], want) and tpc.same_rows(json.loads(sample.output)["rows"], want)):
            raise SystemExit(f"{tpc.SUITES[suite]} {name} does not give DuckDB's rows")
        speeds.append(min(theirs) / min(ours))
        errors.extend(join_errors(plan))
        best = min((count for count in spark[name].values() if count is not None), default=None)
        if best is not None:
            moved.append((best, plan["rows_moved"]))
        rows.append([name, f"{plan['rows_moved']:,}", "failed" if best is None else f"{best:,}", f"{min(ours):.3f}", f"{speeds[-1]:.2f}"])

    total_theirs, total_ours = map(sum, zip(*moved))
    print_table([tpc.SUITES[suite], "rows moved", "by Spark", "seconds", "DuckDB's time : ours"], [*rows, ["total", f"{total_ours:,}", f"{total_theirs:,}", "", ""]])
    ratios, floors = [(theirs + FLOOR) / (ours + FLOOR) for theirs, ours in moved], FLOOR * len(moved)
    print(f"Spark moves {(total_theirs + floors) / (total_ours + floors):.2f}x in total, {statistics.geometric_mean(ratios):.2f}x as a mean, {min(ratios):.2f}x at worst.")
    print(f"Joins' estimates are off by {statistics.median(errors):.2f}x at the median, and {sorted(errors)[len(errors) * 9 // 10]:.1f}x at the 90th percentile.")
    print(f"Speed is {statistics.geometric_mean(speeds):.2f}x DuckDB's as a geometric mean, and {min(speeds):.2f}x at worst.\n")


def run(bench: Bench) -> None:
    for suite in tpc.SUITES:
        measure(bench, suite, tpc.tables(bench, suite))
