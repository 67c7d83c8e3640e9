"""The models that hosts run, as ONNX test folders with their right answers."""

import numpy as np
import onnxruntime
from modelkit import make_model, node, port, random, save_case
from onnx import AttributeProto, NodeProto, TensorProto


def layer(op, shape, *weight_shapes, **attributes):
    """Its outputs stay near 1, so that one absolute tolerance serves all."""
    weights = {}
    for index, dims in enumerate(weight_shapes):
        terms = {"MatMul": dims[0], "LSTM": dims[-1]}.get(op, np.prod(dims[1:]))
        weights[f"w{index}"] = random(*dims, seed=index) / np.float32(np.sqrt(terms))
    nodes = [node(op, ["x", *weights], "y", **attributes)]
    return make_model(nodes, [port("x", shape)], [port("y")], weights), shape


# Each is large enough to be divided between two threads.
LAYERS = {
    "strided": layer("Conv", [1, 8, 48, 48], [32, 8, 3, 3], strides=[2, 2], pads=[1] * 4),
    "winograd": layer("Conv", [1, 32, 24, 24], [32, 32, 3, 3], pads=[1] * 4),
    "pointwise": layer("Conv", [1, 32, 32, 32], [64, 32, 1, 1]),
    "matmul": layer("MatMul", [96, 128], [128, 192]),
    "long_matmul": layer("MatMul", [64, 4200], [4200, 96]),
    "max_pool": layer("MaxPool", [1, 32, 64, 64], kernel_shape=[3, 3], strides=[2, 2]),
    "lstm": layer("LSTM", [4, 16, 64], [1, 256, 64], [1, 256, 64], hidden_size=64),
}


def save_with_answers(folder, model, shape, equivalent=None):
    """The answers are ONNX Runtime's, for the model or for an equivalent one."""
    plain = equivalent or model
    plain.ir_version = 10
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(plain.SerializeToString(), options)
    inputs = [random(*shape, seed=seed) for seed in (10, 11)]
    return save_case(folder, model, *[([x], peer.run(None, {"x": x})) for x in inputs])


def fill(graph, nodes, outputs, inputs=()):
    """In place, since protobuf refuses to parse, and so to copy from bytes, what is so deep."""
    graph.name = "body"
    for n in nodes:
        graph.node.add().CopyFrom(n)
    graph.input.extend(inputs)
    for name in outputs:
        graph.output.add(name=name)


def subgraph(owner, name):
    return owner.attribute.add(name=name, type=AttributeProto.GRAPH).g


def branch(inner, result):
    outer = node("If", "yes", result)
    fill(subgraph(outer, "then_branch"), inner, inner[-1].output)
    fill(subgraph(outer, "else_branch"), [node("Neg", "x", f"{result}_no")], [f"{result}_no"])
    return [outer]


def loop(inner, result):
    """Runs once, and carries the result out."""
    outer = node("Loop", "once yes x", result)
    turn, go, carried = (f"{result}_{role}" for role in ("turn", "go", "carried"))
    inputs = [port(turn, [], np.int64), port(go, [], bool), port(carried)]
    fill(subgraph(outer, "body"), inner, [go, *inner[-1].output], inputs)
    return [outer]


def nested(name, levels):
    """A layer inside each of `levels` in turn: "If", "Loop" or "call". Also its input's shape, and
    the layer alone."""
    source, shape = LAYERS[name]
    weights = {w.name: w for w in source.graph.initializer} | {"once": np.array(1, np.int64)}
    # The condition depends on the input, so that no branch is folded away.
    condition = [node("ReduceMax", "x", "top", keepdims=0), node("Equal", "top top", "yes")]
    model = make_model(condition, [port("x", shape)], [port("y")], weights, domains=["local"])
    inputs, nodes = ["x", "yes", *weights], [NodeProto()]
    nodes[0].CopyFrom(source.graph.node[0])
    nodes[0].output[0] = "core"
    for depth, level in enumerate(levels):
        result = f"level{depth}"
        if level != "call":
            nodes = {"If": branch, "Loop": loop}[level](nodes, result)
            continue
        function = model.functions.add(domain="local", name=result, input=inputs)
        function.output.extend(nodes[-1].output)
        function.opset_import.extend(model.opset_import)
        function.node.add().CopyFrom(nodes[0])
        nodes = [node(result, inputs, result, domain="local")]
    model.graph.node.add().CopyFrom(nodes[0])
    model.graph.node.append(node("Identity", result, "y"))
    return model, shape, source


def save_text_casts(folder):
    """y is all ones if numbers become the right text, and text the right numbers."""
    texts = np.array(["0.1", "-1.5", "0.3", "1234.567", "0.000001", "16777216", "0.7"])
    nodes = [
        node("Cast", "x", "written", to=TensorProto.STRING),
        node("Cast", "written", "read", to=TensorProto.FLOAT),
        node("Cast", "texts", "folded", to=TensorProto.FLOAT),
        node("Equal", "written texts", "a"),
        node("Equal", "read x", "b"),
        node("Equal", "folded x", "c"),
        node("Concat", "a b c", "right", axis=0),
        node("Cast", "right", "y", to=TensorProto.FLOAT),
    ]
    model = make_model(nodes, [port("x")], [port("y")], {"texts": texts.astype(object)})
    data_set = [texts.astype(np.float32)], [np.ones(3 * len(texts), np.float32)]
    return save_case(folder, model, data_set, data_set)
