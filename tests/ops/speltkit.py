"""Writes graphs as exporters do, and checks them against their nodes run without fusion."""

import numpy as np
from machine import ISAS, capped_at
from modelkit import make_model, node, port, save
from nodekit import session

import tarn


class Writer:
    """`w.Add(a, 1.5)` adds a node and names its result. Numbers and arrays become initializers."""

    def __init__(self):
        self.nodes, self.weights, self.inputs = [], {}, []

    def input(self, name, dtype=np.float32):
        self.inputs.append(port(name, None, dtype))
        return name

    def operand(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        name = f"w{len(self.weights)}"
        self.weights[name] = array.astype(np.float32) if array.dtype == float else array
        return name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(node(op, [*map(self.operand, inputs)], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def size(self, x, axis):
        return self.Gather(self.Shape(x), [axis])

    def reshape(self, x, *sizes):
        parts = (n if isinstance(n, str) else [n] for n in sizes)
        return self.Reshape(x, self.Concat(*parts, axis=0))

    def model(self, *outputs, opset=24):
        ports = [port(name, None, 0) for name in outputs]
        domains = {n.domain for n in self.nodes} - {""}
        return make_model(self.nodes, self.inputs, ports, self.weights, opset, domains)


def unfused(model):
    """A pattern is fused only if its inner values have no other use, so this shows them all."""
    needed = [output.name for output in model.graph.output]
    for step in reversed(model.graph.node):
        if set(step.output) & set(needed):
            needed += [*step.output, *step.input]
    made = {name for step in model.graph.node for name in step.output}
    shown = type(model).FromString(model.SerializeToString())
    count = len(model.graph.output)
    shown.graph.output.extend(
        port(name, None, 0) for name in dict.fromkeys(needed) if name in made - set(needed[:count])
    )
    return lambda feeds: session(shown, "reference").run(None, feeds)[:count]


def check_in_turn(model, requests, threads=1, tolerance=2e-5):
    """One session for each instruction set takes all the requests. Returns how many were valid."""
    oracle, sessions, valid = unfused(model), [], 0
    for isa in ISAS:
        with capped_at(isa):
            sessions.append(session(model, threads=threads))
    for feeds in requests:
        label = str({name: x.shape for name, x in feeds.items()})
        try:
            expected = oracle(feeds)
        except tarn.Error:
            for runner in sessions:
                np.testing.assert_raises(tarn.Error, runner.run, None, feeds)
            continue
        valid += 1
        for runner in sessions:
            for got, wanted in zip(runner.run(None, feeds), expected, strict=True):
                limit = tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
                np.testing.assert_allclose(got, wanted, 0, limit, err_msg=label, strict=True)
    return valid


def steps(program, model, feeds):
    """The operators of the plan. `program` is the fixture `tarn`."""
    arguments = []
    for name, x in feeds.items():
        np.save(program.folder / f"{name}.npy", x)
        arguments += ["--input", f"{name}={name}.npy"]
    path = save(model, program.folder / "planned.onnx")
    return [step["op"] for step in program.json("inspect", path, *arguments)["plan"]]
