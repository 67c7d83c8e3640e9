"""Seeds for what ONNX's test cases leave out: graphs that the passes rewrite, sizes that pick
other kernels, and the rarer parts of the file format."""

import numpy as np
import onnx.parser
from onnx import TensorProto, helper, numpy_helper

IMAGE = {"x": (1, 4, 6, 6), "w": (4, 4, 3, 3), "c": (4,), "d": (4, 1, 1)}
ROWS = {"x": (2, 5, 8), "w": (8, 8), "c": (8,), "half": 0.5, "one": 1, "two": 2, "root": 2**0.5}
PADDED = "<pads = [1, 1, 1, 1]>"
TO_PLAIN, TO_LAST = "<perm = [0, 3, 1, 2]>", "<perm = [0, 2, 3, 1]>"

# Nodes from the input x to the output y, and each tensor's shape or scalar value.
PATTERNS = {
    "conv_norm": (
        f"a = Conv {PADDED} (x, w) b = BatchNormalization (a, c, c, c, c) y = Relu (b)",
        IMAGE,
    ),
    "conv_residual": (f"a = Conv {PADDED} (x, w) b = Add (a, d) e = Add (b, x) y = Elu (e)", IMAGE),
    "conv_gate": ("a = Conv (x, w, c) b = Sigmoid (a) y = Mul (a, b)", IMAGE),
    "conv_clip": ("a = Conv (x, w) y = Clip (a, low, high)", IMAGE | {"low": 0, "high": 6}),
    "conv_pools": (
        f"a = Conv {PADDED} (x, w) b = MaxPool <kernel_shape = [2, 2]> (a) "
        "e = AveragePool <kernel_shape = [2, 2]> (a) f = Concat <axis = 1> (b, e) "
        "y = GlobalAveragePool (f)",
        IMAGE,
    ),
    "squeeze_excite": (
        "a = Conv (x, w) b = GlobalAveragePool (a) e = Conv (b, v) f = HardSigmoid (e) "
        "y = Mul (a, f)",
        IMAGE | {"v": (4, 4, 1, 1)},
    ),
    "depthwise": (
        f"a = Conv <group = 8, {PADDED[1:]} (x, w) y = Conv (a, v)",
        {"x": (1, 8, 6, 6), "w": (8, 1, 3, 3), "v": (9, 8, 1, 1)},
    ),
    "winograd": (f"y = Conv {PADDED} (x, w)", {"x": (1, 8, 9, 9), "w": (8, 8, 3, 3)}),
    "wide_depthwise": (
        "a = Conv <group = 8> (x, w) b = Conv <group = 8, strides = [2, 2]> (x, w) "
        "e = Conv <group = 8, strides = [2, 2]> (x, v) y = Sum (a, b, e)",
        {"x": (1, 8, 7, 7), "w": (8, 1, 7, 7), "v": (8, 1, 5, 5)},
    ),
    "conv_transpose": ("y = ConvTranspose <strides = [2, 2]> (x, w, c)", IMAGE),
    "power": ("y = Pow (x, two)", ROWS),
    "activations": (
        'y = RNN <hidden_size = 8, activations = ["Relu"]> (x, w, w)',
        ROWS | {"w": (1, 8, 8)},
    ),
    "transposed_pool": (
        f"a = Transpose {TO_PLAIN} (x) b = MaxPool <kernel_shape = [2, 2]> (a) "
        f"y = Transpose {TO_LAST} (b)",
        IMAGE,
    ),
    "long_windows": (
        "a = MaxPool <kernel_shape = [19]> (x) y = AveragePool <kernel_shape = [19]> (a)",
        {"x": (1, 3, 90)},
    ),
    "gemm_norm": (
        "a = Gemm (x, w, c) y = BatchNormalization (a, c, c, c, c)",
        ROWS | {"x": (5, 8)},
    ),
    "attention": (
        "a = MatMul (x, w) b = Add (a, c) t = Transpose <perm = [0, 2, 1]> (b) e = MatMul (x, t) "
        "f = Div (e, two) h = Softmax (f) y = MatMul (h, x)",
        ROWS,
    ),
    "gelu": (
        "a = Div (x, root) b = Erf (a) e = Add (b, one) f = Mul (x, e) y = Mul (f, half)",
        ROWS,
    ),
    "layer_norm": (
        "m = ReduceMean <axes = [-1]> (x) d = Sub (x, m) p = Pow (d, two) "
        "v = ReduceMean <axes = [-1]> (p) a = Add (v, half) r = Sqrt (a) n = Div (d, r) "
        "s = Mul (n, c) y = Add (s, c)",
        ROWS,
    ),
    "computed_shape": (
        "a = NonZero (x) s = Shape (a) b = ConstantOfShape (s) y = Reshape (b, s)",
        {"x": (2, 3)},
    ),
    "functions": ("a = local.F <slope = 0.5> (x) y = local.F (a)", {"x": (2, 3)}),
}
# Operators that have no small test case.
OPERATORS = [
    "GlobalLpPool (x)",
    "MaxRoiPool <pooled_shape = [2, 2]> (x, boxes)",
    "Mish (x)",
    "Multinomial <sample_size = 3> (boxes)",
    "Optional (x)",
    "RandomNormal <shape = [2, 3]> ()",
    "RandomNormalLike (x)",
    "RandomUniform <shape = [2, 3]> ()",
    "RandomUniformLike (x)",
]
FUNCTION = """<domain: "local", opset_import: ["" : 17]>
    F <slope> (p) => (q) { q = LeakyRelu <alpha: float = @slope> (p) }"""


def parse(nodes, tensors, opset=17):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    functions = FUNCTION if "local." in nodes else ""
    model = onnx.parser.parse_model(
        f"{header} g (float[] x) => (float[] y) {{ {nodes} }} {functions}"
    )
    used = {name for node in model.graph.node for name in node.input}
    for name, given in tensors.items():
        if isinstance(given, tuple):
            given = np.arange(np.prod(given)).reshape(given) % 7 + 1
        if name in used or name == "x":
            model.graph.initializer.append(numpy_helper.from_array(np.float32(given), name))
    return model


def stored_otherwise():
    """Weights that are sparse, in a typed field, and external."""
    model = parse("y = Sum (x, sparse, typed)", {"x": (2, 3)})
    values = numpy_helper.from_array(np.float32([7, 9]), "sparse")
    indices = numpy_helper.from_array(np.int64([[0, 1], [1, 2]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    model.graph.initializer.append(helper.make_tensor("typed", TensorProto.FLOAT, [3], [1, 2, 3]))
    external = parse("y = Add (x, w)", {"x": (2, 3), "w": (2, 3)})
    onnx.external_data_helper.set_external_data(external.graph.initializer[1], "w.bin", 0, 24)
    return {"stored": model, "external": external}


def channels_last(model):
    """A copy whose first input arrives in the other layout, or None if it has no such layout."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    first = copy.graph.node[0]
    tensor = next((t for t in copy.graph.initializer if [t.name] == first.input[:1]), None)
    if tensor is None or len(tensor.dims) < 3:
        return None
    rank, channels = len(tensor.dims), tensor.dims.pop(1)
    tensor.dims.append(channels)
    first.input[0] = "relabelled"
    perm = [0, rank - 1, *range(1, rank - 1)]
    copy.graph.node.append(helper.make_node("Transpose", [tensor.name], ["relabelled"], perm=perm))
    return copy


def patterns():
    models = stored_otherwise()
    for call in OPERATORS:
        tensors = {"x": (2, 3, 6, 6), "boxes": (1, 5)}
        models[call.split()[0]] = parse(f"y = {call}", tensors, opset=22)
    for name, (nodes, tensors) in PATTERNS.items():
        models[name] = parse(nodes, tensors)
        if len(tensors["x"]) > 2:
            models[f"{name}_batch"] = parse(nodes, tensors | {"x": (9, *tensors["x"][1:])})
    return models
