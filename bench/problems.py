"""Makes cases, each with the outputs that a runtime must give before it is timed."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from bench.case import Case
from bench.pool import Pool
from bench.scripts import Requests
from models import store
from models.compare import TOLERANCE
from models.store import Array

AVERAGE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Problem:
    case: Case
    expected: list[Array]
    tolerance: float


@cache
def network(name: str) -> Problem:
    """An exported model at batch 1. ONNX Runtime gives the reference."""
    store.export_missing([name])
    path, feeds = store.model_path(name), store.load_samples(name)[0]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # No thread pool to disturb the measurements.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    free_dims = {
        dim: size
        for port in session.get_inputs()
        for dim, size in zip(port.shape, feeds[port.name].shape, strict=True)
        if isinstance(dim, str)
    }
    return Problem(Case(path, feeds, free_dims), session.run(None, feeds), TOLERANCE)


def called(bound: Problem) -> Problem:
    """Timed through the ordinary `run`, and not with outputs that are bound beforehand."""
    return replace(bound, case=replace(bound.case, script=Requests([bound.case.feeds])))


def batched(single: Problem, batch: int) -> Problem:
    feeds = {name: np.concatenate([x] * batch) for name, x in single.case.feeds.items()}
    expected = [np.concatenate([y] * batch) for y in single.expected]
    return replace(single, case=Case(single.case.path, feeds), expected=expected)


def _random(shape: tuple[int, ...], dtype: str) -> Array:
    generator = np.random.default_rng(0)
    if dtype == "uint8":
        return generator.integers(1, 256, shape, np.uint8)
    return generator.standard_normal(shape, np.float32)


def _save(name: str, nodes: list[onnx.NodeProto], x: Array, outputs: dict[str, Array]) -> Path:
    """The file stays, for `tarn bench` and profilers."""

    def port(port_name: str, like: Array) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(like.dtype)
        return helper.make_tensor_value_info(port_name, element, like.shape)

    graph = helper.make_graph(nodes, name, [port("x", x)], [port(*o) for o in outputs.items()])
    path = store.FOLDER / "pooling" / f"{name}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), path
    )
    return path


def pooling(name: str, pool: Pool) -> Problem:
    x = _random(pool.shape, pool.dtype)
    outputs = dict(zip(("y", "indices"), pool.reference(x), strict=False))
    attributes: dict[str, Any] = pool.attributes()
    node = helper.make_node(f"{pool.operator}Pool", ["x"], list(outputs), **attributes)
    case = Case(_save(name, [node], x, outputs), {"x": x}, pool=pool)
    tolerance = AVERAGE_TOLERANCE if pool.operator == "Average" else 0
    return Problem(case, list(outputs.values()), tolerance)


def maxout(shape: tuple[int, int, int, int], group: int) -> Problem:
    """The maximum of each group of channels, in the only way that ONNX's pools can say it."""
    x = _random(shape, "float32")
    y = x.reshape(shape[0], -1, group, *shape[2:]).max(axis=2)
    window = [1, group]
    nodes = [
        helper.make_node("Transpose", ["x"], ["last"], perm=[0, 2, 3, 1]),
        helper.make_node("MaxPool", ["last"], ["pooled"], kernel_shape=window, strides=window),
        helper.make_node("Transpose", ["pooled"], ["y"], perm=[0, 3, 1, 2]),
    ]
    return Problem(Case(_save("maxout", nodes, x, {"y": y}), {"x": x}), [y], 0)
