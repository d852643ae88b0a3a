"""Writes NAME.pb, DataFusion 44's Substrait plan, and NAME.csv, its answer, for each query of queries.sql."""

import csv
import re
from pathlib import Path

from datafusion import SessionConfig, SessionContext
from datafusion.substrait import Producer

HERE = Path(__file__).resolve().parent


def main() -> None:
    context = SessionContext(SessionConfig().with_target_partitions(1))
    for table in (HERE.parents[3] / "testdata" / "tpch" / "sf0.01").glob("*.parquet"):
        context.register_parquet(table.stem, str(table))
    for name, sql in re.findall(r"^-- (\w+)\n(.+);$", (HERE / "queries.sql").read_text(), re.MULTILINE):
        query = context.sql(sql)
        (HERE / f"{name}.pb").write_bytes(Producer.to_substrait_plan(query.optimized_logical_plan(), context).encode())
        with (HERE / f"{name}.csv").open("w", newline="") as file:
            answer = csv.writer(file, lineterminator="\n")
            answer.writerow(query.schema().names)
            for row in (row for batch in query.collect() for row in batch.to_pylist()):
                answer.writerow(str(value).lower() if isinstance(value, bool) else value for value in row.values())


if __name__ == "__main__":
    main()
