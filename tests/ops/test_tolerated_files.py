"""Files that are old, or not quite valid, but have one plain meaning."""

import numpy as np
import pytest
from modelkit import make_model, node, port, random
from nodekit import AUTO, Model, Node, session
from onnx import helper, numpy_helper

import tarn

F32 = np.float32
IMAGE = random(2, 3, 5, 6)


@pytest.fixture
def warns_once(caplog):
    """Checks that one session of a Model, run twice, gives one warning, which holds `saying`."""

    def check(case, saying):
        caplog.clear()
        opened = session(case.model())
        for _ in range(2):
            opened.run(None, case.feeds)
        assert len(caplog.messages) == 1 and saying in caplog.messages[0], caplog.messages

    return check


def importing(case, opsets):
    model = case.model()
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*item) for item in opsets.items())
    return Model(model, case.feeds)


def test_operators_before_their_opset(warns_once):
    early = Node("LayerNormalization", IMAGE, random(6), opset=14)
    early.gives(*Node("LayerNormalization", IMAGE, random(6)).onnxruntime(), tolerance=1e-5)
    warns_once(early, "LayerNormalization is not in opset 14; it is read as in opset 17")
    early = Node("ThresholdedRelu", F32([0.2, 0.7]), opset=7, alpha=0.5)
    early.gives(F32([0, 0.7]))
    warns_once(early, "not in opset 7")


def test_a_domain_that_is_not_imported(warns_once):
    case = Node("DequantizeLinear", np.uint8([1, 4]), F32(0.5), domain="com.microsoft")
    case = importing(case, {"": 17})
    case.gives(F32([0.5, 2]), on=AUTO)
    warns_once(case, "imports no opset for DequantizeLinear")


def test_every_unsupported_operator_is_listed_with_its_domain_and_opset():
    nodes = [node("Alpha", "x", "a"), node("Beta", "a", "b", domain="org.example")]
    model = make_model([*nodes, node("Relu", "b", "y")], [port("x")], [port("y")], opset=15)
    model.opset_import.add(domain="org.example", version=3)
    with pytest.raises(tarn.Error) as error:
        session(model)
    for words in ("Alpha", "Beta", "org.example", "opset 15", "opset 3"):
        assert words in str(error.value)
    assert "Relu" not in str(error.value)


def test_a_file_in_one_processors_layout_is_refused_with_advice():
    case = Node("ReorderInput", IMAGE, domain="com.microsoft.nchwc")
    case.fails("nchwc.*(?i:extended)")


@pytest.mark.parametrize("windowed", [False, True])
@pytest.mark.parametrize("length", [2, 40])
def test_stft_of_a_signal_with_no_parts_axis(warns_once, windowed, length):
    signal, frame = random(3, length), min(length, 16)
    rest = [np.int64(4), random(frame) if windowed else None, np.int64(frame)]
    case = Node("STFT", signal, *rest)
    case.gives(*Node("STFT", signal[..., None], *rest).onnxruntime(), tolerance=1e-4, on=AUTO)
    warns_once(case, "read as real")


@pytest.mark.parametrize("onesided", [0, 1])
def test_dft_of_a_signal_with_no_parts_axis(warns_once, onesided):
    signal = random(3, 10)
    spectrum = (np.fft.rfft if onesided else np.fft.fft)(signal)
    expected = np.stack([spectrum.real, spectrum.imag], -1)
    case = Node("DFT", signal, opset=17, onesided=onesided)
    case.computes(expected, atol=1e-5, on=AUTO)
    Node("DFT", signal, None, np.int64(1), onesided=onesided).computes(expected, atol=1e-5, on=AUTO)
    warns_once(case, "read as real")


@pytest.mark.parametrize(
    "op, attributes",
    [
        ("Scale", {}),
        ("Scale", {"scale": -1.5}),
        ("Affine", {}),
        ("Affine", {"alpha": 2.0, "beta": 0.5}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.3}),
        ("ParametricSoftplus", {"alpha": 0.7, "beta": -40.0}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, 2.0, -3.0]}),
        ("Crop", {"border": [1, 2, 3, 0]}),
        ("Crop", {"border": [2, 1, 0, 0], "scale": [3, 4]}),
        *(
            ("MeanVarianceNormalization", {"across_channels": a, "normalize_variance": v})
            for a in (0, 1)
            for v in (0, 1)
        ),
    ],
)
def test_experimental_operators(op, attributes):
    Node(op, IMAGE, opset=8, **attributes).matches_onnxruntime()


def test_image_scaler_of_known_values():
    case = Node("ImageScaler", F32([[[[1, 2]], [[3, 4]]]]), opset=8, scale=2.0, bias=[1.0, 3.0])
    case.gives(F32([[[[3, 5]], [[9, 11]]]]))


@pytest.mark.parametrize("axes", [None, [3, 1]])
def test_dynamic_slice(axes):
    Node("DynamicSlice", IMAGE, [1, -2], [9, 3], axes, opset=9).matches_onnxruntime(on=AUTO)


def test_malformed_experimental_operators():
    Node("Crop", IMAGE, opset=8, border=[1, 1]).fails("border has 2 values")
    Node("Crop", IMAGE, opset=8, border=[-1, 0, 0, 0]).fails("must be from 0")
    Node("Crop", IMAGE, opset=8, border=[1, 1, 0, 0], scale=[5, 2]).fails("Crop")
    for bottom in (5, 6, 9):
        Node("Crop", IMAGE, opset=8, border=[0, 1, 0, bottom]).fails("Crop")
    Node("ImageScaler", IMAGE, opset=8, bias=[1.0, 2.0]).fails("ImageScaler")
    Node("ImageScaler", IMAGE[:, :1], opset=8, bias=[1.0, 2.0]).fails("ImageScaler")


def with_listed_weight(nodes, inputs, outputs):
    """A subgraph of IR version 3, whose initializer w is also its first input."""
    weight = numpy_helper.from_array(F32([10, 20]), "w")
    return helper.make_graph(nodes, "body", [port("w", [2]), *inputs], outputs, [weight])


def in_ir_3(control, feeds, opset=9):
    inputs = [port(name, x.shape, x.dtype) for name, x in feeds.items()]
    model = make_model([control], inputs, [port(name) for name in control.output], opset=opset)
    model.ir_version = 3
    return Model(model, feeds)


def test_subgraphs_that_list_their_initializers_as_inputs():
    x = F32([1, 2])
    branch = with_listed_weight([node("Add", "x w", "t")], [], [port("t")])
    control = node("If", "c", "y", then_branch=branch, else_branch=branch)
    in_ir_3(control, {"c": np.array(True), "x": x}).gives(F32([11, 22]), on=AUTO)

    inputs = [port("i", [], np.int64), port("more", [], bool), port("s", [2])]
    nodes = [node("Add", "s w", "t"), node("Identity", "more", "again")]
    body = with_listed_weight(nodes, inputs, [port("again", [], bool), port("t")])
    feeds = {"n": np.array(3), "c": np.array(True), "x": x}
    in_ir_3(node("Loop", "n c x", "y", body=body), feeds).gives(F32([31, 62]), on=AUTO)

    body = with_listed_weight([node("Mul", "s w", "t")], [port("s", [2])], [port("t")])
    control = node("Scan", "x", "y", body=body, num_scan_inputs=1)
    in_ir_3(control, {"x": F32([[1, 2], [3, 4]])}).gives(F32([[10, 40], [30, 80]]), on=AUTO)


def resize(op, opset, mode):
    scales = [1.0, 1.0, 2.0, 3.0]
    if opset < 7:
        return Node(op, IMAGE, opset=opset, mode=mode, height_scale=2.0, width_scale=3.0)
    if opset < 9:
        return Node(op, IMAGE, opset=opset, mode=mode, scales=scales)
    roi = [None] * (op == "Resize" and opset > 10)
    return Node(op, IMAGE, *roi, F32(scales), opset=opset, mode=mode)


@pytest.mark.parametrize(
    "op, opset, written, meant",
    [
        ("Upsample", 7, "bilinear", "linear"),
        ("Upsample", 9, "NEAREST", "nearest"),
        ("Upsample", 6, "linear", "bilinear"),
        ("Resize", 10, "trilinear", "linear"),
        ("Resize", 13, "Bilinear", "linear"),
        ("Resize", 19, "bicubic", "cubic"),
    ],
)
def test_other_spellings_of_modes(warns_once, op, opset, written, meant):
    resize(op, opset, written).gives(resize(op, opset, meant).output(), on=AUTO)
    warns_once(resize(op, opset, written), "mode is not spelt as in this opset")


@pytest.mark.parametrize("opset, mode", [(10, "bicubic"), (13, "area"), (13, "line")])
def test_modes_with_no_meaning_in_their_opset(opset, mode):
    resize("Resize", opset, mode).fails(f'is "{mode}"; expected nearest')


def test_upsample_after_its_removal(warns_once):
    case = resize("Upsample", 11, "linear")
    case.gives(*resize("Upsample", 9, "linear").onnxruntime(), tolerance=1e-5)
    warns_once(case, "removed in opset 10")


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("position", [0, 1, 2])
def test_concat_skips_an_empty_vector(warns_once, axis, position):
    parts = [IMAGE, -IMAGE]
    case = Node("Concat", *parts[:position], F32([]), *parts[position:], axis=axis)
    case.gives(np.concatenate(parts, axis))
    warns_once(case, "empty vector")


def test_concat_still_checks_the_others():
    Node("Concat", F32([]), random(2, 3), axis=1).gives(random(2, 3))
    Node("Concat", F32([]), random(2, 3), random(3, 3), axis=1).fails("cannot join")
    Node("Concat", F32([1]), random(2, 3), axis=0).fails("cannot join")
    Node("Concat", F32([]), F32([]), axis=1).fails("axis")


def test_batch_norm_that_is_not_spatial_but_has_a_weight_for_each_channel(warns_once):
    weights = [np.abs(random(3, seed=seed)) for seed in range(4)]
    case = Node("BatchNormalization", IMAGE, *weights, constants=[1, 2, 3, 4], opset=7, spatial=0)
    expected = Node("BatchNormalization", IMAGE, *weights, opset=7).onnxruntime()
    warns_once(case, "one weight for each channel")
    case.gives(*expected, tolerance=1e-5)
    case.after_conv().gives(*expected, tolerance=1e-5)
