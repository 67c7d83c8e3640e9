"""Real exports run whole on the CUDA module, and match the CPU: check_exports.py [MODEL...]"""

import sys

import numpy as np

import tarn
from models import store

MODELS = (
    "minilm",
    "minilm_fp16",
    "minilm_optimised",
    "vit",
    "resnet18",
    "distilgpt2",
    "smollm2",
    "smollm2_genai",
)
# As a share of each output's largest value.
TOLERANCE, FLOAT16_TOLERANCE = 3e-4, 5e-3


def worst_error(name):
    path, options = store.model_path(name), tarn.SessionOptions(no_fallback=True)
    cpu, gpu = (
        tarn.InferenceSession(path),
        tarn.InferenceSession(path, options, ["CUDAExecutionProvider"]),
    )
    samples = store.load_samples(name)
    # A decoder's last two are steps on top of a cache.
    decodes = any(feed.startswith("past") for feed in samples[0])
    pairs = (
        pair
        for feeds in (samples[-2:] if decodes else samples[:1])
        for pair in zip(gpu.run(None, feeds), cpu.run(None, feeds), strict=True)
    )
    return np.max(
        [np.abs(got.astype(float) - wanted).max() / np.abs(wanted).max() for got, wanted in pairs]
    )


def main(names):
    store.export_missing(names)
    passed = True
    for name in names:
        error = worst_error(name)
        passed &= bool(error <= (FLOAT16_TOLERANCE if "fp16" in name else TOLERANCE))
        print(f"{name}: differs from the CPU by {error:.1e}", flush=True)
    return 0 if passed else "a model is past its tolerance"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or MODELS))
