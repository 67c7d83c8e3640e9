"""Runs a random graph in Tarn, and traces any difference from ONNX Runtime to its node."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import steps_arithmetic
import steps_layers
import steps_movement
import steps_quantised
from calls import REFUSALS
from closeness import agree, describe
from explanations import explain
from growth import RandomGraph
from onnx import TensorProto, helper
from wide_results import in_float64

import tarn

STEPS = steps_arithmetic.STEPS + steps_movement.STEPS + steps_layers.STEPS + steps_quantised.STEPS
KERNELS = ["auto", "auto", "native", "onednn", "reference"]
MAGNIFIED = "each node agrees on equal inputs, but their rounding adds up or is magnified"
UNROUNDED = "Tarn carries float16 from node to node in float32"
WHOLE_NORM = "Tarn takes a spelt-out normalisation as one step, and has the float64 result"


@dataclass
class Verdict:
    """Both are empty where the outputs agree."""

    causes: set = field(default_factory=set)
    unexplained: str = ""


def grow(seed):
    return RandomGraph(seed, STEPS)


def runner(kernels):
    def run(model, feeds):
        options = tarn.SessionOptions(intra_op_num_threads=1, kernels=kernels)
        return tarn.InferenceSession(model.SerializeToString(), options).run(None, feeds)

    return run


def trace(graph, run, outputs):
    """As many of Tarn's values as can be made outputs while `outputs` stay the same to the bit.
    A value inside a fused step stays hidden, since showing it would undo a faulty fusion."""

    def showing(names):
        values = dict(zip(names, run(graph.model(names), graph.feeds), strict=True))
        return all(values[n].tobytes() == y.tobytes() for n, y in shown.items()) and values

    shown = outputs
    if everything := showing(graph.results):
        return everything
    for name in reversed(graph.results):
        if name not in shown:
            shown = showing([*shown, name]) or shown
    return shown


def explain_unrounded(graph, run, node, call, ours):
    """A Cast to float32 shows a float16 value as Tarn's next node gets it. On those inputs, and in
    float32, ONNX Runtime must give Tarn's result."""
    halves = {i: node.inputs[i] for i, x in enumerate(call.inputs) if getattr(x, "dtype", 0) == "e"}
    if not set(halves.values()) & set(graph.results):
        return None
    model = graph.model([])
    for i, name in halves.items():
        model.graph.node.append(
            helper.make_node("Cast", [name], [f"wide{i}"], to=TensorProto.FLOAT)
        )
        model.graph.output.add(name=f"wide{i}")
    wide = call.with_inputs(dict(zip(halves, run(model, graph.feeds), strict=True)))

    def rounded(results):
        with np.errstate(over="ignore"):
            return [y.astype(own.dtype) for y, own in zip(results, ours, strict=True)]

    theirs = wide.onnxruntime()
    if agree(ours, rounded(theirs)):
        return UNROUNDED
    # The two may also differ in float32, for a cause of its own.
    alone = run(*wide.model_and_feeds())
    return agree(ours, rounded(alone)) and explain(wide, alone, theirs)


def explain_whole_norm(graph, node, values, ours):
    """From the value that it centres, the nodes of the normalisation must give Tarn's result when
    they all compute in float64."""
    makers = {name: maker for maker in graph.nodes for name in maker.outputs}
    centring = makers.get(node.inputs[0]) if node.call.op == "Div" else None
    if not centring or centring.call.op != "Sub" or ours[0].dtype != np.float32:
        return None

    def wide(name):
        maker = makers.get(name)
        inside = maker and maker.call.op in ("ReduceMean", "Sub", "Pow", "Add", "Sqrt", "Div")
        if name == centring.inputs[0] or not inside:
            return values.get(name)
        return in_float64(replace(maker.call, inputs=list(map(wide, maker.inputs))))[0]

    return agree(ours, [wide(node.outputs[0]).astype(np.float32)]) and WHOLE_NORM


def replay(graph, run, shown):
    """Gives each node in ONNX Runtime the inputs that it had in Tarn, and compares the outputs."""
    values, causes = graph.values | shown, set()
    for number, node in enumerate(graph.nodes):
        call = replace(node.call, inputs=[values.get(name) for name in node.inputs])
        theirs = call.onnxruntime()
        ours = [shown.get(name) for name in node.outputs]
        if any(y is None for y in ours):
            alone = run(*call.model_and_feeds())
            ours = [shown.get(name, y) for name, y in zip(node.outputs, alone, strict=True)]
        values.update(zip(node.outputs, ours, strict=True))
        if agree(ours, theirs):
            continue
        cause = explain_unrounded(graph, run, node, call, ours) or explain(call, ours, theirs)
        cause = cause or explain_whole_norm(graph, node, values, ours)
        if not cause:
            return Verdict(causes, f"node {number}, {call}: {describe(ours, theirs)}")
        causes.add(cause)
    return Verdict(causes or {MAGNIFIED})


def judge(graph, run):
    try:
        outputs = run(graph.model(graph.outputs), graph.feeds)
        if agree(outputs, [graph.values[name] for name in graph.outputs]):
            return Verdict()
        shown = trace(graph, run, dict(zip(graph.outputs, outputs, strict=True)))
        return replay(graph, run, shown)
    except tarn.Error as error:
        return Verdict(unexplained=f"Tarn refuses it: {error}")
    except AssertionError as error:
        return Verdict(unexplained=f"ONNX's reference refuses a node that differs: {error}")
    except REFUSALS as error:
        return Verdict(unexplained=f"ONNX Runtime refuses a node on Tarn's values: {error}")


def kernels_for(seed):
    return KERNELS[seed % len(KERNELS)]


@dataclass
class Tally:
    graphs: int = 0
    agreeing: int = 0
    operators: Counter = field(default_factory=Counter)  # of nodes
    causes: Counter = field(default_factory=Counter)  # of graphs; one may have several
    unexplained: list = field(default_factory=list)


def survey(seeds):
    tally = Tally()
    for seed in seeds:
        graph = grow(seed)
        verdict = judge(graph, runner(kernels_for(seed)))
        tally.graphs += 1
        tally.agreeing += verdict == Verdict()
        tally.operators.update(node.call.op for node in graph.nodes)
        tally.causes.update(verdict.causes)
        if verdict.unexplained:
            tally.unexplained.append(f"seed {seed}, {kernels_for(seed)}: {verdict.unexplained}")
    return tally
