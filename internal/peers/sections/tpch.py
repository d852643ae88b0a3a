"""Plans and runs the 22 TPC-H Substrait plans beside DataFusion, and plans TPC-DS from its SQL."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import tpc
from harness import ROOT, Bench, print_table, python
from harness import run as run_command

PLANS = sorted((ROOT / "testdata" / "tpch" / "substrait").glob("q*.pb"))


@dataclass(frozen=True)
class Measurement:
    """One query in one engine."""

    seconds: float
    cpu_seconds: float
    rows: list[list[str]] | None


def fastest(bench: Bench, commands: Mapping[str, Sequence[str | Path]]) -> dict[str, list[Measurement]]:
    """Returns each contender's fastest measurement of each query."""
    best = {}
    for name, samples in bench.race(commands).items():
        runs = [[Measurement(**json.loads(line)) for line in sample.output.splitlines()] for sample in samples]
        best[name] = [min(query, key=lambda m: m.seconds) for query in zip(*runs, strict=True)]
    return best


def print_times(best: Mapping[str, list[Measurement]], ratios: Mapping[str, tuple[str, str]]) -> None:
    """Prints milliseconds, and the named ratios between contenders."""
    columns = {name: [1000 * m.seconds for m in queries] for name, queries in best.items()}
    columns |= {name: [a / b for a, b in zip(columns[top], columns[bottom], strict=True)] for name, (top, bottom) in ratios.items()}
    rows = [[plan.stem] + [f"{column[i]:.2f}" for column in columns.values()] for i, plan in enumerate(PLANS)]
    rows.append(["geometric mean"] + [f"{statistics.geometric_mean(column):.2f}" for column in columns.values()])
    print_table(["query", *columns], rows)


def print_tpcds_planning(bench: Bench, ours: Path) -> None:
    folder = tpc.tables(bench, "ds")
    paths = {name: bench.data / f"{name}.sql" for name in tpc.queries(folder)}
    for name, sql in tpc.queries(folder).items():
        paths[name].write_text(sql)
    analyzed = bench.data / "analyzed.plan"
    analyzed.write_text(f"\\load {folder / 'tables.plan'}\nset target_partitions = 16; analyze")
    lines = run_command([ours, "plan", analyzed, *paths.values()]).output.splitlines()
    times = {name: 1000 * json.loads(line)["seconds"] for name, line in zip(paths, lines, strict=True)}
    slowest = max(times, key=times.__getitem__)
    print(f"TPC-DS, from SQL to a physical plan after analyze: {statistics.geometric_mean(times.values()):.1f} ms as a geometric mean, and {times[slowest]:.0f} ms for {slowest}.\n")


def run(bench: Bench) -> None:
    folder, ours = tpc.tables(bench, "h"), bench.data / "tpch"
    run_command(["go", "build", "-o", ours, "./internal/peers/tpch"])

    def race(mode: str) -> dict[str, list[Measurement]]:
        peer = python(Path(__file__).parents[1] / "tpch_peer.py", mode, folder, *PLANS)
        return fastest(bench, {"DataFusion": peer, "Unshuffle": [ours, mode, folder / "tables.plan", *PLANS]})

    ratio = {"DataFusion : ours": ("DataFusion", "Unshuffle")}
    print("Milliseconds from a Substrait plan's bytes to a physical plan.\n")
    print_times(race("plan"), ratio)
    print_tpcds_planning(bench, ours)

    print("Milliseconds to plan and run over Parquet files, inside a process that has opened the tables.\n")
    best = race("run")
    for plan, measurement, theirs in zip(PLANS, best["Unshuffle"], best["DataFusion"], strict=True):
        if not tpc.same_rows(measurement.rows or [], theirs.rows or []):
            raise SystemExit(f"{plan.stem} does not give DataFusion's rows")
    print_times(best, ratio)
