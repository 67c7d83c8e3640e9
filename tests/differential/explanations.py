"""The known causes of a difference from ONNX Runtime; docs/semantics.md describes them.

A rule sees one node that had the same inputs in both runtimes. It holds only if it reproduces
Tarn's result by a route that avoids the cause, most often an equivalent node in ONNX Runtime.
"""

import itertools
from dataclasses import replace

import numpy as np
import resize_formulas
from closeness import agree, alike, differing
from wide_results import in_float64

RULES = []
POOLS = "MaxPool AveragePool LpPool"
# These add up or multiply many terms, and have no jumps that a loose bound could hide.
ACCUMULATING = """AveragePool Attention BatchNormalization Conv ConvTranspose CumSum DFT Einsum Gemm
    GlobalAveragePool GroupNormalization InstanceNormalization LayerNormalization LogSoftmax LRN
    MatMul Mean MeanVarianceNormalization ReduceLogSum ReduceLogSumExp ReduceMean ReduceProd
    ReduceSum Sum"""
# Near a limit, an approximation's small absolute error is a large relative one.
SATURATING = "Celu Elu Erf Gelu Mish RNN Selu Sigmoid Softplus Swish Tanh"
PARTLY_FLOAT32 = "Attention DFT Gelu GroupNormalization HardSwish MeanVarianceNormalization Shrink"


def rule(ops, cause):
    def register(holds):
        RULES.append((ops.split(), cause, holds))
        return holds

    return register


def explain(call, ours, theirs):
    """The cause, or None."""
    for ops, cause, holds in RULES:
        if call.op in ops and holds(call, ours, theirs):
            return cause
    return None


def rounded_like(values, others):
    with np.errstate(over="ignore"):
        return [y.astype(other.dtype) for y, other in zip(values, others, strict=True)]


def unsigned(call, data, zero):
    """The same product with an int8 operand, and its zero point, moved up by 128 into uint8."""
    if call.inputs[data].dtype == np.uint8:
        return call
    old = {
        data: call.inputs[data],
        zero: np.int8(0) if call.input(zero) is None else call.inputs[zero],
    }
    return call.with_inputs({i: np.asarray(x.astype(int) + 128, np.uint8) for i, x in old.items()})


@rule(
    "ConvInteger MatMulInteger QLinearConv QLinearMatMul",
    "ONNX Runtime saturates pairs of uint8 by int8 products at 16 bits",
)
def saturated_products(call, ours, theirs):
    operands = [(0, 2), (1, 3)] if call.op.endswith("Integer") else [(0, 2), (3, 5)]
    if len({call.inputs[data].dtype for data, _ in operands}) == 1:
        return False
    return agree(ours, unsigned(unsigned(call, *operands[0]), *operands[1]).onnxruntime())


@rule("QuantizeLinear", "ONNX Runtime divides float16 by its scale in float32")
def wide_division(call, ours, theirs):
    x, scale = call.inputs[:2]
    if x.dtype != np.float16:
        return False
    divisor = scale
    if scale.ndim:
        axis = call.attributes["axis"]
        blocks = np.arange(x.shape[axis]) // call.attributes.get("block_size", 1)
        if scale.ndim < x.ndim:
            divisor = np.moveaxis(scale.reshape(-1, *[1] * (x.ndim - 1)), 0, axis)
        divisor = divisor.take(blocks, axis)
    divided = call.with_inputs({0: np.asarray(x / divisor), 1: np.ones_like(scale)})
    return agree(ours, divided.onnxruntime())


@rule("ConvTranspose", "ONNX Runtime ends a SAME output at the last tap")
def short_transposed_convolution(call, ours, theirs):
    x, (y,), (short,) = call.inputs[0], ours, theirs
    wanted = np.multiply(x.shape[2:], call.attributes.get("strides", 1))
    if not call.attributes.get("auto_pad", "").startswith("SAME") or y.shape == short.shape:
        return False
    whole, bias = np.zeros([*short.shape[:2], *wanted], short.dtype), call.input(2)
    whole += 0 if bias is None else bias.reshape(-1, *[1] * len(wanted))
    whole[tuple(map(slice, short.shape))] = short
    return agree(ours, [whole])


@rule(POOLS, "ONNX Runtime pads a SAME pool by a negative amount")
def negative_padding(call, ours, theirs):
    settings, space = call.attributes, np.array(call.inputs[0].shape[2:])
    strides = np.array(settings.get("strides", 1))
    total = (-(-space // strides) - 1) * strides + settings["kernel_shape"] - space
    if not settings.get("auto_pad", "").startswith("SAME") or total.min() >= 0:
        return False
    total = np.maximum(total, 0)
    before = (total + (settings["auto_pad"] == "SAME_LOWER")) // 2
    pads = [*before.tolist(), *(total - before).tolist()]
    return agree(ours, call.with_attributes(auto_pad=None, ceil_mode=None, pads=pads).onnxruntime())


@rule(
    f"{ACCUMULATING} {SATURATING} GridSample",
    "ONNX Runtime's rounding error; Tarn has the float64 result",
)
def lost_precision(call, ours, theirs):
    return ours[0].dtype in ("f2", "f4") and agree(ours, rounded_like(in_float64(call), ours))


@rule(PARTLY_FLOAT32, "ONNX Runtime computes float64 partly in float32")
def narrow_arithmetic(call, ours, theirs):
    if ours[0].dtype != np.float64 or not agree(ours, in_float64(call)):
        return False
    return agree(*([y.astype("f4") for y in results] for results in (ours, theirs)))


@rule(ACCUMULATING, "terms cancel, so that the last bits of the inputs move the result as much")
def cancellation(call, ours, theirs):
    if ours[0].dtype.kind != "f" or not all(map(alike, ours, theirs)):
        return False
    rng, unit = np.random.default_rng(0), float(np.finfo(ours[0].dtype).eps)

    def shaken(units):
        """The result with each input moved by `units(x)` in its last place."""
        floats = {i: x for i, x in enumerate(call.inputs) if x is not None and x.dtype.kind == "f"}
        moved = {i: x.astype(float) * (1 + unit * units(x)) for i, x in floats.items()}
        return in_float64(call.with_inputs(moved))

    exact = in_float64(call)
    trials = [shaken(np.sign), *(shaken(lambda x: rng.uniform(-4, 4, x.shape)) for _ in range(16))]
    for y, centre, *moved in zip(ours, exact, *trials, strict=True):
        with np.errstate(invalid="ignore"):
            spread = np.abs(np.subtract(moved, centre)).max(0)
        if differing(y, centre.astype(y.dtype), np.nan_to_num(spread, posinf=0)).any():
            return False
    return True


@rule("GridSample", "ONNX Runtime rounds a sample's position before it reflects it")
def late_reflection(call, ours, theirs):
    if (call.attributes["mode"], call.attributes.get("padding_mode")) != ("nearest", "reflection"):
        return False
    reflected = 1 - abs((call.inputs[1].astype(float) + 1) % 4 - 2)
    inside = call.with_inputs({1: reflected}).with_attributes(padding_mode="border")
    return agree(ours, rounded_like(in_float64(inside), ours))


def follows_resize_formulas(call, y):
    exact = resize_formulas.resized(call, resize_formulas.axes_of(call, y.shape))
    if y.dtype.kind == "f":
        return agree([y], [exact.astype(y.dtype)])
    limits = np.iinfo(y.dtype)
    return bool((abs(y - exact.clip(limits.min, limits.max)) < 0.5 + 1e-4).all())


def departs_only_by(call, y, skips=False, rounds=False):
    """Whether ONNX Runtime's `y` follows the formulas, if it skips the axes whose length stays, or
    rounds positions by a few float32 steps of their axis's length."""
    axes = resize_formulas.axes_of(call, y.shape)
    if skips and all(a.length == a.size for a in axes):
        return agree([y], call.inputs[:1])
    if skips:
        axes = [replace(a, begin=0, end=1) if a.scale == 1 else a for a in axes]
    if not rounds:
        return agree([y], [resize_formulas.resized(call, axes).astype(y.dtype)])
    step = float(np.finfo("f4").eps)
    ways = [
        [-4 * step * a.length, 0, 4 * step * a.length] if a.scale != 1 else [None] for a in axes
    ]
    results = np.array([resize_formulas.resized(call, axes, n) for n in itertools.product(*ways)])
    nearest = np.clip(y, results.min(0), results.max(0)).astype(y.dtype)
    # A cubic weight is the small difference of terms that reach 12, and up to 4 are summed.
    cubic = 48 * step * float(abs(call.inputs[0]).max()) * (call.attributes["mode"] == "cubic")
    return not differing(y, nearest, cubic).any()


def resize_departs(call, ours, theirs, **departures):
    """Tarn follows the formulas, and ONNX Runtime does but for these departures."""
    if not (alike(ours[0], theirs[0]) and follows_resize_formulas(call, ours[0])):
        return False
    if ours[0].dtype.kind != "f":
        call = call.with_inputs({0: call.inputs[0].astype("f4")})
        theirs = call.onnxruntime()
    return departs_only_by(call, theirs[0], **departures)


@rule("Resize Upsample", "ONNX Runtime does not round a Resize of integers to nearest")
def resize_of_integers(call, ours, theirs):
    filters = call.attributes["mode"] != "nearest"
    return ours[0].dtype.kind != "f" and filters and resize_departs(call, ours, theirs)


@rule("Resize Upsample", "ONNX Runtime skips a Resize that keeps a length")
def skipped_resize(call, ours, theirs):
    return resize_departs(call, ours, theirs, skips=True)


@rule("Resize Upsample", "ONNX Runtime rounds Resize's positions and weights to float32")
def rounded_positions(call, ours, theirs):
    return resize_departs(call, ours, theirs, skips=True, rounds=True)
