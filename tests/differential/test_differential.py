"""Random graphs give ONNX Runtime's results, or differ for a known cause."""

import pytest
from onnx import helper
from verdicts import grow, judge, runner, survey

QUANTISED = """ConvInteger DequantizeLinear DynamicQuantizeLinear MatMulInteger QLinearConv
    QLinearMatMul QuantizeLinear"""


def test_no_difference_is_unexplained():
    tally = survey(range(2000))
    assert not tally.unexplained, "\n".join(tally.unexplained)
    # A node that ONNX Runtime refuses is left out of its graph, which must not empty the test.
    assert len(tally.operators) >= 150
    assert all(tally.operators[op] >= 100 for op in QUANTISED.split())
    assert tally.agreeing >= 0.9 * tally.graphs


def test_fused_steps_at_ties_and_on_rows_that_barely_vary():
    assert not survey([2007087, 2009925, 2013465, 2019111]).unexplained


def change(node, name, default, how):
    old = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    del node.attribute[:]
    new = old | {name: how(old.get(name, default))}
    node.attribute.extend(helper.make_attribute(key, value) for key, value in new.items())


def scale_by_a_ten_thousandth(node, outputs):
    change(node, "alpha", 1.0, lambda alpha: alpha * 1.0001)


def break_ties_upwards(node, outputs):
    if any(a.name == "coordinate_transformation_mode" for a in node.attribute):
        change(node, "nearest_mode", "round_prefer_ceil", lambda mode: mode)


def lose_the_bias(node, outputs):
    del node.input[8:]


def lose_the_bias_when_fused(node, outputs):
    if node.output[0] not in outputs:
        del node.input[2:]


@pytest.mark.parametrize(
    "op, fault",
    [
        ("Gemm", scale_by_a_ten_thousandth),
        ("Resize", break_ties_upwards),
        ("QLinearConv", lose_the_bias),
        ("Conv", lose_the_bias_when_fused),
    ],
)
def test_a_planted_fault_is_not_explained_away(op, fault):
    """Each lies in an operator that has rules. Tarn is made faulty by altering what it is given."""
    sound = runner("auto")

    def faulty(model, feeds):
        for node in model.graph.node:
            if node.op_type == op:
                fault(node, [output.name for output in model.graph.output])
        return sound(model, feeds)

    graphs = (g for g in map(grow, range(1000)) if any(n.call.op == op for n in g.nodes))
    for graph in graphs:
        verdict = judge(graph, faulty)
        if verdict != judge(graph, sound):
            assert verdict.unexplained.startswith("node "), verdict
            return
    pytest.fail("no graph shows the fault")
