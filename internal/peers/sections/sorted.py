"""Joins 16 million rows in 64 sorted Parquet files to 8 million in 32 and sums by key, beside a plain read of those files."""

import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import Bench, print_table
from sections.join import PIPELINE, Shape

SHAPES = (
    Shape("dense", shuffled=False, keys=8_000_000, files=32),
    Shape("sparse", stride=1_000_003, shuffled=False, keys=8_000_000, files=32),
    Shape("sparse-large-files", stride=1_000_003, shuffled=False, keys=8_000_000, files=2),
)

# Statistics cannot answer a sum, so every value is decoded.
READ = "scan a | aggregate avg(k) as k, sum(va) as v; scan b | aggregate avg(k) as k, sum(vb) as v"


@dataclass(frozen=True)
class Case:
    name: str
    settings: str
    query: str = PIPELINE


CASES = (
    Case("plain read", "set check_layouts = off;", READ),
    Case("query", ""),
    Case("query, no check", "set check_layouts = off;"),
    Case("query, hash tables", "set sorted_operators = off;"),
    Case("query, relationships off", "set layout_relationships = off;"),
)


def peak_megabytes(command: list[str | Path]) -> float:
    """Polls the process, since the peak that wait4 reports would start at this process's own size."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if found := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1])
            time.sleep(0.002)
    return peak / 1024


def measure(bench: Bench, shape: Shape) -> list[list[str]]:
    folder = bench.generated(shape.name, shape.write)
    tables = "".join(
        f"table {name} from '{folder / name}' partitioned by range(k) splits ({shape.splits(files)}) sorted by (k);"
        for name, files in (("a", 2 * shape.files), ("b", shape.files))
    )
    commands: dict[str, list[str | Path]] = {
        case.name: [bench.planrepl, "--format", "csv", "-c", case.settings + tables + case.query] for case in CASES
    }
    samples = bench.race(commands)
    if len({samples[case.name][0].output for case in CASES[1:]}) != 1:
        raise SystemExit(f"{shape.name}: the answers differ")
    seconds = {name: runs[0].seconds for name, runs in samples.items()}
    cpu = {name: min(run.cpu_seconds for run in runs) for name, runs in samples.items()}
    read = CASES[0].name
    return [
        [shape.name, name, f"{seconds[name]:.3f}", f"{seconds[name] / seconds[read]:.2f}", f"{cpu[name]:.3f}",
         f"{cpu[name] / cpu[read]:.2f}", f"{peak_megabytes(command):.0f}"]
        for name, command in commands.items()
    ]


def run(bench: Bench) -> None:
    header = ["keys", "case", "seconds", "/ read", "CPU seconds", "/ read", "peak resident MB"]
    print_table(header, [row for shape in SHAPES for row in measure(bench, shape)])
