"""Models of a node or two, as bytes."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
SEQUENCE = helper.make_sequence_type_proto(FLOATS)


def build(nodes, inputs, outputs, initializers=()):
    return helper.make_model(helper.make_graph(nodes, "test", inputs, outputs, initializers))


def identity(type_proto):
    ports = [[helper.make_value_info(name, type_proto)] for name in "xy"]
    return build([helper.make_node("Identity", ["x"], ["y"])], *ports).SerializeToString()


def tensor_identity(element):
    return identity(helper.make_tensor_type_proto(element, None))


def sum_and_product():
    """x + w and x * w, where w is an input whose default is [1, 2, 3]."""

    def port(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    return build(
        [
            helper.make_node("Add", ["x", "w"], ["sum"]),
            helper.make_node("Mul", ["x", "w"], ["mul"]),
        ],
        [port("x", ["batch", 3]), port("w", [3])],
        [port("sum", ["batch", 3]), port("mul", [None, 3])],
        [numpy_helper.from_array(np.float32([1, 2, 3]), "w")],
    )


def idle_loop():
    """Hands `steps` on that many times, so the caller chooses how long a run takes."""

    def port(name, element=TensorProto.INT64):
        return helper.make_tensor_value_info(name, element, [])

    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["again"]), helper.make_node("Abs", ["a"], ["b"])],
        "body",
        [port("i"), port("go", TensorProto.BOOL), port("a")],
        [port("again", TensorProto.BOOL), port("b")],
    )
    loop = helper.make_node("Loop", ["steps", "", "steps"], ["y"], body=body)
    return build([loop], [port("steps")], [port("y")]).SerializeToString()
