"""Compares Tarn with ONNX Runtime on seeded random graphs, and fails on a difference that no rule
of tests/differential/explanations.py accounts for. The seed also picks Tarn's kernel family."""

import argparse
import sys
from pathlib import Path

import onnx
import onnxruntime
from verdicts import grow, survey


def main():
    parser = argparse.ArgumentParser(prog="scripts/check-differential", description=__doc__)
    parser.add_argument("--graphs", type=int, default=20_000, help="how many (default: 20000)")
    parser.add_argument("--seed", type=int, default=0, help="that of the first graph (default: 0)")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the first graph's model")
    arguments = parser.parse_args()
    if arguments.graphs < 1 or arguments.seed < 0:
        parser.error("--graphs must be at least 1, and --seed at least 0")
    if arguments.save:
        graph = grow(arguments.seed)
        onnx.save(graph.model(graph.outputs), arguments.save)

    tally = survey(range(arguments.seed, arguments.seed + arguments.graphs))
    print(
        f"{tally.graphs} graphs, with {tally.operators.total()} nodes of {len(tally.operators)} "
        f"operators, against ONNX Runtime {onnxruntime.__version__}"
    )
    print(f"{tally.agreeing:7} agree")
    print(f"{tally.graphs - tally.agreeing - len(tally.unexplained):7} differ for known causes:")
    for cause, count in tally.causes.most_common():
        print(f"{count:15} {cause}")
    print(f"{len(tally.unexplained):7} unexplained", *tally.unexplained, sep="\n")
    return int(bool(tally.unexplained))


if __name__ == "__main__":
    sys.exit(main())
