"""Well-formed graphs with odd shapes and values, each of which once crashed or hung."""

import numpy as np
from modelkit import node, port
from nodekit import Node
from onnx import helper

HUGE = 1 << 38


def empty(*shape):
    return np.zeros(shape, np.float32)


def test_scan_over_a_huge_batch_of_empty_sequences():
    body = helper.make_graph([node("Identity", "a", "b")], "body", [port("a")], [port("b", [])])
    y = Node("Scan", None, empty(HUGE, 0), opset=8, body=body, num_scan_inputs=1).output()
    assert y.shape == (HUGE, 0)
