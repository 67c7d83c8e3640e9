"""Checks Tarn on this machine's GPU, and times it. Each row goes to results.jsonl as it ends.

The rows run in one process, so that they share a CUDA context. If one crashes, hangs or loses the
device, it fails, and a new process takes the rest.
"""

import argparse
import json
import os
import select
import shutil
import statistics
import subprocess
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

# In order of worth, each with the share of the time by which it must have ended.
STAGES = {"pooling": 0.2, "pool speed": 0.45, "models": 0.75, "operators": 0.85, "sanitizer": 1.0}
SANITIZED_ROWS = ["fixed_windows_float32", "large_windows_float32", "attention_float32"]


class Worker:
    """rows.py, which answers each row's name with a line of JSON."""

    def __init__(self, command):
        self.command, self.process = command, None

    def ask(self, stage, name, seconds):
        if self.process is None:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, bufsize=0)
        self.process.stdin.write(json.dumps([stage, name]).encode() + b"\n")
        if not select.select([self.process.stdout], [], [], seconds)[0]:
            row = {"verdict": "failed", "why": f"no answer in {seconds:.0f} s", "fatal": True}
        elif line := self.process.stdout.readline():
            row = json.loads(line)
        else:
            why = f"the process ended with status {self.process.wait()}"
            row = {"verdict": "failed", "why": why, "fatal": True}
        if row.pop("fatal", False):
            self.close()
        return row

    def close(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None


def sanitize(command, tool, seconds):
    """Some sandboxes have the tool, but do not let it reach the GPU."""
    if not shutil.which("compute-sanitizer"):
        return {"verdict": "skipped", "why": "compute-sanitizer is not installed"}
    questions = "".join(json.dumps(["operators", name]) + "\n" for name in SANITIZED_ROWS)
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *command]
    try:
        done = subprocess.run(
            command, input=questions, capture_output=True, text=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return {"verdict": "failed", "why": f"no answer in {seconds:.0f} s"}
    said = done.stdout + done.stderr
    if "Device not supported" in said:
        return {"verdict": "skipped", "why": "compute-sanitizer refuses this machine"}
    if done.returncode or said.count('"verdict": "passed"') != len(SANITIZED_ROWS):
        return {"verdict": "failed", "why": said[-2000:]}
    return {"verdict": "passed"}


def describe(row):
    details = [f"{side} {us:.1f} us" for side, us in row.get("us", {}).items()]
    details += [row["why"]] if "why" in row else []
    return f"{row['verdict']:7} {row['stage']}: {row['name']}  {'; '.join(details)}".rstrip()


def summarise(rows):
    for stage in STAGES:
        timed = [row["us"] for row in rows if row["stage"] == stage and "us" in row]
        for side in dict.fromkeys(side for us in timed for side in us if side != "tarn"):
            ratios = [us[side] / us["tarn"] for us in timed if side in us]
            mean = statistics.geometric_mean(ratios)
            print(f"{stage}: {side}'s time over Tarn's is {mean:.2f}, the least {min(ratios):.2f}")
    verdicts = [row["verdict"] for row in rows]
    print(", ".join(f"{verdicts.count(v)} {v}" for v in ("passed", "failed", "skipped", "unrun")))
    return not rows or "failed" in verdicts or "unrun" in verdicts


def main():
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="globs for 'STAGE: ROW' (default: all)")
    parser.add_argument("--seconds", type=float, default=460, help="for everything")
    parser.add_argument("--row-seconds", type=float, default=60)
    parser.add_argument("--results", type=Path, default=Path("results.jsonl"))
    parser.add_argument("--small", action="store_true", help="tiny sizes, to rehearse")
    args, start = parser.parse_args(), time.monotonic()
    if stand_in := os.environ.get("TARN_CUDA_MODULE"):
        print(f"Using {stand_in}, not the bundle's module: this says nothing about a GPU.")
    elif shutil.which("nvidia-smi"):
        subprocess.run(
            ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], timeout=20
        )
    command = [sys.executable, "rows.py", *["--small"] * args.small]
    worker, rows = Worker(command), []
    names = json.loads(Path("rows.json").read_text()) | {"sanitizer": ["memcheck", "racecheck"]}
    with args.results.open("w") as results:
        for stage, share in STAGES.items():
            for name in names[stage]:
                if not any(fnmatchcase(f"{stage}: {name}", p) for p in args.patterns or "*"):
                    continue
                left = min(start + share * args.seconds - time.monotonic(), args.row_seconds)
                if left <= 0:
                    row = {"verdict": "unrun", "why": "the stage's time is spent"}
                elif stage == "sanitizer":
                    row = sanitize(command, name, left)
                else:
                    row = worker.ask(stage, name, left)
                rows.append({"stage": stage, "name": name, **row})
                print(json.dumps(rows[-1]), file=results, flush=True)
                print(describe(rows[-1]), flush=True)
    worker.close()
    return summarise(rows)


if __name__ == "__main__":
    sys.exit(main())
