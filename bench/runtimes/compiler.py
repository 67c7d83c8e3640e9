"""Compiles a file of bench/native for this CPU, and loads it."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "native"


def load_c(name: str, *flags: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, f"{name}.so"))
        command = [os.environ.get("CC", "cc"), "-std=c11", "-O3", "-march=native", "-Wall"]
        command += ["-shared", "-fPIC", "-o", library, str(SOURCES / f"{name}.c"), *flags]
        subprocess.run(command, check=True)
        return ctypes.CDLL(library)
