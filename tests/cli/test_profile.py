import re

import pytest
from modelkit import make_model, node, parse, port, random, save, small_cnn

OPERATORS = [
    *("Abs", "Neg", "Sin", "Cos", "Tanh", "Sigmoid", "Exp", "Erf", "Floor", "Ceil", "Round"),
    *("Sign", "Softplus", "Softsign", "Elu", "Selu", "Atan", "Softmax", "LogSoftmax", "Hardmax"),
]


def test_a_large_model_fits_one_screen(tarn, tmp_path):
    inputs = [port(f"{'input/' * 30}{i}", [2, 1, 1, 1, 1, 1, 1, 1, 30]) for i in range(20)]
    nodes = [
        node(OPERATORS[i % 20], [inputs[i // 20].name], f"y{i}", f"{'/layer' * 40}/{i}")
        for i in range(400)
    ]
    nodes.append(node("MatMul", "a a", "product", "/the/slow/one"))
    model = make_model(nodes, [*inputs, port("a", [500, 500])], [port(n.output[0]) for n in nodes])
    flags = [save(model, tmp_path / ("m" * 200)), "--runs=3"]
    text = tarn("bench", *flags, "--profile").stdout
    assert len(text.splitlines()) <= 60 and max(map(len, text.splitlines())) <= 120
    operators, steps = re.split("Time by operator:|Slowest steps:", text)[1:]
    assert "MatMul" in operators.splitlines()[2] and "/the/slow/one" in steps.splitlines()[2]
    for part in (operators, steps):
        shares = [float(share) for share in re.findall(r"([\d.]+)%", part)]
        assert shares == sorted(shares, reverse=True) and "GFLOP/s" in part and "GB/s" in part
    assert tarn("bench", *flags, "--all-steps").stdout.count("/layer/") >= 400


def test_a_body_counts_once(tarn, tmp_path):
    model = parse("""g (float[300,300] x) => (float[] y) <int64 n = {8}, bool t = {1}> {
        [loop] y = Loop<body = b (int64 i, bool c, float[300,300] v) => (bool d, float[] w) {
            d = Identity(c) [product] p = MatMul(v, x) w = Softmax(p) }>(n, t, x) }""")
    flags = [save(model, tmp_path / "m.onnx"), "--profile", "--runs=5", "--threads=1"]
    steps = tarn.json("bench", *flags)["profile"]
    own = {
        name: sum(s["median_us"] for s in steps if s["node"] == name)
        for name in ("loop", "product")
    }
    assert own["loop"] < own["product"] / 2
    products = [(s["flops"], s["bytes"]) for s in steps if s["node"] == "product"]
    assert products == [(2 * 300**3, 3 * 4 * 300**2)] * 8
    assert re.search(r"product +MatMul +cpu +\S+ +\S+ +8 ", tarn("bench", *flags).stdout)


def test_rates_follow_from_the_time(tarn, tmp_path):
    weights = {"w": random(400, 200)}
    model = make_model(
        [node("MatMul", "x w", "y", "p")], [port("x", [600, 400])], [port("y")], weights
    )
    text = tarn("bench", save(model, tmp_path / "m.onnx"), "--profile", "--runs=3").stdout
    time, unit, flops = re.search(r"([\d.]+) ([um])s +\S+% +p +MatMul +cpu +(\S+)", text).groups()
    ns = float(time) * {"u": 1e3, "m": 1e6}[unit]
    assert float(flops) == pytest.approx(2 * 600 * 400 * 200 / ns, rel=0.05, abs=0.06)


@pytest.mark.parametrize("streams", [1, 3])
def test_throughput(tarn, tmp_path, streams):
    flags = [save(small_cnn(), tmp_path / "m.onnx"), "--streams", streams, "--runs=200"]
    report = tarn.json("bench", *flags)
    assert (report["streams"], report["runs"]) == (streams, 200)
    assert 0 < report["min_us"] <= report["median_us"] <= report["p90_us"] <= report["p99_us"]
    assert 0 < report["runs_per_second"] <= streams * 1e6 / report["min_us"]
    assert re.search(r"throughput +[\d.]+ runs/s", tarn("bench", *flags).stdout)


def test_too_many_streams(tarn):
    tarn.fails("bench", "m.onnx", "--streams=257", saying=["limit of 256"])
