"""What the sections share: their environment, interleaved timing, and tables of results."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Sample:
    """One run of a whole process."""

    seconds: float
    cpu_seconds: float
    output: str


@dataclass(frozen=True)
class Bench:
    """The environment of one section."""

    planrepl: Path
    data: Path  # the section's own folder, kept between runs
    rounds: int

    def generated(self, name: str, write: Callable[[Path], None]) -> Path:
        """Returns a folder of data, calling write to fill it unless an earlier run finished doing so."""
        folder, done = self.data / name, self.data / f"{name}.done"
        if not done.exists():
            folder.mkdir(parents=True, exist_ok=True)
            write(folder)
            done.touch()
        return folder

    def race(self, commands: Mapping[str, Sequence[str | Path]]) -> dict[str, list[Sample]]:
        """Runs the commands in turn, round after round, so that noise falls on all alike.

        Each one's samples come fastest first.
        """
        samples: dict[str, list[Sample]] = {name: [] for name in commands}
        for _ in range(self.rounds):
            for name, command in commands.items():
                samples[name].append(run(command))
        return {name: sorted(runs, key=lambda s: s.seconds) for name, runs in samples.items()}


def run(command: Sequence[str | Path]) -> Sample:
    """Runs a command from the root of the repository, and raises if it fails."""
    cpu_before, start = _children_cpu_seconds(), time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True)
    return Sample(time.perf_counter() - start, _children_cpu_seconds() - cpu_before, done.stdout)


def python(script: str | Path, *args: str | Path) -> list[str | Path]:
    """Returns the command that runs a script in the environment that holds the peers."""
    return [sys.executable, script, *args]


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints a Markdown table."""
    widths = [max(len(cell) for cell in column) for column in zip(header, *rows, strict=True)]
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print(flush=True)


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
