"""Seeds for ONNX Runtime's floating-point operators."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

sys.path.append(str(Path(__file__).resolve().parents[1] / "ops"))

from contrib_cases import EVERY_KIND, Draw, sparse_attention

TRIES, SEEDS_PER_OPERATOR, LARGEST_SEED = 64, 4, 16384


def _model(case):
    """Every input is an initializer, and the first may also be fed."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(case.inputs)]
    tensors = [
        numpy_helper.from_array(np.asarray(x), name)
        for name, x in zip(names, case.inputs, strict=True)
        if name
    ]
    graph = helper.make_graph(
        [helper.make_node(case.op, names, case.outputs, domain=case.domain, **case.attributes)],
        case.op,
        [helper.make_tensor_value_info(tensors[0].name, tensors[0].data_type, None)],
        [onnx.ValueInfoProto(name=name) for name in case.outputs if name],
        tensors,
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def contrib_seeds():
    """Yields a name and a model."""
    for kind in [*EVERY_KIND, sparse_attention]:
        made = Counter()
        for case in (kind(Draw(seed)) for seed in range(TRIES)):
            model = _model(case)
            if made[case.op] < SEEDS_PER_OPERATOR and model.ByteSize() <= LARGEST_SEED:
                made[case.op] += 1
                yield f"contrib_{kind.__name__}_{case.op}_{made[case.op]}", model
