"""Nodes of ai.onnx.ml and com.microsoft, whose attributes are long lists."""

import numpy as np
from nodekit import Node, Setting

CONTRIB = "com.microsoft"
# None of these operators has a kernel for an instruction set.
PLAIN_AND_FAST = [Setting("reference"), Setting(threads=2, fixed_shapes=True)]


def ml_node(op, inputs, domain="ai.onnx.ml", opset=1, outputs=None, **attributes):
    """Arrays become lists, and empty attributes are left out."""
    lists = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in attributes.items()}
    given = {k: v for k, v in lists.items() if v is not None and v != []}
    outputs = outputs or 1 + op.endswith("Classifier")
    made = Node(op, *inputs, domain=domain, opset=opset, outputs=outputs, **given)
    made.label = op
    return made


def check(op, inputs, tolerance=1e-5, **attributes):
    ml_node(op, inputs, **attributes).matches_onnxruntime(tolerance, on=PLAIN_AND_FAST)
