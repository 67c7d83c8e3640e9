"""The GPU's kernels on the shim, against the CPU's."""

import numpy as np
import pytest
from cuda_cases import SWEEPS, Sheet, check_sweep, filled_sheet, on_gpu
from networks import NETWORKS, check_network, written

from tarn import Error

STRICT = ("--device", "cuda", "--no-fallback")


@pytest.mark.parametrize("name", SWEEPS)
def test_sweeps(name, monkeypatch):
    for seed, blocks in enumerate((1, 64)):
        monkeypatch.setenv("SHIM_MAX_BLOCKS", str(blocks))
        check_sweep(name, seed)


def test_products_where_cublas_cannot_add_a_bias(monkeypatch):
    monkeypatch.setenv("SHIM_NO_EPILOGUES", "1")
    check_network.__wrapped__("minilm", "float32", True)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_runs_whole_and_matches_the_cpu(name, dtype):
    check_network(name, dtype, True)


def plan(tarn, model, feeds):
    arguments = []
    for name, x in feeds.items():
        np.save(tarn.folder / f"{name}.npy", x)
        arguments += ["--input", f"{name}={name}.npy"]
    (tarn.folder / "m.onnx").write_bytes(model)
    return tarn.json("inspect", "m.onnx", *arguments, *STRICT)["plan"]


@pytest.mark.parametrize(
    "sweep, methods",
    [
        ("fixed_windows", ["pool:window"]),
        ("any_windows", ["pool:any32", "pool:any64"]),
        ("channels_last", ["pool:channels"]),
        ("large_windows", ["pool:tiles"]),
        ("whole_planes", ["pool:rows"]),
        ("attention", ["attention:rows", "attention:tiles"]),
    ],
)
def test_sweeps_reach_each_method(tarn, sweep, methods):
    sheet = filled_sheet(f"{sweep}_float32")
    assert {f"cuda:{m}" for m in methods} <= {
        s["kernel"] for s in plan(tarn, sheet.model().SerializeToString(), sheet.feeds)
    }


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    "name, fused", [("minilm", "LayerNormalization"), ("decoder", "RotaryEmbedding")]
)
def test_a_transformer_is_fused_and_crosses_only_at_its_ends(tarn, name, fused, dtype):
    steps = plan(tarn, *written(name, dtype, True))
    operators = [s["op"] for s in steps]
    assert {fused, "Attention"} <= set(operators) and not {"Softmax", "Sqrt", "Erf"} & set(
        operators
    )
    assert operators == sorted(operators, key=lambda op: (op != "Upload") + (op == "Download"))


def test_a_cnn_in_float16_stays_channels_last(tarn):
    steps = plan(tarn, *written("resnet18", "float16", True))
    assert [s["op"] for s in steps].count("Reorder") == 1
    assert {s["layout"] for s in steps if "Conv" in s["op"] or s["op"] == "MaxPool"} == {
        "channels_last"
    }


def test_constants_too_large_to_fold_are_made_on_the_gpu():
    s = Sheet(np.float32, 0)
    s.add("ConstantOfShape", np.array([300, 300]))
    s.add("Range", np.array(5), np.array(90005), np.array(2))
    s.add("Range", np.array(1, np.float32), np.array(40001, np.float32), np.array(0.5, np.float32))
    expected = (
        np.zeros((300, 300), np.float32),
        np.arange(5, 90005, 2),
        np.arange(1, 40001, 0.5, np.float32),
    )
    for pair in zip(on_gpu(s.model()).run(None, s.feeds), expected, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


X = np.ones((1, 1, 2, 4), np.float32)
TABLE = np.ones((3, 2), np.float32)


@pytest.mark.parametrize(
    "op, others, good, bad, saying",
    [
        ("Gather", [X], [0], [7], "index 7 is out of range for axis 0"),
        ("GatherND", [X], [0, 0, 1], [0, 0, -3], "index -3 is out of range for axis 2"),
        ("Div", [np.array([4])], [2], [0], "division by zero"),
        ("RotaryEmbedding", [X, TABLE, TABLE], [[0, 2]], [[0, 3]], "position 3 is out of range"),
        ("Attention", [X, X, X, "", "", ""], [2], [3], "nonpad_kv_seqlen holds 3"),
    ],
)
def test_a_bad_value_names_its_node_whether_or_not_the_plan_is_replayed(
    op, others, good, bad, saying
):
    s = Sheet(np.float32, 0)
    s.add("Abs", s.inner(op, *others, np.array(good)))
    session, last = on_gpu(s.model()), list(s.feeds)[-1]
    for _ in range(2):
        with pytest.raises(Error, match=f'"{op}0".*{saying}'):
            session.run(None, s.feeds | {last: np.array(bad)})
        session.run(None, s.feeds)
