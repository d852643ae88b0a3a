"""Measures Unshuffle beside DataFusion and DuckDB. `make bench-peers` runs it.

A section is a module in sections/ with a function run(bench: Bench) -> None, which prints its results.
"""

import argparse
import importlib
import importlib.metadata
import os
import pkgutil
from pathlib import Path

from harness import ROOT, Bench, run


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "sections")])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=known, help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each contender; the fastest counts")
    parser.add_argument("--data", type=Path, default=ROOT / ".cache" / "peers-data", help="where to keep generated data")
    args = parser.parse_args()

    planrepl = ROOT / ".cache" / "planrepl"
    run(["go", "build", "-o", planrepl, "./cmd/planrepl"])
    versions = ", ".join(f"{peer} {importlib.metadata.version(peer)}" for peer in ("datafusion", "duckdb"))
    print(f"{versions}; {os.cpu_count()} CPUs; fastest of {args.rounds} interleaved runs\n")
    for name in args.sections or known:
        print(f"## {name}\n", flush=True)
        importlib.import_module(f"sections.{name}").run(Bench(planrepl, args.data.resolve() / name, args.rounds))


if __name__ == "__main__":
    main()
