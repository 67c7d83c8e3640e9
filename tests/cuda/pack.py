"""Packs scripts/gpu-check's bundle from a build: pack.py BUILD_DIR"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
from cuda_cases import CONFORMANCE, write_case, write_sweeps
from modelkit import Tarn, make_model, node, port, save
from onnx import numpy_helper
from onnx_cases import cases_folder

from bench.workloads import POOLS
from models import store

NETWORKS = ("resnet18", "googlenet", "r3d_18")
LARGEST_BUNDLE = 64 << 20
PERIOD = 10007  # A prime, so that no two filters are alike.


def copy_programs(build, bundle):
    """With the libraries that they load, except the C library's own."""
    (bundle / "lib").mkdir()
    shutil.copy(build / "tarn", bundle)
    shutil.copy(build / "libtarn_cuda.so", bundle / "lib")
    listing = subprocess.run(["ldd", build / "tarn"], check=True, capture_output=True, text=True)
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing.stdout):
        if not re.match(r"lib(c|m|dl|rt|pthread)\.so", name):
            shutil.copy(path, bundle / "lib" / name)


def shrink(model):
    """Makes each large weight a repetition of its first values, which loading expands again."""
    graph, nodes = model.graph, []
    for weight in graph.initializer:
        name, shape, count = weight.name, list(weight.dims), int(np.prod(weight.dims))
        if count <= PERIOD:
            continue
        start = numpy_helper.to_array(weight).ravel()[:PERIOD]
        weight.CopyFrom(numpy_helper.from_array(start - start.mean(), f"{name}.start"))
        lists = {"repeats": [count // PERIOD + 1], "begin": [0], "end": [count], "shape": shape}
        for role, values in lists.items():
            value = numpy_helper.from_array(np.array(values, np.int64))
            nodes.append(node("Constant", [], [f"{name}.{role}"], value=value))
        nodes += [
            node("Tile", f"{name}.start {name}.repeats", f"{name}.long"),
            node("Slice", f"{name}.long {name}.begin {name}.end", f"{name}.flat"),
            node("Reshape", f"{name}.flat {name}.shape", name),
        ]
    for index, added in enumerate(nodes):
        graph.node.insert(index, added)
    return model


def write_networks(tarn, folder):
    for name in NETWORKS:
        model, feeds = shrink(onnx.load(store.model_path(name))), store.load_samples(name)[0]
        write_case(tarn, folder / name, model, feeds, (0, 0), kernels="auto")
        scores = onnx.load_tensor(folder / name / "test_data_set_0" / "output_0.pb")
        limit = 1e-4 * float(np.abs(numpy_helper.to_array(scores)).max())
        (folder / name / "data.json").write_text(json.dumps({"rtol": 0, "atol": limit}))


def write_pools(folder):
    for name, pool in POOLS.items():
        outputs = [port("y", None, pool.dtype), port("i", None, np.int64)][: 1 + pool.indices]
        step = node(f"{pool.operator}Pool", "x", [o.name for o in outputs], **pool.attributes())
        x = port("x", ["batch", *pool.shape[1:]], pool.dtype)
        save(make_model([step], [x], outputs), folder / f"{name}.onnx")
    (folder / "pools.json").write_text(json.dumps({name: asdict(p) for name, p in POOLS.items()}))


def main(build):
    bundle, archive = build / "gpu-check", build / "gpu-check.tar.gz"
    shutil.rmtree(bundle, ignore_errors=True)
    shutil.copytree(Path(__file__).parent / "bundle", bundle)
    copy_programs(build, bundle)
    for glob in CONFORMANCE:
        for case in (cases_folder() / "node").glob(glob):
            shutil.copytree(case, bundle / "cases" / "conformance" / case.name)
    write_sweeps(Tarn(build), bundle / "cases" / "sweeps", seeds=[0])
    write_networks(Tarn(build), bundle / "cases" / "networks")
    write_pools(bundle / "pools")
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(bundle, bundle.name)
    size = archive.stat().st_size
    print(f"{archive}: {size / 2**20:.1f} MiB")
    return "the bundle is over 64 MiB" if size > LARGEST_BUNDLE else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
