"""Runs clang-tidy in parallel, once for each file: tidy.py BUILD_DIR FILE..."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def commands_by_file(build: Path) -> dict[Path, dict[str, str]]:
    """One command a file. Kernels are compiled for each instruction set, and the last is kept."""
    entries = json.loads((build / "compile_commands.json").read_text())
    return {Path(entry["directory"], entry["file"]).resolve(): entry for entry in entries}


def tidy(database: str, source: Path) -> subprocess.CompletedProcess[str]:
    command = ["clang-tidy", "--quiet", "-p", database, str(source)]
    if source.is_relative_to(Path("tests").resolve()):
        # Every assertion expands to several branches, which makes the analyzer slow and wrong.
        command.append("--checks=-clang-analyzer-*")
    return subprocess.run(command, capture_output=True, text=True, check=False)


def main(build: str, *files: str) -> int:
    commands = commands_by_file(Path(build))
    # Headers are checked through the sources that include them.
    sources = [path for file in files if (path := Path(file).resolve()) in commands]
    sources.sort(key=lambda path: path.stat().st_size, reverse=True)
    failures = 0
    with tempfile.TemporaryDirectory() as database:
        text = json.dumps(list(commands.values())).replace(" -fsched-pressure", "")  # GCC's alone
        Path(database, "compile_commands.json").write_text(text)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            for result in pool.map(partial(tidy, database), sources):
                if result.returncode != 0:
                    failures += 1
                    print(result.stdout or result.stderr, flush=True)
    print(f"clang-tidy: {len(sources)} files, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
