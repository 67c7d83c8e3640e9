"""Past each limit of docs/limits.md, the refusal is quick and needs under 2 GB of address space."""

import os
import resource

import numpy as np
import pytest
from modelkit import OPSET, Tarn, field, identity, make_model, node, port, save
from onnx import TensorProto, helper, numpy_helper

ADDRESS_SPACE = 2_000_000_000
CPU_SECONDS = 10

pytestmark = pytest.mark.skipif(
    Tarn.is_sanitized(),
    reason="a sanitizer reserves terabytes of address space",
)


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


RUN = ("run", "m.onnx", "--input", "x.npy", "--threads", 1)


def write(tarn, model):
    """`model` is a message or a file's bytes."""
    data = model if isinstance(model, bytes) else model.SerializeToString()
    (tarn.folder / "m.onnx").write_bytes(data)
    np.save(tarn.folder / "x.npy", np.ones((1, 1, 1), np.float32))


def refused(tarn, model, *words):
    write(tarn, model)
    tarn.fails(*RUN, saying=["m.onnx", *words], preexec_fn=confine)


def from_x_to_y(*nodes, **weights):
    return make_model(nodes, [port("x")], [port("y")], weights, domains=["local"])


def with_graph_fields(fields):
    """Protobuf merges a second graph into the first."""
    return identity().SerializeToString() + field(7, fields)


def test_file_size(tarn):
    write(tarn, identity())
    os.truncate(tarn.folder / "m.onnx", 2**31)
    tarn.fails(*RUN, saying=["m.onnx", "limit of 2 GiB"], preexec_fn=confine)


def test_nested_messages(tarn):
    graph = b""
    for _ in range(3000):
        graph = field(1, field(5, field(6, graph)))  # graph.node.attribute.g
    refused(tarn, with_graph_fields(graph), "limit of 100 protobuf messages")


def calls(depth, fan_out):
    """Each function calls the next `fan_out` times."""
    model = from_x_to_y(node("F0", "x", "y", domain="local"))
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("local", 1)]
    for level in range(depth + 1):
        op, domain = (f"F{level + 1}", "local") if level < depth else ("Neg", "")
        body = [node(op, f"v{i}", f"v{i + 1}", domain=domain) for i in range(fan_out)]
        model.functions.append(
            helper.make_function("local", f"F{level}", ["v0"], [f"v{fan_out}"], body, opsets)
        )
    return model


def test_nested_calls(tarn):
    refused(tarn, calls(48, 1), "nested past the limit of 48")


@pytest.mark.parametrize(("depth", "fan_out"), [(40, 2), (4, 1000)])
def test_function_expansion(tarn, depth, fan_out):
    refused(tarn, calls(depth, fan_out), "expand past the limit of 128 MiB")


def test_decoded_structure(tarn):
    empty_attributes = field(5, b"") * 2_000_000
    refused(tarn, with_graph_fields(field(1, empty_attributes)), "decoding is past the limit")


def test_nodes(tarn):
    one = field(1, node("Neg", "x", "y").SerializeToString())
    refused(tarn, with_graph_fields(one * 2_000_000), "limit of 2000000 nodes")


def test_rank(tarn):
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1] * 13, float_data=[1])
    refused(tarn, from_x_to_y(node("Add", "x w", "y"), w=weight), '"w"', "limit of 12")
    for op, values in ("Reshape", [1] * 13), ("Unsqueeze", range(10)):
        refused(tarn, from_x_to_y(node(op, "x s", "y"), s=np.int64(values)), op, "limit", "12")


def test_elements(tarn):
    model = from_x_to_y(node("Expand", "x s", "y"), s=np.int64([2**20, 2**20 + 1]))
    refused(tarn, model, "Expand", "limit of 2^40")


@pytest.mark.parametrize("source", ["x", "w"])
def test_a_tensor_within_the_limit_but_past_the_memory(tarn, source):
    weights = {"s": np.int64([2**20, 2**19]), "w": np.float32([1])}
    refused(tarn, from_x_to_y(node("Expand", [source, "s"], "y"), **weights), "memory")


def test_window(tarn):
    pool = node("MaxPool", "x", "y", kernel_shape=[1], strides=[2**60 + 1])
    refused(tarn, from_x_to_y(pool), "MaxPool", "2^60")


@pytest.mark.parametrize("lengths", [[2**28 + 1], [2**20, 2**28]])
def test_sparse_initializers(tarn, lengths):
    model = identity()
    for length in lengths:
        values = numpy_helper.from_array(np.float32([1]), f"w{length}")
        indices = numpy_helper.from_array(np.int64([0]))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [length]))
    refused(tarn, model, "limit of 1 GiB")


def test_folding_stops_and_leaves_the_rest_to_the_run(tarn):
    """Folding it all would take 2.5 GiB."""
    nodes = [node("Expand", "w s", "v0")]
    nodes += [node("Neg", f"v{i}", f"v{i + 1}") for i in range(39)]
    nodes += [node("Gather", "v39 last", "y")]
    weights = {"w": np.float64([3]), "s": np.int64([2**23]), "last": np.int64([-1])}
    save(make_model(nodes, [], [port("y", dtype=np.float64)], weights), tarn.folder / "m.onnx")
    tarn("run", "m.onnx", "--threads", 1, "--output-dir", ".", preexec_fn=confine)
    assert np.load(tarn.folder / "y.npy") == [-3]
