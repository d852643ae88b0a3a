"""DataFusion's side of the TPC-H section: tpch_peer.py plan|run FOLDER PLAN...

Each subfolder of FOLDER is a table of Parquet files. It prints what the Go command in tpch/ does.
"""

import json
import sys
import time
from pathlib import Path

import pyarrow.dataset
from datafusion import DataFrame, SessionConfig, SessionContext
from datafusion.substrait import Consumer, Serde

PLANNING_ROUNDS = 30


def load(context: SessionContext, data: bytes) -> DataFrame:
    return context.create_dataframe_from_logical_plan(Consumer.from_substrait_plan(context, Serde.deserialize_bytes(data)))


def time_planning(context: SessionContext, data: bytes) -> dict[str, object]:
    """Counts CPU time, because a plan that takes milliseconds is seldom finished within one turn on a busy core."""
    seconds = []
    for _ in range(PLANNING_ROUNDS):
        start = time.process_time()
        load(context, data).execution_plan()
        seconds.append(time.process_time() - start)
    return {"seconds": min(seconds), "cpu_seconds": 0, "rows": []}


def time_run(context: SessionContext, data: bytes) -> dict[str, object]:
    start, start_cpu = time.perf_counter(), time.process_time()
    batches = load(context, data).collect()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    rows = [["null" if value is None else str(value) for value in row.values()] for batch in batches for row in batch.to_pylist()]
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "rows": rows}


def main(mode: str, folder: Path, plans: list[Path]) -> None:
    # DataFusion refuses the plans, which declare plain strings, over tables of string views.
    context = SessionContext(SessionConfig().set("datafusion.execution.parquet.schema_force_view_types", "false"))
    for table in filter(Path.is_dir, folder.iterdir()):
        if mode == "plan":  # in memory, so that listing files is not counted against it
            context.register_record_batches(table.name, [pyarrow.dataset.dataset(table).head(1000).to_batches()])
        else:
            context.register_parquet(table.name, f"{table}/")
    for plan in plans:
        print(json.dumps((time_planning if mode == "plan" else time_run)(context, plan.read_bytes())))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [Path(arg) for arg in sys.argv[3:]])
