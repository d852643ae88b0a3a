"""Repartitions 256 MB of rows under a 32 MB limit, prints them as CSV, and reports the resident memory."""

import re
import subprocess
import time
from pathlib import Path

import duckdb

from harness import Bench, print_table

ROWS = 4_194_304  # of 64 bytes in Arrow: two numbers, and a string of 44 bytes with its offset
FILES = 4
LAYOUTS = ("hash(k) into 16", "hash(k) into 200", "range(v) into 16", "round_robin into 16")


def write(folder: Path) -> None:
    duckdb.sql("set enable_progress_bar = false")
    for i in range(FILES):
        duckdb.sql(f"""copy (select n as k, random() as v, md5(n::varchar) || '-of-the-rows' as s
                             from range({i}, {ROWS}, {FILES}) as rows(n)) to '{folder / f"{i}.parquet"}'""")


def measure(planrepl: Path, folder: Path, stage: str) -> list[str]:
    script = f"set memory_limit = '32MB'; table t from '{folder}'; scan t | {stage}"
    start, lines, peak = time.perf_counter(), 0, 0
    with subprocess.Popen([planrepl, "--format", "csv", "-c", script], stdout=subprocess.PIPE) as process:
        while process.stdout and (chunk := process.stdout.read(1 << 20)):
            lines += chunk.count(b"\n")
            # The peak that wait4 reports would start at this process's own size.
            if found := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1])
    if process.returncode != 0 or lines != ROWS + 1:
        raise SystemExit(f"{stage}: status {process.returncode} after {lines} lines")
    return [stage, f"{peak / 1024:.0f}", f"{time.perf_counter() - start:.1f}"]


def run(bench: Bench) -> None:
    folder = bench.generated("rows", write)
    stages = [f"repartition {layout}" for layout in LAYOUTS] + ["sort v"]
    print_table(["stage", "peak resident MB", "seconds"], [measure(bench.planrepl, folder, stage) for stage in stages])
