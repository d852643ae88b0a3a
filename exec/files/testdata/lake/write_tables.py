"""Writes lake tables with each format's own library: write_tables.py hive|delta|iceberg FOLDER.

Beside each table NAME goes NAME.parquet, with the rows that the same library reads back.
"""

import datetime as dt
import decimal
import random
import sys
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

RANDOM = random.Random(17)
CITIES = ["Oslo", "São Paulo", "a=b/c", "100%", "notes.md", "x" * 40 + "é", None]
SCHEMA = pa.schema([
    ("id", pa.int64()), ("at", pa.timestamp("us")), ("instant", pa.timestamp("us", "UTC")), ("day", pa.date32()),
    ("city", pa.string()), ("size", pa.int32()), ("price", pa.decimal128(9, 2)), ("ratio", pa.float64()), ("open", pa.bool_()),
    ("tags", pa.list_(pa.string())), ("place", pa.struct([("x", pa.int32()), ("y", pa.string())])),
])


def sometimes[T](value: T) -> T | None:
    return None if RANDOM.random() < 0.05 else value


def orders(count: int, first: dt.datetime = dt.datetime(2023, 12, 29)) -> pa.Table:
    rows = []
    for _ in range(count):
        at = first + dt.timedelta(microseconds=RANDOM.randrange(5 * 86_400_000_000))
        rows.append({
            "id": sometimes(RANDOM.randrange(-50, 200)), "at": sometimes(at), "instant": at.replace(tzinfo=dt.UTC),
            "day": sometimes(at.date()), "city": RANDOM.choice(CITIES), "size": RANDOM.randrange(-25, 25),
            "price": sometimes(decimal.Decimal(RANDOM.randrange(-30_000, 30_000)).scaleb(-2)),
            "ratio": sometimes(RANDOM.random()), "open": sometimes(RANDOM.random() < 0.5),
            # No list is empty: delta-rs counts those as nulls, and then reads a file that has only them as nulls.
            "tags": sometimes(["t"] * RANDOM.randrange(1, 3)), "place": sometimes({"x": RANDOM.randrange(9), "y": "here"}),
        })
    return pa.Table.from_pylist(rows, SCHEMA)


def with_note(rows: pa.Table) -> pa.Table:
    return rows.append_column("note", pa.array(["added"] * len(rows)))


def write_hive(folder: Path) -> None:
    for name, keys in {"by_day_city": ["day", "city"], "by_day": ["day"], "by_size": ["size"]}.items():
        batches = [orders(600), with_note(orders(60))]
        for i, rows in enumerate(batches):
            ds.write_dataset(rows, folder / name, format="parquet", partitioning=keys, partitioning_flavor="hive",
                             basename_template=f"batch{i}-{{i}}.parquet", existing_data_behavior="overwrite_or_ignore")
        schema = batches[1].schema
        partitioning = ds.partitioning(pa.schema([schema.field(key) for key in keys]), flavor="hive")
        pq.write_table(ds.dataset(folder / name, schema, partitioning=partitioning).to_table(), folder / f"{name}.parquet")


def write_delta(folder: Path) -> None:
    from deltalake import DeltaTable, write_deltalake

    for name, keys in {"by_day_city": ["day", "city"], "by_day": ["day"], "by_size_open": ["size", "open"], "whole": []}.items():
        path = folder / name
        write_deltalake(path, orders(600), partition_by=keys)
        DeltaTable(path).delete("id % 7 = 0")
        DeltaTable(path).create_checkpoint()
        (path / "_delta_log" / f"{0:020}.json").unlink()
        DeltaTable(path).update({"ratio": "ratio + 1"}, predicate="id < 0")
        write_deltalake(path, with_note(orders(60)), mode="append", schema_mode="merge")
        pq.write_table(DeltaTable(path).to_pyarrow_table(), folder / f"{name}.parquet")


def write_iceberg(folder: Path) -> None:
    from pyiceberg import transforms, types
    from pyiceberg.catalog.sql import SqlCatalog
    from pyiceberg.table import Table

    # pyiceberg's own transforms of single values stand in for those of arrays, which need a package that conda-forge lacks.
    def row_by_row(transform: transforms.Transform, source: types.IcebergType) -> Callable[[pa.Array], pa.Array]:
        def apply(values: pa.Array) -> pa.Array:
            result = values.type if isinstance(transform, transforms.TruncateTransform) else pa.int32()
            if pa.types.is_temporal(values.type):
                values = values.cast(pa.int32() if pa.types.is_date(values.type) else pa.int64())
            return pa.array([transform.transform(source)(v) for v in values.to_pylist()], result)
        return apply

    for kind in "Bucket", "Truncate", "Year", "Month", "Day", "Hour":
        getattr(transforms, kind + "Transform").pyarrow_transform = row_by_row
    catalog = SqlCatalog("tests", uri="sqlite://", warehouse=folder.as_uri())
    catalog.create_namespace("tests")

    def partition(table: Table, fields: dict[str, str]) -> None:
        with table.update_spec() as update:
            for old in table.spec().fields:
                update.remove_field(old.name)
            for column, transform in fields.items():
                update.add_field(column, transforms.parse_transform(transform))

    specs = {
        "by_day_bucket": [{"at": "day", "id": "bucket[8]"}], "by_bucket": [{"id": "bucket[4]"}],
        "by_identity": [{"day": "identity", "city": "identity"}], "by_hour": [{"instant": "hour"}], "by_year": [{"day": "year"}],
        "by_truncate": [{"size": "truncate[10]", "city": "truncate[4]"}], "by_price": [{"price": "truncate[5000]"}],
        "by_text_buckets": [{"city": "bucket[3]", "price": "bucket[4]"}], "by_time_buckets": [{"day": "bucket[3]", "at": "bucket[2]"}],
        "finer": [{"at": "month", "id": "bucket[4]"}, {"at": "day", "id": "bucket[8]"}],
        "unrelated": [{"id": "bucket[4]"}, {"id": "bucket[3]"}], "whole": [{}], "old": [{"at": "day"}],
    }
    for name, history in specs.items():
        table = catalog.create_table(f"tests.{name}", SCHEMA, location=(folder / name).as_uri())
        for fields in history:
            partition(table, fields)
            table.append(orders(400, dt.datetime(1969, 12, 29)) if name == "old" else orders(400))
        if name in ("by_day_bucket", "whole"):
            table.delete("size < -20")
        if name == "whole":
            with table.update_schema() as update:
                update.rename_column("city", "town").rename_column("place.y", "label").delete_column("ratio")
                update.add_column(("place", "z"), types.LongType()).update_column("size", types.LongType())
            with table.update_schema() as update:
                update.add_column("city", types.StringType()).add_column("ratio", types.DoubleType()).move_first("place.z")
            row = {"id": 1, "town": "new", "city": "newer", "size": 2**40, "ratio": 0.5, "place": {"z": 3, "x": 4, "label": "there"}}
            table.append(pa.Table.from_pylist([row], table.schema().as_arrow()))
        pq.write_table(table.scan().to_arrow(), folder / f"{name}.parquet")


if __name__ == "__main__":
    target = Path(sys.argv[2]).resolve()
    target.mkdir(parents=True)
    {"hive": write_hive, "delta": write_delta, "iceberg": write_iceberg}[sys.argv[1]](target)
