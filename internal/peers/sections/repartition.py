"""Hash-repartitions rows of (int64 key, float64, string) held in memory, on one core and on all."""

import os
import re
import subprocess
import sys
import time

import datafusion
import duckdb
import pyarrow

from harness import ROOT, Bench, print_table, python

# The same counts and distributions as BenchmarkHashRepartition in exec/internal/exchange.
INPUTS, ROWS, BATCH_ROWS, OUTPUTS, RUNS = 4, 1 << 22, 8192, (16, 200), 7
UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}


def partitions() -> list[list[pyarrow.RecordBatch]]:
    duckdb.sql("set enable_progress_bar = false")
    rows = pyarrow.table(duckdb.sql(f"""
        select (hash(n) % 4294967296::ubigint)::bigint as k, random() as v,
               'value-' || hash(n, 1) % (10 * 2 ** (hash(n, 2) % 40))::ubigint as s
        from range({ROWS}) as rows(n)"""))
    batches = rows.combine_chunks().to_batches(BATCH_ROWS)
    return [batches[i::INPUTS] for i in range(INPUTS)]


def time_datafusion() -> None:
    """Prints the least nanoseconds a row for each number of outputs.

    DataFusion drops a repartition that nothing needs. So the rows feed a partitioned join that matches
    none of them, and the time that the join reports for itself is taken off.
    """
    rows = partitions()
    for outputs in OUTPUTS:
        config = datafusion.SessionConfig().with_target_partitions(outputs)
        for setting, value in (
            ("hash_join_single_partition_threshold", "0"),
            ("hash_join_single_partition_threshold_rows", "0"),
            ("enable_round_robin_repartition", "false"),
        ):
            config = config.set(f"datafusion.optimizer.{setting}", value)
        context = datafusion.SessionContext(config)
        context.register_record_batches("t", rows)
        context.register_record_batches("unmatched", [[pyarrow.record_batch({"j": [-1]})]])
        seconds = []
        for _ in range(RUNS):
            query = context.sql("explain analyze select t.* from unmatched join t on j = k")
            start = time.perf_counter()
            result = query.collect()
            elapsed = time.perf_counter() - start
            plan = result[0]["plan"][0].as_py()
            join = re.search(r"join_time=([\d.]+)(.?s)", plan)
            if not join or f"Hash([k@0], {outputs})" not in plan:
                raise SystemExit(f"DataFusion did not repartition:\n{plan}")
            seconds.append(elapsed - float(join[1]) * UNITS[join[2]] / len(os.sched_getaffinity(0)))
        print(min(seconds) * 1e9 / ROWS)


def run(bench: Bench) -> None:
    bench.data.mkdir(parents=True, exist_ok=True)
    binary = bench.data / "exchange.test"
    subprocess.run(["go", "test", "-c", "-o", binary, "./exec/internal/exchange"], cwd=ROOT, check=True)
    ours = [binary, "-test.run=^$", "-test.bench=HashRepartition/copy|HashRepartition/into/together", "-test.benchtime=1x"]
    theirs = python("-c", f"import sys; sys.path = {sys.path!r}; import {__name__} as s; s.time_datafusion()")

    table = []
    cores = os.sched_getaffinity(0)
    for allowed in ({min(cores)}, cores):
        os.sched_setaffinity(0, allowed)  # the commands inherit it, and size their thread pools by it
        samples = bench.race({"ours": ours, "theirs": theirs})
        for i, outputs in enumerate(OUTPUTS):
            peer = min(float(s.output.split()[i]) for s in samples["theirs"])
            table.append([str(len(allowed)), str(outputs), f"{peer:.1f}"])
            for variant in ("together", "together-go-allocator"):
                line = rf"into={outputs}/{variant}(?:-\d+)?\s+1\s+([\d.]+) ns/row"
                mine = min(float(found) for s in samples["ours"] for found in re.findall(line, s.output))
                table[-1].append(f"{mine:.1f} ({peer / mine:.2f})")
            copies = (float(found) for s in samples["ours"] for found in re.findall(r"copy(?:-\d+)?\s+1\s+([\d.]+) ns/row", s.output))
            table[-1].append(f"{min(copies):.1f}")
    print("Nanoseconds a row; in brackets, DataFusion's time over that one.\n")
    print_table(["cores", "outputs", "DataFusion", "Unshuffle, as in planrepl", "with Go's allocator", "a plain copy"], table)
