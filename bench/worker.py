"""A process for one runtime.

Runtimes keep their threads spinning between calls, and bring libraries that clash. So each has its
own process, which is stopped whenever it is not the one being measured.
"""

import ctypes
import gc
import multiprocessing
import os
import re
import signal
import statistics
import time
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from bench import runtimes
from bench.case import Case
from models.classical import as_array
from models.store import Array

PR_SET_PDEATHSIG = 1


class WorkerError(Exception):
    pass


@dataclass(frozen=True)
class Loaded:
    outputs: list[Array]
    """What the call that will be timed gave."""
    seconds: float
    """From loading to the first result."""
    peak_bytes: int
    """How far resident memory rose in that time, mapped files included."""
    version: str


def _memory(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024


def _aligned_copy(array: Any) -> Any:
    """Strings, sequences and maps stay as they are."""
    if not isinstance(array, np.ndarray) or array.dtype == object:
        return array
    copy = runtimes.aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


class _Server:
    def __init__(self, name: str, threads: int, kernels: str) -> None:
        self.name, self.threads, self.kernels = name, threads, kernels
        self.call: runtimes.Call | None = None
        self.keep: object = None

    def load(self, case: Case) -> Loaded:
        self.call = self.keep = None
        gc.collect()
        runtime = runtimes.find(self.name)(self.threads, self.kernels)
        case = replace(case, feeds={name: _aligned_copy(x) for name, x in case.feeds.items()})

        Path("/proc/self/clear_refs").write_text("5")  # Restarts the record of the peak.
        resident, start = _memory("VmRSS"), time.perf_counter()
        first = runtime.load(case)
        seconds, peak = time.perf_counter() - start, _memory("VmHWM") - resident

        if case.script:
            copies = [np.array(as_array(y)) for y in first]
            self.call, self.keep = case.script.start(runtime.run), (runtime, case)
            return Loaded(copies[case.first_checked :], seconds, peak, runtime.version)
        outputs = [runtimes.aligned_zeros(y.shape, y.dtype) for y in first]
        self.call, self.keep = runtime.bind(outputs), (runtime, case, outputs)
        self.call()
        return Loaded(outputs, seconds, peak, runtime.version)

    def time(self, duration: float) -> float:
        """The median time of the calls that fit in `duration`, or of one longer call."""
        call, clock = self.call, time.perf_counter
        samples: list[float] = []
        assert call is not None
        end = clock() + duration
        while (start := clock()) < end or not samples:
            call()
            samples.append(clock() - start)
        # The first call wakes the threads and refills the caches.
        return statistics.median(samples[1:] or samples)


def _serve(connection: Connection, name: str, threads: int, kernels: str) -> None:
    # A stopped process would otherwise outlive a parent that is killed.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    os.environ["OMP_NUM_THREADS"] = str(threads)
    gc.disable()
    server = _Server(name, threads, kernels)
    while True:
        method, argument = connection.recv()
        try:
            connection.send(getattr(server, method)(argument))
        except Exception as error:
            connection.send(WorkerError(" ".join(str(error).split())))


class Worker:
    """Starts on first use, and again after a crash or `close`."""

    def __init__(self, runtime: str, threads: int, kernels: str) -> None:
        self._arguments = (runtime, threads, kernels)
        self._process: Any = None

    def _ask(self, method: str, argument: object) -> Any:
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, *self._arguments))
            self._process.start()
            theirs.close()
        os.kill(self._process.pid, signal.SIGCONT)
        try:
            self._connection.send((method, argument))
            answer = self._connection.recv()
        except (EOFError, OSError):
            self._process.join()
            status, self._process = self._process.exitcode, None
            raise WorkerError(f"crashed with status {status}") from None
        os.kill(self._process.pid, signal.SIGSTOP)
        if isinstance(answer, WorkerError):
            raise answer
        return answer

    def load(self, case: Case) -> Loaded:
        loaded: Loaded = self._ask("load", case)
        return loaded

    def time(self, duration: float) -> float:
        return float(self._ask("time", duration))

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None
