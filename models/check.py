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
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnxruntime

import tarn
from models import classical, store
from models.compare import NARROW_MARGIN, TOLERANCE, MismatchError, compare, distance, spectrogram
from models.narrow import NARROW_ENCODERS, ORIGINALS, QUANTISED, unsigned_weights

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"

NEW_TOKENS = 8
GENERATOR = "/decoder/decoder/generator"  # in Kokoro

# ImageNet classes that are right for the first two sample photographs: house cats, and espresso.
RIGHT_CLASSES = (range(281, 286), [967])


Session: TypeAlias = tarn.InferenceSession | onnxruntime.InferenceSession


def _peer(model: Path | bytes, optimise: bool = False) -> onnxruntime.InferenceSession:
    """ONNX Runtime, which by default runs the graph as written."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options)


def _sessions(name: str, options: tarn.SessionOptions) -> tuple[Session, Session]:
    path = store.model_path(name)
    return tarn.InferenceSession(path, options), _peer(path)


def _agree(ours: Session, theirs: Session, samples: list[store.Feeds]) -> str:
    # The first size comes again at the end, when its plan is reused after others.
    error = max(
        compare(ours.run(None, feeds), theirs.run(None, feeds), TOLERANCE)
        for feeds in [*samples, samples[0]]
    )
    shapes = ["x".join(map(str, next(iter(feeds.values())).shape)) for feeds in samples]
    sizes = ", ".join(shapes) if len(shapes) < 10 else f"{len(shapes)} sizes"
    return f"{error:.1e} from ONNX Runtime at {sizes}"


def exported(name: str, options: tarn.SessionOptions) -> str:
    return _agree(*_sessions(name, options), store.load_samples(name))


def _generate(session: Session, feeds: store.Feeds) -> list[int]:
    tokens = []
    for _ in range(NEW_TOKENS):
        feeds = store.next_feeds(feeds, session.run(None, feeds))
        tokens.append(feeds["input_ids"].item())
    return tokens


def decoder(name: str, options: tarn.SessionOptions) -> str:
    ours, theirs = _sessions(name, options)
    samples = store.load_samples(name)
    report = _agree(ours, theirs, samples)
    tokens, expected = _generate(ours, samples[0]), _generate(theirs, samples[0])
    if tokens != expected:
        raise MismatchError(f"it generates {tokens}, not {expected}")
    return f"{report}; the same {NEW_TOKENS} tokens"


def _first_outputs(session: Session, name: str) -> list[store.Array]:
    return [session.run(None, feeds)[0] for feeds in store.load_samples(name)]


def _without_phase(name: str) -> bytes:
    """Kokoro takes the phase of bins that hold only rounding, so that no two ways to run it agree:
    ONNX Runtime's optimiser moves its spectra by half. Zeros take that phase's place."""
    model = onnx.load(store.model_path(name))
    for node in model.graph.node:
        if node.name == f"{GENERATOR}/Where_1":
            magnitude = f"{GENERATOR}/Sqrt_output_0"
            node.CopyFrom(onnx.helper.make_node("Sub", [magnitude] * 2, list(node.output)))
    return bytes(model.SerializeToString())


def _sounds(name: str, *runners: Callable[[bytes], Session]) -> list[list[store.Array]]:
    model = _without_phase(name)
    return [list(map(spectrogram, _first_outputs(runner(model), name))) for runner in runners]


def vocoder(name: str, options: tarn.SessionOptions) -> str:
    """An oscillator sums its frequency's rounding over the whole sound, so the limit allows for
    what ONNX Runtime's optimiser does to ONNX Runtime's own result."""
    runners = (
        partial(tarn.InferenceSession, sess_options=options),
        _peer,
        partial(_peer, optimise=True),
    )
    ours, theirs, optimised = _sounds(name, *runners)
    spread = compare(optimised, theirs, math.inf)
    error = compare(ours, theirs, max(TOLERANCE, 2 * spread))
    return f"spectra {error:.1e} from ONNX Runtime, which is {spread:.1e} from itself"


def _as_close(original: str, *results: list[store.Array]) -> str:
    """The results are ours, ONNX Runtime's, and ONNX Runtime's for the float32 original."""
    ours, theirs = (distance(outputs, results[2]) for outputs in results[:2])
    report = f"{ours:.2e} from {original}; ONNX Runtime is {theirs:.2e} from it"
    if not ours <= NARROW_MARGIN * theirs:
        raise MismatchError(report)
    return report


def narrow(name: str, options: tarn.SessionOptions) -> str:
    path, original = store.model_path(name), ORIGINALS[name]
    peer = _peer(unsigned_weights(path) if name in QUANTISED else path)
    sessions = tarn.InferenceSession(path, options), peer, _peer(store.model_path(original))
    return _as_close(original, *(_first_outputs(session, name) for session in sessions))


def narrow_vocoder(name: str, options: tarn.SessionOptions) -> str:
    """By the mean spectrum, as narrow weights change how long each sound lasts."""
    results = _sounds(name, partial(tarn.InferenceSession, sess_options=options), _peer)
    results += _sounds(ORIGINALS[name], _peer)
    return _as_close(ORIGINALS[name], *([s.mean(0) for s in sounds] for sounds in results))


def converted(name: str, _options: tarn.SessionOptions) -> str:
    """A model from scikit-learn, LightGBM or XGBoost, which is made here if need be."""
    if not store.model_path(name).exists():
        classical.make(name)
    return f"error {classical.check(name):.1e}"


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


def _each(check: Check, names: str) -> dict[str, Check]:
    return dict.fromkeys(names.split(), check)


CNNS = (
    "resnet18 resnet50 vgg16 googlenet inception_v3 squeezenet1_1 densenet121 mobilenet_v2 "
    "mobilenet_v3_small shufflenet_v2_x1_0 efficientnet_b0 convnext_tiny resnext50_32x4d r3d_18"
)
VISION_TRANSFORMERS = "vit dinov2 detr swin_t"

GROUPS: dict[str, dict[str, Check]] = {
    "cnn": _each(exported, f"{CNNS} resnet18_extended"),
    "vision_transformers": _each(exported, VISION_TRANSFORMERS),
    "dynamo": {f"{n}_dynamo": exported for n in f"{CNNS} {VISION_TRANSFORMERS} unet3d".split()},
    "pretrained": _each(pretrained, "resnet18_pretrained resnet50_pretrained"),
    "light": {path.stem: light for path in sorted(LIGHT.glob("*.onnx"))},
    "segmentation": _each(exported, "unet3d segnet"),
    "encoders": {
        **_each(exported, "minilm minilm_optimised minilm_extended"),
        **_each(exported, "bert bert_optimised bert_extended"),
        **dict.fromkeys(NARROW_ENCODERS, narrow),
    },
    "decoders": {
        **_each(decoder, "distilgpt2 gpt2 smollm2 smollm2_genai t5_decoder"),
        "t5_encoder": exported,
        "smollm2_genai_int4": narrow,
    },
    "speech": {
        **_each(exported, "bilstm whisper_encoder"),
        **_each(vocoder, "piper kokoro"),
        "whisper_decoder": decoder,
        "kokoro_int8": narrow_vocoder,
    },
    "changing": _each(exported, "small_cnn loop_sequence"),
    "quantised": dict.fromkeys(QUANTISED, narrow),
    "classical": dict.fromkeys(classical.RECIPES, converted),
}
CHECKS = {name: check for group in GROUPS.values() for name, check in group.items()}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/check-models",
        description=__doc__,
        epilog="groups:\n" + "\n".join(f"  {g}: {' '.join(names)}" for g, names in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", help="models, globs or groups (default: all)")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--kernels", default="auto", help="auto, onednn, native or reference")
    args = parser.parse_args()
    options = tarn.SessionOptions(intra_op_num_threads=args.threads, kernels=args.kernels)
    patterns = [p for n in args.names for p in GROUPS.get(n, [n])]
    names = store.select(patterns, CHECKS)
    originals = [ORIGINALS[name] for name in names if name in ORIGINALS]
    store.export_missing(
        name for name in [*originals, *names] if CHECKS[name] not in (light, converted)
    )

    failed = 0
    for name in names:
        # A process for each, so that a crash does not stop the rest.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                verdict = f"ok    {name:30} {pool.submit(CHECKS[name], name, options).result()}"
            except Exception as error:
                verdict = f"FAIL  {name:30} {error}"
                failed += 1
        print(verdict, flush=True)
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
