"""Packs scripts/gpu-check's bundle from a build: pack.py BUILD_DIR"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import asdict
from itertools import product
from pathlib import Path

from cuda_cases import OTHER_SWEEPS, POOL_SWEEPS, names_of
from modelkit import ROOT
from networks import NETWORKS
from node_cases import CONFORMANCE
from onnx_cases import cases_folder

from bench.workloads import POOLS

LARGEST_BUNDLE = 64 << 20
# The GPU machine's own are at least as new, and PyTorch needs those.
OF_THE_SYSTEM = r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|gomp)\.so"


def copy_programs(build, bundle):
    """With the libraries that they load."""
    (bundle / "lib").mkdir()
    shutil.copy(build / "tarn", bundle)
    for file in [build / "_core.abi3.so", *build.glob("libtarn_cuda.so")]:
        shutil.copy(file, bundle / "lib")
    listing = subprocess.run(["ldd", build / "tarn"], check=True, capture_output=True, text=True)
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing.stdout):
        if not re.match(OF_THE_SYSTEM, name):
            shutil.copy(path, bundle / "lib" / name)
    (bundle / "lib" / "libtarn.so").symlink_to("libtarn.so.0")


def assemble(build, bundle):
    no_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(__file__).parent / "bundle", bundle, ignore=no_caches)
    shutil.copytree(ROOT / "python" / "tarn", bundle / "python" / "tarn", ignore=no_caches)
    shutil.copy(ROOT / "tests" / "modelkit.py", bundle / "python")
    copy_programs(build, bundle)
    cases = sorted({case for glob in CONFORMANCE for case in (cases_folder() / "node").glob(glob)})
    for case in cases:
        shutil.copytree(case, bundle / "conformance" / case.name)
    pools = {name: asdict(pool) | {"attributes": pool.attributes()} for name, pool in POOLS.items()}
    planar = [
        name
        for name, pool in POOLS.items()
        if len(pool.shape) == 4 and pool.shape[1] > 1 and not pool.indices
    ]
    rows = {
        "pooling": [*names_of(POOL_SWEEPS), *(case.name for case in cases if "pool" in case.name)],
        "pool speed": [*POOLS, *(f"{name}_channels_last" for name in planar)],
        "models": [
            f"{name}_{dtype}_{batch}"
            for dtype, name, batch in product(("float16", "float32"), NETWORKS, (1, 32))
        ],
        "operators": [
            *names_of(OTHER_SWEEPS),
            *(case.name for case in cases if "pool" not in case.name),
        ],
    }
    (bundle / "pools.json").write_text(json.dumps(pools))
    (bundle / "rows.json").write_text(json.dumps(rows))


def main(build):
    bundle, archive = build / "gpu-check", build / "gpu-check.tar.gz"
    shutil.rmtree(bundle, ignore_errors=True)
    assemble(build, bundle)
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(bundle, bundle.name)
    size = archive.stat().st_size
    print(f"{archive}: {size / 2**20:.1f} MiB")
    return "the bundle is over 64 MiB" if size > LARGEST_BUNDLE else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
