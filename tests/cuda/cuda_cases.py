"""Seeded random models for the CUDA backend, as ONNX test folders whose expected outputs come from
the CPU's reference kernels. The tests run them on the shim, and scripts/gpu-check on a GPU."""

import json
from itertools import product

import numpy as np
from modelkit import make_model, node, port, save, save_case, to_proto
from onnx import TensorProto, helper

BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
FLOATS = (np.float32, np.float16, BFLOAT16, np.float64)
BYTES = (np.int8, np.uint8)

# ONNX's own cases that must run wholly on the GPU.
CONFORMANCE = [
    f"test_{name}"
    for name in [
        "maxpool_*",
        # All but the one that docs/conformance.md lists.
        "averagepool_[12]d_*",
        "averagepool_3d_default",
        "averagepool_3d_dilations_small",
        "averagepool_3d_*_is_0_*",
        "averagepool_3d_*_is_1_ceil_mode_is_False",
        "lppool_*",
        "global*pool*",
        "maxunpool_export_without_output_shape",
        "basic_conv_*",
        "conv_with_*",
        # All but those with empty inputs, which the CPU takes.
        "gemm_[!l]*",
        "gemm_linear_[!e]*",
        "matmul_*",
        "batchnorm_example",
        "batchnorm_epsilon",
        "concat_*",
        "transpose_*",
        "reduce_mean_*",
        "softmax_example",
        "softmax_axis_?",
        "logsoftmax_large_number",
        "constant_pad",
        "reflect_pad",
        "edge_pad",
        "wrap_pad",
        "add_bcast",
        "sum_*",
        "mean_*",
        "where_example",
        "clip",
        "center_crop_pad_pad",
    ]
]


class Sheet:
    """Many unconnected nodes in one model, which is far quicker than a model for each."""

    def __init__(self, dtype, seed):
        self.dtype, self.rng = np.dtype(dtype), np.random.default_rng(seed)
        self.nodes, self.feeds, self.weights, self.outputs = [], {}, {}, []

    def between(self, low, high, count=None):
        return self.rng.integers(low, high + 1, count).tolist()

    def values(self, *shape, special=0.0):
        """Small whole numbers: ties are common, and sums are exact in any order."""
        x = self.rng.integers(0 if self.dtype.kind == "u" else -4, 5, shape).astype(np.float64)
        odd = [np.nan, np.inf, -np.inf, -np.inf]
        if self.dtype.kind in "iu":
            odd = [np.iinfo(self.dtype).min, np.iinfo(self.dtype).max]
        x = np.where(self.rng.random(shape) < special, self.rng.choice(odd, shape), x)
        return x.astype(self.dtype)

    def add(self, op, *operands, outputs=1, **attributes):
        """An array is fed, a list is an int64 constant, and a string names an earlier output."""
        stem, names = f"{op}{len(self.nodes)}", []
        for index, operand in enumerate(operands):
            names.append(operand if isinstance(operand, str) else f"{stem}_in{index}")
            if isinstance(operand, list):
                self.weights[names[-1]] = np.array(operand, np.int64)
            elif not isinstance(operand, str):
                self.feeds[names[-1]] = operand
        results = [f"{stem}_out{index}" for index in range(outputs)]
        self.nodes.append(node(op, names, results, stem, **attributes))
        self.outputs += results
        return results[0]

    def pool(self, shape, kernel, **window):
        """Each kind of pool that the type has."""
        x = self.values(*shape, special=0.5 / np.prod(kernel))
        window.update(kernel_shape=kernel, ceil_mode=self.between(0, 1))
        self.add("MaxPool", x, **window)
        self.add("MaxPool", x, outputs=2, storage_order=self.between(0, 1), **window)
        if self.dtype not in BYTES:
            self.add("AveragePool", x, count_include_pad=self.between(0, 1), **window)
            self.add("LpPool", x, p=self.between(1, 2), **window)

    def model(self):
        inputs = [port(name, x.shape, x.dtype) for name, x in self.feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        return make_model(self.nodes, inputs, outputs, self.weights)


def fixed_windows(s):
    for (k, stride, pad), width in product([(2, 2, 0), (3, 2, 0), (3, 2, 1), (3, 1, 1)], (32, 0)):
        outer = s.between(0, 2)
        shape = [1, 3, *s.between(3, 5, outer), width or s.between(3, 37)]
        pads = [*s.between(0, 2, outer), pad, *s.between(0, 2, outer), pad if width else 4]
        strides = [*s.between(1, 2, outer), stride]
        s.pool(shape, [*s.between(1, 3, outer), k], strides=strides, pads=pads)


def any_windows(s):
    for rank in (1, 1, 2, 2, 3, 4, 5):
        s.pool(
            [2, 2, *s.between(5, 6, min(rank, 3)), *[3] * max(rank - 3, 0)],
            s.between(1, 3 if rank <= 3 else 2, rank),
            strides=s.between(1, 3, rank),
            dilations=s.between(1, 2, rank),
            pads=s.between(0, 3 if rank <= 3 else 1, 2 * rank),
        )


def large_windows(s):
    s.pool([1, 1, 70, 35], [5, 4], pads=[2, 6, 5, 1])
    s.pool([1, 2, 11, 15], [7, 9], strides=[2, 3], pads=s.between(0, 8, 4))
    s.pool([1, 1, 1100], [9], pads=[4, 4])
    s.pool([1, 1, 30, 21], [28, 19], strides=[20, 2], pads=[1, 0, 0, 1])


def whole_planes(s):
    for shape in ([3, 5, 7, 7], [1, 3, 3], [1, 3, 301], [1, 2, 67, 73]):
        s.pool(shape, shape[2:])
    if s.dtype not in BYTES:
        for op, axes in product(("ReduceMean", "ReduceMax", "ReduceL2"), ([1], [0, 2], [2, 3])):
            s.add(op, s.values(3, 5, 4, 6), axes, keepdims=s.between(0, 1))
        x = s.values(2, 2, 9)
        repeating = s.rng.integers(-1, 20, x.shape)
        s.add("MaxUnpool", x, repeating, kernel_shape=[2], strides=[2])


def elementwise(s):
    for op in [
        "Relu",
        "LeakyRelu",
        "Sigmoid",
        "HardSwish",
        "Elu",
        "Softplus",
        "Tanh",
        "Exp",
        "Abs",
        "Erf",
        "IsNaN",
    ]:
        s.add(op, s.values(5, 7, special=0.1))
    for op in ["Add", "Sub", "Mul", "Div", "Max", "Min", "Less"]:
        s.add(op, s.values(4, 1, 30, special=0.1), s.values(3, 1, special=0.1))
    s.add("Max", s.values(3, 1), s.values(), s.values(2, 1, 4))
    s.add("Where", s.add("Less", s.values(5, 1), s.values(4)), s.values(4), s.values())
    s.add("Clip", s.values(40, special=0.2), "", s.values())
    variance = np.array([1, 4, 16], s.dtype)
    statistics = (s.values(3), s.values(3), s.values(3), variance)
    s.add("BatchNormalization", s.values(2, 3, 50), *statistics, epsilon=0.0)
    for shape, axis in (([3, 10], 1), ([2, 5, 40], 1), ([2, 300], -1), ([9, 3], 0)):
        s.add("Softmax", s.values(*shape), axis=axis)


def movement(s):
    s.add("Transpose", s.values(3, 4, 5, 6), perm=s.rng.permutation(4).tolist())
    s.add("Slice", s.values(6, 9), [5, 1], [0, 8], [0, 1], [-2, 3])
    s.add("Expand", s.values(3, 1), [2, 3, 5])
    s.add("Concat", s.values(2, 3, 4), s.values(2, 0, 4), s.values(2, 40, 4), axis=1)
    s.add("Split", s.values(3, 7, 2), [2, 0, 5], axis=1, outputs=3)
    s.add("Pad", s.values(3, 4), [1, -1, 0, 2], s.values())
    for mode in ("constant", "reflect", "edge", "wrap"):
        s.add("Pad", s.values(2, 4, 5), s.between(0, 3, 6), mode=mode)


def products(s):
    for rank, groups in ((1, 1), (2, 1), (2, 2), (2, 4), (3, 1), (3, 2)):
        kernel = s.between(1, 3, rank)
        x, w = s.values(2, 4, *s.between(5, 6, rank)), s.values(4, 4 // groups, *kernel)
        # Few terms keep the sum exact in bfloat16, where it is rounded before the bias is added.
        w = np.sign(w)
        window = {"strides": s.between(1, 2, rank), "dilations": s.between(1, 2, rank)}
        s.add("Conv", x, w, s.values(4), group=groups, pads=s.between(0, 2, 2 * rank), **window)
    for turn_a, turn_b, (m, k, n) in product((0, 1), (0, 1), ((3, 4, 5), (1, 4, 1), (3, 1, 5))):
        a, b = s.values(*(k, m) if turn_a else (m, k)), s.values(*(n, k) if turn_b else (k, n))
        s.add("Gemm", a, b, s.values(m, 1), transA=turn_a, transB=turn_b, alpha=0.5, beta=2.0)
    for a, b in (([2, 1, 3, 4], [5, 4, 2]), ([4], [3, 4, 2]), ([2, 3, 4], [4]), ([4], [4])):
        s.add("MatMul", s.values(*a), s.values(*b))
    for order in ([0, 2, 1, 3], [0, 2, 3, 1]):
        heads = s.add("Transpose", s.values(2, 4, 3, 4), perm=order)
        s.outputs.remove(heads)  # So that the product can read through it.
        s.add("MatMul", s.values(3, 5, 4), heads)


SWEEPS = {
    fixed_windows: FLOATS + BYTES,
    any_windows: FLOATS + BYTES,
    large_windows: FLOATS + BYTES,
    whole_planes: FLOATS + BYTES,
    elementwise: FLOATS,
    movement: (np.uint8, np.float16, np.float32, np.int64),
    products: FLOATS,
}


def write_case(tarn, folder, model, feeds, tolerance, kernels="reference"):
    """`tolerance` is (rtol, atol). With bfloat16 feeds, there are no float32 outputs."""
    arguments = ["--kernels", kernels]
    for index, (name, x) in enumerate(feeds.items()):
        file = save(to_proto(x), folder / "test_data_set_0" / f"input_{index}.pb")
        arguments += ["--input", f"{name}={file}"]
    results = tarn.outputs(save(model, folder / "model.onnx"), *arguments)
    expected = [results[output.name] for output in model.graph.output]
    if any(x.dtype == BFLOAT16 for x in feeds.values()):
        expected = [y.astype(BFLOAT16) if y.dtype == np.float32 else y for y in expected]
    save_case(folder, model, ([], expected))
    (folder / "data.json").write_text(json.dumps({"rtol": tolerance[0], "atol": tolerance[1]}))


def write_sweeps(tarn, folder, seeds):
    """Returns how many cases it wrote. Each may be off by one rounding to 16 bits, or by a few in
    wider types."""
    cases = list(product(seeds, [(sweep, t) for sweep, types in SWEEPS.items() for t in types]))
    for number, (seed, (sweep, dtype)) in enumerate(cases):
        sheet = Sheet(dtype, (seed, number))
        sweep(sheet)
        rtol = {"float16": 2**-10, "bfloat16": 2**-7, "float64": 1e-14}.get(sheet.dtype.name, 1e-6)
        name = f"{sweep.__name__}_{sheet.dtype.name}_{seed}"
        write_case(tarn, folder / name, sheet.model(), sheet.feeds, (rtol, 0))
    return len(cases)
