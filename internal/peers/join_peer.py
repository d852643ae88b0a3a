"""Runs SQL over folders of Parquet files in one peer: join_peer.py ENGINE SQL FOLDER...

Each folder is a table of its name. Prints the first row, then the seconds spent after the imports.
"""

import sys
import time
from pathlib import Path


def in_datafusion(sql: str, folders: list[Path]) -> tuple[list[int], float]:
    import datafusion

    start = time.perf_counter()
    context = datafusion.SessionContext()
    for folder in folders:
        context.register_parquet(folder.name, f"{folder}/")
    row = list(context.sql(sql).to_pylist()[0].values())
    return row, time.perf_counter() - start


def in_duckdb(sql: str, folders: list[Path]) -> tuple[list[int], float]:
    import duckdb

    start = time.perf_counter()
    connection = duckdb.connect()
    connection.sql("set enable_progress_bar = false")
    for folder in folders:
        connection.read_parquet(f"{folder}/*.parquet").create_view(folder.name)
    row = list(connection.sql(sql).fetchall()[0])
    return row, time.perf_counter() - start


if __name__ == "__main__":
    engine = {"DataFusion": in_datafusion, "DuckDB": in_duckdb}[sys.argv[1]]
    values, seconds = engine(sys.argv[2], [Path(arg) for arg in sys.argv[3:]])
    print(*values, sep=",")
    print(seconds)
