"""Measures Tarn beside its peers, and prints Markdown tables. Keep the machine otherwise idle.

suites:
  models        vision models at batch 1, beside ONNX Runtime and OpenVINO
  unseen        the same for architectures that nothing is tuned on
  startup       models' time from loading to the first result, and their peak memory
  batch         Tarn at batch 10 against batch 1
  transformers  transformers and speech models through `run`, beside ONNX Runtime and OpenVINO
  changing      requests whose shapes differ, beside ONNX Runtime
  decoding      language models' prompts and tokens, beside ONNX Runtime
  narrow        8-bit, 4-bit and 16-bit files, beside the peers and their float32 originals
  classical     forests and boosted trees at batch 1 and 1,000, beside ONNX Runtime
  pooling       single pools, also beside PyTorch, oneDNN alone and one pass over the memory
  shapes        the same for plain float32 pools that are drawn at random
  scaling       pooling's cost by window size and input size, and across channels
  operators     every operator alone, beside ONNX Runtime, the slowest first
  values        the same uses with large, tiny, denormal, sorted and equal values
  sizes         the same uses with ten times the input
"""

import argparse
import json
import os
import platform
import random
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

from bench import chart, runtimes, workloads
from bench.draw import draw_pools
from bench.operators import USES
from bench.race import Race
from bench.suites import classical, narrow, networks, operators, pools, sequences
from bench.table import Table
from models import store
from models.unseen import UNSEEN

SUITES: dict[str, tuple[Callable[[Race, list[str]], list[Table]], Iterable[str]]] = {
    "models": (networks.speed, workloads.VISION),
    "unseen": (networks.speed, UNSEEN),
    "startup": (networks.startup, workloads.MODELS),
    "batch": (networks.batch, workloads.MODELS),
    "transformers": (sequences.transformers, sequences.TRANSFORMERS),
    "changing": (sequences.changing, sequences.CHANGING),
    "decoding": (sequences.decoding, sequences.DECODERS),
    "narrow": (narrow.speed, narrow.MODELS),
    "classical": (classical.speed, classical.MODELS),
    "pooling": (pools.speed, workloads.POOLS),
    "scaling": (pools.scaling, pools.SCALING),
    "operators": (operators.speed, USES),
    "values": (operators.by_values, operators.WITH_FLOATS),
    "sizes": (operators.by_size, operators.STRETCHING),
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suite", choices=[*SUITES, "shapes"])
    add("names", nargs="*", help="rows, as names or globs; or the name of any exported model")
    add("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="default: 1 2")
    add("--seed", type=int, default=random.randrange(10**6), help="of shapes; default: a fresh one")
    add("--quick", action="store_true", help="fewer and shorter rounds")
    add("--only", nargs="+", choices=runtimes.NAMES, default=runtimes.NAMES, help="runtimes to run")
    add("--kernels", default="auto", help="Tarn's: auto, onednn, native or reference")
    add("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    add("--chart", type=Path, metavar="FILE", help="also draw them, as .svg or .png")
    args = parser.parse_intermixed_args()
    if min(args.threads) < 1:
        parser.error("--threads takes numbers from 1 up")
    return args


def _cpu() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{names[0] if names else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"


def main() -> int:
    args = _parse_arguments()
    if args.suite == "shapes":
        print(f"Seed {args.seed}\n")
        drawn = draw_pools(args.seed, pools.DRAWN)
        SUITES["shapes"] = partial(pools.drawn, drawn), drawn
    suite, rows = SUITES[args.suite]
    if rows in (workloads.MODELS, workloads.VISION, sequences.TRANSFORMERS):
        rows = dict.fromkeys([*rows, *(n for n in args.names if store.model_path(n).exists())])
    names = store.select(args.names, rows)
    # For the workers: NumPy starts no threads, and OpenVINO sends no usage statistics.
    os.environ.update(OPENBLAS_NUM_THREADS="1", CI="true")

    tables, versions, failed = [], {}, False
    for threads in args.threads:
        with closing(Race(threads, args.kernels, args.quick, args.only)) as race:
            for table in suite(race, names):
                print(table.markdown(), flush=True)
                tables.append(table)
        versions.update(race.versions)
        failed |= race.tarn_failed
    print(f"{_cpu()};", ", ".join(f"{name} {version}" for name, version in versions.items()))

    if args.json:
        data = {"cpu": _cpu(), "versions": versions, "tables": [table.data() for table in tables]}
        args.json.write_text(json.dumps(data, indent=2) + "\n")
    if args.chart:
        chart.draw(tables, args.chart)
    if failed:
        print("Tarn failed on some rows, which the means leave out.", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
