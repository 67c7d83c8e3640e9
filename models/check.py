"""Compares Tarn with ONNX Runtime or PyTorch on real models, each at several input sizes."""

import argparse
import json
import math
import multiprocessing
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import tarn
from models import store
from models.compare import TOLERANCE, MismatchError, compare

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"

# A value that rounds the other way moves by a whole 8-bit step, and the change spreads. ONNX
# Runtime differs from itself by 0.026 when it optimises resnet18_qdq; quantising costs 0.08.
QUANTISED_TOLERANCE = 0.04

# ImageNet classes that are right for the first two sample photographs: house cats, and espresso.
RIGHT_CLASSES = (range(281, 286), [967])


def _peer(model: Path | bytes) -> onnxruntime.InferenceSession:
    """ONNX Runtime, running the graph as written."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options)


def _unsigned_weights(path: Path) -> bytes:
    """The same model with uint8 weights: without VNNI, ONNX Runtime's int8 products saturate."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:  # Zero points move with their weights.
        if tensor.data_type == onnx.TensorProto.INT8:
            shifted = numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(numpy_helper.from_array(shifted.astype(np.uint8), tensor.name))
    model.graph.ClearField("value_info")
    return bytes(model.SerializeToString())


def _agree(
    ours: tarn.InferenceSession,
    theirs: onnxruntime.InferenceSession,
    samples: list[store.Feeds],
    tolerance: float = TOLERANCE,
) -> str:
    # The first size comes again at the end, when its plan is reused after others.
    error = max(
        compare(ours.run(None, feeds), theirs.run(None, feeds), tolerance)
        for feeds in [*samples, samples[0]]
    )
    shapes = ("x".join(map(str, next(iter(feeds.values())).shape)) for feeds in samples)
    return f"{error:.1e} from ONNX Runtime at {', '.join(shapes)}"


def exported(name: str, options: tarn.SessionOptions) -> str:
    path = store.model_path(name)
    return _agree(tarn.InferenceSession(path, options), _peer(path), store.load_samples(name))


def quantised(name: str, options: tarn.SessionOptions) -> str:
    path = store.model_path(name)
    ours, theirs = tarn.InferenceSession(path, options), _peer(_unsigned_weights(path))
    return _agree(ours, theirs, store.load_samples(name), QUANTISED_TOLERANCE)


def light(name: str, options: tarn.SessionOptions) -> str:
    """A model from the onnx package, on the ramp that ONNX's own test runner feeds it."""
    path = LIGHT / f"{name}.onnx"
    ours, theirs = tarn.InferenceSession(path, options), _peer(path)
    (port,) = theirs.get_inputs()
    ramp = np.linspace(0, 1, math.prod(port.shape), endpoint=False, dtype=np.float32)
    return _agree(ours, theirs, [{port.name: ramp.reshape(port.shape)}])


def _kernels(name: str, family: str) -> Counter[tuple[str, str]]:
    """How many steps of the plan have each operator and kernel."""
    command = [os.environ["TARN_BINARY"], "inspect", str(store.model_path(name)), "--plan"]
    command += ["--json", "--shape", "input=1x3x224x224", "--kernels", family]
    plan = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["plan"]
    return Counter((step["op"], step["kernel"]) for step in plan)


def _plans(name: str, chosen: str) -> str:
    """Lists the plans' kernels, and checks that oneDNN has generated code for Conv and MaxPool."""
    plans = {family: _kernels(name, family) for family in dict.fromkeys([chosen, "onednn"])}
    report = "".join(
        f"\n      --kernels {family}: {count:2} {op} on {kernel}"
        for family, plan in plans.items()
        for (op, kernel), count in plan.items()
    )
    for operator in ("Conv", "MaxPool"):
        kernels = [kernel for op, kernel in plans["onednn"] if operator in op.split("+")]
        if not kernels or not all(re.match(r"onednn:.*(jit|brg)", kernel) for kernel in kernels):
            raise MismatchError(f"{operator} is not on a oneDNN JIT kernel:{report}")
    return report


def pretrained(name: str, options: tarn.SessionOptions) -> str:
    """The same logits and top five as PyTorch, and the right class, on real photographs."""
    import timm  # These take seconds, and no other check needs them.
    import torch

    network = timm.create_model(name.replace("_pretrained", ".a1_in1k"), pretrained=True).eval()
    session = tarn.InferenceSession(store.model_path(name), options)
    error = 0.0
    for feeds in store.load_samples(name):
        (logits,) = session.run(None, feeds)
        expected = network(torch.from_numpy(feeds["input"])).detach().numpy()
        error = max(error, compare([logits], [expected], TOLERANCE))
        top, expected_top = np.argsort(-logits)[:, :5], np.argsort(-expected)[:, :5]
        if not np.array_equal(top, expected_top):
            raise MismatchError(f"the top five are {top.tolist()}, not {expected_top.tolist()}")

    labels = [timm.data.ImageNetInfo().index_to_description(int(i)) for i in top[:2, 0]]
    if not all(best in right for best, right in zip(top[:2, 0], RIGHT_CLASSES, strict=True)):
        raise MismatchError(f"a cat and an espresso were named {labels}")
    report = f"{error:.1e} from PyTorch, same top five; cat: {labels[0]}; espresso: {labels[1]}"
    return report + _plans(name, options.kernels) if name == "resnet18_pretrained" else report


Check = Callable[[str, tarn.SessionOptions], str]

GROUPS: dict[str, tuple[Check, str]] = {
    "cnn": (
        exported,
        "resnet18 resnet50 vgg16 googlenet inception_v3 squeezenet1_1 densenet121 mobilenet_v2 "
        "mobilenet_v3_small shufflenet_v2_x1_0 efficientnet_b0 convnext_tiny r3d_18",
    ),
    "dynamo": (exported, "resnet50_dynamo googlenet_dynamo mobilenet_v3_small_dynamo"),
    "pretrained": (pretrained, "resnet18_pretrained resnet50_pretrained"),
    "light": (light, " ".join(sorted(path.stem for path in LIGHT.glob("*.onnx")))),
    "segmentation": (exported, "unet3d segnet"),
    "sequence": (exported, "minilm vit detr distilgpt2 bilstm"),
    "quantised": (quantised, "resnet18_qdq resnet18_qlinear"),
}
CHECKS = {name: check for check, names in GROUPS.values() for name in names.split()}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/check-models",
        description=__doc__,
        epilog="groups:\n" + "\n".join(f"  {g}: {names}" for g, (_, names) in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", help="models, globs or groups (default: all)")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--kernels", default="auto", help="auto, onednn, native or reference")
    args = parser.parse_args()
    options = tarn.SessionOptions(intra_op_num_threads=args.threads, kernels=args.kernels)
    patterns = [p for n in args.names for p in (GROUPS[n][1].split() if n in GROUPS else [n])]
    names = store.select(patterns, CHECKS)
    store.export_missing(name for name in names if CHECKS[name] is not light)

    failed = 0
    for name in names:
        # A process for each, so that a crash does not stop the rest.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                verdict = f"ok    {name:26} {pool.submit(CHECKS[name], name, options).result()}"
            except Exception as error:
                verdict = f"FAIL  {name:26} {error}"
                failed += 1
        print(verdict, flush=True)
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
