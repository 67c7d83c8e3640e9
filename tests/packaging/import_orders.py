"""Imports Tarn among the libraries that bring an OpenMP of their own, and runs each on threads."""

import importlib
import itertools
import multiprocessing
import subprocess
import sys

LIBRARIES = ["tarn", "torch", "sklearn.cluster", "onnxruntime"]


def use_all(model, order):
    modules = {name: importlib.import_module(name) for name in order}
    tarn, torch, cluster, peer = (modules[name] for name in LIBRARIES)
    images = torch.rand(256, 1, 8, 8)
    (expected,) = peer.InferenceSession(model).run(None, {"image": images.numpy()})
    sessions = [
        tarn.InferenceSession(model, tarn.SessionOptions(intra_op_num_threads=2, kernels=kernels))
        for kernels in ("onednn", "native")
    ]

    def run_tarn():
        for session in sessions:
            assert abs(session.run(None, {"image": images})[0] - expected).max() < 1e-3

    for _ in range(2):
        run_tarn()
        assert torch.ones(10**6).exp().log().sum().round() == 10**6
        assert cluster.KMeans(2, n_init=1).fit(expected).n_iter_ > 0
    child = multiprocessing.get_context("fork").Process(target=run_tarn, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0, "a forked child could not run Tarn"


def main(model, *order):
    if order:
        return use_all(model, order)
    for names in itertools.permutations(LIBRARIES):
        subprocess.run([sys.executable, __file__, model, *names], check=True, timeout=300)
    print("Every order of imports works")
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
