"""Seeds for ONNX Runtime's quantised operators, and ONNX's removed experimental ones."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

sys.path.append(str(Path(__file__).resolve().parents[1] / "ops"))

from quantised_cases import EVERY_KIND, Use, reals

TRIES, SEEDS_PER_OPERATOR = 16, 4
EXPERIMENTAL = {
    "Affine": {"alpha": 2.0, "beta": 1.0},
    "Crop": {"border": [1, 1, 0, 0], "scale": [2, 2]},
    "ImageScaler": {"scale": 2.0, "bias": [1.0, 2.0]},
    "MeanVarianceNormalization": {"across_channels": 1, "normalize_variance": 0},
    "ParametricSoftplus": {"alpha": 2.0, "beta": 0.5},
    "Scale": {"scale": 2.0},
    "ScaledTanh": {"alpha": 2.0, "beta": 0.5},
}


def one_node(use, domain, opset):
    """Every input is an initializer, and the first may also be fed."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(use.inputs)]
    tensors = [
        numpy_helper.from_array(np.asarray(x), name)
        for name, x in zip(names, use.inputs, strict=True)
        if name
    ]
    outputs = [f"y{i}" for i in range(use.outputs)]
    graph = helper.make_graph(
        [helper.make_node(use.op, names, outputs, domain=domain, **use.attributes)],
        use.op,
        [helper.make_tensor_value_info(tensors[0].name, tensors[0].data_type, None)],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        tensors,
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def quantised_seeds():
    """Yields a name and a model."""
    rng, made = np.random.default_rng(0), Counter()
    for use in (kind(rng) for kind in EVERY_KIND for _ in range(TRIES)):
        made[use.op] += 1
        if made[use.op] <= SEEDS_PER_OPERATOR:
            yield f"contrib_{use.op}_{made[use.op]}", one_node(use, "com.microsoft", 21)
    image = reals(rng, 1, 2, 4, 4)
    uses = [Use(op, [image], attributes) for op, attributes in EXPERIMENTAL.items()]
    for use in [*uses, Use("DynamicSlice", [image, [1], [3], [2]], {})]:
        yield f"experimental_{use.op}", one_node(use, "", 8)
