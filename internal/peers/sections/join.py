"""Joins 4 million rows in 8 Parquet files to 2 million in 4, both range-partitioned on the key, and sums by key."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.parquet

from harness import Bench, print_table, python

PEERS = ("DataFusion", "DuckDB")

# The groups are counted and summed, so that printing them is not what is measured.
SQL = """select count(*) as n, sum(total) as total
         from (select a.k, sum(va * vb) as total from a join b on a.k = b.k group by a.k) as sums"""
PIPELINE = """scan a | join (scan b) on a.k = b.k | aggregate sum(va * vb) as total by a.k
              | aggregate count(*) as n, sum(total) as total"""


@dataclass(frozen=True)
class Shape:
    """One pair of tables. Table b has each key once, and table a twice."""

    name: str
    stride: int = 1  # the mean gap between keys; a wide one rules out addressing them directly
    shuffled: bool = True
    keys: int = 2_000_000
    files: int = 4  # of b; a has twice as many

    def splits(self, files: int) -> str:
        return ", ".join(str(self.keys * i // files * self.stride) for i in range(1, files))

    def write(self, folder: Path) -> None:
        duckdb.sql("set enable_progress_bar = false")
        for table, files, copies in (("a", 2 * self.files, 2), ("b", self.files, 1)):
            (folder / table).mkdir(exist_ok=True)
            for i in range(files):
                rows = duckdb.sql(f"""
                    select n * {self.stride} + (hash(n) % {self.stride})::bigint as k,
                           (hash(n, copy, '{table}') % 1000)::bigint as v{table}
                    from range({self.keys * i // files}, {self.keys * (i + 1) // files}) as keys(n), range({copies}) as copies(copy)
                    order by {"hash(copy, n)" if self.shuffled else "n"}""")
                pyarrow.parquet.write_table(pyarrow.table(rows), folder / table / f"{i:03}.parquet")

    def script(self) -> str:
        return f"""table a from 'a' partitioned by range(k) splits ({self.splits(2 * self.files)});
                   table b from 'b' partitioned by range(k) splits ({self.splits(self.files)});
                   {PIPELINE};"""


SHAPES = (
    Shape("dense-sorted", shuffled=False),
    Shape("dense-shuffled"),
    Shape("sparse-shuffled", stride=1_000_003),
    Shape("sparse-10x-files", stride=1_000_003, files=40),
    Shape("sparse-10x-rows", stride=1_000_003, keys=20_000_000),
)


def measure(bench: Bench, shape: Shape) -> list[str]:
    folder = bench.generated(shape.name, shape.write)
    script = folder / "join.plan"
    script.write_text(shape.script())
    peer_script = Path(__file__).parents[1] / "join_peer.py"
    samples = bench.race(
        {"Unshuffle": [bench.planrepl, "--format", "csv", script]}
        | {peer: python(peer_script, peer, SQL, folder / "a", folder / "b") for peer in PEERS}
    )
    ours = samples["Unshuffle"][0]
    cells = [shape.name, f"{ours.seconds:.3f}"]
    for peer in PEERS:
        theirs = samples[peer][0]
        if theirs.output.split()[0] != ours.output.split()[1]:
            raise SystemExit(f"{shape.name}: {peer} answers {theirs.output!r}, Unshuffle {ours.output!r}")
        query_seconds = min(float(sample.output.split()[1]) for sample in samples[peer])
        cells += [f"{theirs.seconds:.3f} ({query_seconds:.3f})", f"{theirs.seconds / ours.seconds:.2f}"]
    return cells


def run(bench: Bench) -> None:
    print("Seconds for the whole process; in brackets, a peer's without starting Python and importing it.\n")
    header = ["keys", "Unshuffle"] + [cell for peer in PEERS for cell in (peer, f"{peer} / Unshuffle")]
    print_table(header, [measure(bench, shape) for shape in SHAPES])
