"""Ten times the graph costs at most fifteen times the CPU time, to load, plan and run."""

import resource

import numpy as np
import onnx
import pytest
from modelkit import OPSET, make_model, node, port, save
from onnx import TensorProto, helper

SMALL, LARGE, MOST_RATIO, REPEATS = 10_000, 100_000, 15, 3
SHAPE = [2, 2]
ONES = np.ones(SHAPE, np.float32)


def linked(count, link, weights=None, first=()):
    """From v0 to v{count}. `link(i, source, target)` gives the nodes of one link."""
    nodes = [*first, *(n for i in range(count) for n in link(i, f"v{i}", f"v{i + 1}"))]
    inputs = [port("x" if first else "v0", SHAPE)]
    return make_model(nodes, inputs, [port(f"v{count}")], weights, domains=["local"])


def names(count):
    return [f"v{i}" for i in range(count)]


def chain(count):
    return linked(count, lambda i, a, b: [node("Neg", a, b)])


def reversed_chain(count):
    model = chain(count)
    return make_model(model.graph.node[::-1], model.graph.input, model.graph.output)


def identities(count):
    return linked(count, lambda i, a, b: [node("Identity", a, b)])


def views(count):
    return linked(count, lambda i, a, b: [node("Flatten", a, b)])


def foldable_chain(count):
    first = [node("Abs", "w", "v0")]
    return linked(count, lambda i, a, b: [node("Neg", a, b)], {"w": ONES}, first)


def shape_arithmetic(count):
    return linked(count, lambda i, a, b: [node("Neg", a, b)], first=[node("Shape", "x", "v0")])


def initializers(count):
    weights = {f"w{i}": ONES for i in range(count)}
    return linked(count, lambda i, a, b: [node("Add", [a, f"w{i}"], b)], weights)


def defaults(count):
    model = initializers(count)
    model.graph.input.extend(port(f"w{i}", SHAPE) for i in range(count))
    return model


def fused_products(count):
    def link(i, a, b):
        return [node("MatMul", [a, f"w{i}"], f"p{i}"), node("Add", [f"p{i}", a], b)]

    return linked(count // 2, link, {f"w{i}": -ONES / 2 for i in range(count // 2)})


def data_dependent_segments(count):
    def link(i, a, b):
        return [node("Compress", [a, "keep"], f"c{i}", axis=0), node("Neg", f"c{i}", b)]

    return linked(count // 2, link, {"keep": np.array([True, True])})


def branches(count):
    def link(i, a, b):
        body = helper.make_graph([node("Neg", a, "r")], "body", [], [port("r")])
        return [node("If", "yes", b, then_branch=body, else_branch=body)]

    return linked(count // 3, link, {"yes": np.array(True)})


def function_calls(count):
    model = linked(count // 2, lambda i, a, b: [node(f"F{i}", a, b, domain="local")])
    body, opsets = [node("Neg", "p", "q")], [helper.make_opsetid("", OPSET)]
    model.functions.extend(
        helper.make_function("local", f"F{i}", ["p"], ["q"], body, opsets)
        for i in range(count // 2)
    )
    return model


def fan(count, *joining, weights=None):
    nodes = [node("Neg", "x", name) for name in names(count)]
    outputs = [port("y")] if joining else [port(name) for name in names(count)]
    return make_model([*nodes, *joining], [port("x", SHAPE)], outputs, weights)


def outputs(count):
    return fan(count)


def wide_concat(count):
    return fan(count, node("Concat", names(count), "y", axis=1))


def wide_sequence(count):
    join = node("ConcatFromSequence", "s", "y", axis=0)
    return fan(count, node("SequenceConstruct", names(count), "s"), join)


def captures(count):
    body = helper.make_graph([node("Max", names(count), "r")], "body", [], [port("r")])
    branch = node("If", "yes", "y", then_branch=body, else_branch=body)
    return fan(count, branch, weights={"yes": np.array(True)})


def wide_split(count):
    nodes = [node("Split", "x", names(count), num_outputs=count), node("Sum", names(count), "y")]
    return make_model(nodes, [port("x", [count, 2])], [port("y")])


def inputs(count):
    ports = [port(name, SHAPE) for name in names(count)]
    return make_model([node("Sum", names(count), "y")], ports, [port("y")])


def loop(count, body_nodes, carried, start):
    body = helper.make_graph(
        [node("Identity", "go", "again"), *body_nodes],
        "body",
        [port("i", [], np.int64), port("go", [], bool), onnx.ValueInfoProto(name="before")],
        [port("again", [], bool), *(onnx.ValueInfoProto(name=name) for name in carried)],
    )
    results = [f"all_{name}" for name in carried]
    nodes = [start, node("Loop", ["count", "", "start"], results, body=body)]
    ports = [onnx.ValueInfoProto(name=name) for name in results]
    return make_model(nodes, [port("x", SHAPE)], ports, {"count": np.array(count, np.int64)})


def loop_with_scan_output(count):
    body = [node("Neg", "before", "after"), node("Abs", "before", "kept")]
    return loop(count, body, ["after", "kept"], node("Neg", "x", "start"))


def loop_that_appends(count):
    body = [node("SequenceInsert", "before x", "after")]
    return loop(count, body, ["after"], node("SequenceEmpty", "", "start"))


def external_weights(count):
    model = fused_products(count)
    for weight in model.graph.initializer:
        weight.ClearField("raw_data")
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=f"{weight.name}.bin")
    return model


GRAPHS = [
    *(chain, reversed_chain, identities, views, foldable_chain, shape_arithmetic),
    *(initializers, defaults, fused_products, external_weights, function_calls),
    *(data_dependent_segments, branches, captures, loop_with_scan_output, loop_that_appends),
    *(inputs, outputs, wide_concat, wide_split, wide_sequence),
]


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(tarn, model):
    save(model, tarn.folder / "m.onnx")
    for weight in model.graph.initializer:
        if weight.external_data:
            (tarn.folder / weight.external_data[0].value).write_bytes((-ONES / 2).tobytes())
    times = []
    for _ in range(REPEATS):
        start = children_seconds()
        tarn("bench", "m.onnx", "--threads", 1, "--runs", 1)
        times.append(children_seconds() - start)
    return min(times)


@pytest.mark.parametrize("graph", GRAPHS)
def test_cost_is_linear(tarn, graph):
    start_up, small, large = (seconds(tarn, graph(count)) for count in (4, SMALL, LARGE))
    small, large = small - start_up, large - start_up
    print(f"\n{graph.__name__}: {small:.3f} s, {large:.3f} s, {large / small:.1f}x", end=" ")
    assert large <= MOST_RATIO * small
