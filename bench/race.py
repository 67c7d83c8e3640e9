"""Checks several runtimes' outputs, then times them in interleaved rounds."""

import statistics
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from bench import runtimes
from bench.problems import Problem
from bench.worker import Loaded, Worker, WorkerError
from models.compare import MismatchError, compare

# By column of the table: the runtime, and what it runs.
Entries = Mapping[str, tuple[str, Problem]]


@dataclass
class Race:
    threads: int
    kernels: str
    quick: bool
    only: Iterable[str]
    """The runtimes that may take part."""
    versions: dict[str, str] = field(default_factory=dict)
    tarn_failed: bool = False
    _workers: dict[tuple[str, str], Worker] = field(default_factory=dict)

    def _worker(self, column: str, runtime: str) -> Worker:
        worker = Worker(runtime, self.threads, self.kernels)
        return self._workers.setdefault((column, runtime), worker)

    def load(self, row: str, entries: Entries) -> dict[str, Loaded]:
        """Loads every entry, and returns those that give the right outputs."""
        ready = {}
        for column, (runtime, problem) in entries.items():
            if runtime not in self.only:
                continue
            try:
                loaded = self._worker(column, runtime).load(problem.case)
                if runtime not in runtimes.YARDSTICKS:
                    if problem.expected:
                        compare(loaded.outputs, problem.expected, problem.tolerance)
                    self.versions[runtime] = loaded.version
                ready[column] = loaded
            except (WorkerError, MismatchError) as error:
                self.tarn_failed |= runtime == "tarn"
                print(f"{row}: {runtime} is left out: {str(error)[-200:]}", file=sys.stderr)
        return ready

    def time(
        self, entries: Entries, ready: Iterable[str], rounds: int, turn: float
    ) -> dict[str, float]:
        """Median seconds a call, over `rounds` turns of `turn` seconds for each loaded entry."""
        order = list(ready)
        samples: dict[str, list[float]] = {column: [] for column in order}
        for _ in range(3 if self.quick else rounds):
            for column in order:
                worker = self._worker(column, entries[column][0])
                samples[column].append(worker.time(turn / 2 if self.quick else turn))
            order = order[1:] + order[:1]
        return {column: statistics.median(times) for column, times in samples.items()}

    def run(self, row: str, entries: Entries, rounds: int, turn: float) -> dict[str, float]:
        return self.time(entries, self.load(row, entries), rounds, turn)

    def close(self) -> None:
        """Ends the workers, so that the next load has fresh processes."""
        for worker in self._workers.values():
            worker.close()
