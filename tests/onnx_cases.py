#!/usr/bin/env python3
"""Writes the test cases of the installed onnx package as folders, once, and prints where they are.

The package makes its node cases in memory, and ships only the other suites as files. An argument
names a symbolic link to make to the folder.
"""

import fcntl
import json
import os
import shutil
import sys
import warnings
from pathlib import Path

import ml_dtypes
import onnx
from onnx import numpy_helper

DEPS = Path(os.environ.get("TARN_DEPS") or Path(__file__).resolve().parents[1] / ".deps")
SHIPPED = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ("node", "simple")

ENCODERS = {
    "tensor_type": numpy_helper.from_array,
    "sequence_type": numpy_helper.from_list,
    "optional_type": numpy_helper.from_optional,
    "map_type": numpy_helper.from_dict,
}


def write_values(folder, role, values, ports):
    for index, (value, port) in enumerate(zip(values, ports, strict=False)):
        if not isinstance(value, onnx.TensorProto):
            value = ENCODERS[port.type.WhichOneof("value")](value, port.name)
        (folder / f"{role}_{index}.pb").write_bytes(value.SerializeToString())


def write_case(folder, case):
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    for index, (inputs, outputs) in enumerate(case.data_sets):
        data = folder / f"test_data_set_{index}"
        data.mkdir()
        write_values(data, "input", inputs, case.model.graph.input)
        write_values(data, "output", outputs, case.model.graph.output)


def write_suites(folder):
    with warnings.catch_warnings(action="ignore"):  # The generators overflow on purpose.
        from onnx.backend.test.case.node import collect_testcases

        for case in collect_testcases(None):
            write_case(folder / "node" / case.name, case)
    shutil.copytree(SHIPPED / "simple", folder / "simple")


def cases_folder():
    """The folder that holds SUITES. Several processes may ask for it at once."""
    # Some expected values depend on the version of ml_dtypes.
    folder = DEPS.resolve() / "onnx-cases" / f"{onnx.__version__}-{ml_dtypes.__version__}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(folder.parent / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                partial = folder.with_name("partial")
                shutil.rmtree(partial, ignore_errors=True)
                write_suites(partial)
                partial.rename(folder)
    return folder


if __name__ == "__main__":
    print(cases_folder())
    for link in map(Path, sys.argv[1:]):
        link.unlink(missing_ok=True)
        link.symlink_to(cases_folder())
