"""Runs one operator through the Python binding, and checks what it gives.

    Node("Clip", x, None, high, constants=[2]).gives(np.minimum(x, high))
    Node("Softmax", x, axis=1).after_conv().computes(softmax(x, 1), on=THREADED)
    Node("Gelu", x, domain="com.microsoft").matches_onnxruntime()
    Node("TopK", x, [9], outputs=2).fails("K is 9")

`Node` builds the model; `Model` has the checks, and also takes a ready-made one. Each check runs
`on` a list of `Setting`s, which is EVERY_KERNEL unless it is given.
"""

import os
import tempfile
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
import pytest
from machine import HAS_ONEDNN, ISAS, UNDOTTED, capped_at
from modelkit import OPSET, Tarn, make_model, node, port, save
from onnx.reference import ReferenceEvaluator

import tarn

# The tolerance for float32 results that another implementation computed.
ROUNDING = 2e-5
# Any other domain is imported at version 1.
DOMAIN_VERSIONS = {"ai.onnx.ml": 5}


class Setting(NamedTuple):
    kernels: str = "auto"
    isa: str | None = None
    threads: int = 1
    # Whether a Node's inputs declare their shapes, so that they are known on loading.
    fixed_shapes: bool = False


def every_kernel(threads=1):
    """Each family of kernels, at each instruction set that matters to it and runs here."""
    return [
        Setting("reference", None, threads),
        *(Setting("native", isa, threads, fixed_shapes=True) for isa in ISAS),
        *(Setting("auto", isa, threads) for isa in ISAS),
        *[Setting("onednn", None, threads)] * HAS_ONEDNN,
    ]


EVERY_KERNEL = every_kernel()
THREADED = every_kernel(threads=3)
NATIVE = [Setting("native", isa, 1 + 2 * (i % 2), i % 2 == 0) for i, isa in enumerate(ISAS)]
NATIVE.append(Setting(threads=3))
# For the kernels of narrow weights.
EVERY_DOT = [
    *(Setting("native", isa, 3 if i % 2 else 1) for i, isa in enumerate(ISAS + UNDOTTED)),
    *[Setting("onednn", None, 2, fixed_shapes=True)] * HAS_ONEDNN,
]
# One run, for operators that have a single kernel.
AUTO = [Setting()]


def session(model, kernels="auto", threads=1, **options):
    """`options` are further SessionOptions."""
    options = tarn.SessionOptions(intra_op_num_threads=threads, kernels=kernels, **options)
    on_gpu = kernels == "auto" and os.environ.get("TARN_TESTS_USE_CUDA")
    providers = ["CUDAExecutionProvider"] if on_gpu else None
    return tarn.InferenceSession(model.SerializeToString(), options, providers)


def _outputs(model, feeds, setting):
    """A build for another CPU cannot be loaded into Python, so its program runs instead."""
    if not os.environ.get("TARN_TESTS_USE_PROGRAM"):
        return session(model, setting.kernels, setting.threads).run(None, feeds)
    with tempfile.TemporaryDirectory() as folder:
        options = "--kernels", setting.kernels, "--threads", setting.threads
        outputs = Tarn(folder).evaluate(model, feeds, *options)
    return [outputs[output.name] for output in model.graph.output]


def _identical(a, b):
    """A shortcut: NumPy's assertions take longer than most of the runs that they check."""
    arrays = isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
    return arrays and a.dtype == b.dtype and np.array_equal(a, b)


def assert_same(actual, expected, tolerance=0, label=""):
    """Arrays, or nested lists of them, of equal types and shapes. Only floats get `tolerance`."""
    if isinstance(expected, list):
        assert isinstance(actual, list), label
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance, label)
    elif _identical(actual, expected):
        return
    elif tolerance and actual.dtype.kind == "f":
        np.testing.assert_allclose(
            actual, expected, tolerance, tolerance, err_msg=label, strict=True
        )
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label, strict=True)


class Model:
    """A ModelProto and its feeds."""

    label = "the model"

    def __init__(self, model, feeds):
        self._model, self.feeds = model, feeds

    def model(self, fixed_shapes=False):
        return self._model

    def results(self, settings):
        """For each setting, a label for messages and the outputs."""
        models = {fixed: self.model(fixed) for fixed in {s.fixed_shapes for s in settings}}
        for s in settings:
            with capped_at(s.isa):
                outputs = _outputs(models[s.fixed_shapes], self.feeds, s)
            yield f"{self.label} with {s}", outputs

    def run(self, **setting):
        """The list of outputs. The arguments are those of a Setting."""
        ((_, outputs),) = self.results([Setting(**setting)])
        return outputs

    def output(self, **setting):
        """The only output."""
        (output,) = self.run(**setting)
        return output

    def plan(self, program, *arguments):
        """The steps other than reorders. `program` is the fixture `tarn`."""
        for name, x in self.feeds.items():
            np.save(program.folder / f"{name}.npy", x)
            arguments += "--input", f"{name}={name}.npy"
        path = save(self.model(), program.folder / "planned.onnx")
        steps = program.json("inspect", path, *arguments)["plan"]
        return [step for step in steps if step["op"] != "Reorder"]

    def onnxruntime(self):
        """ONNX Runtime's outputs."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        peer = onnxruntime.InferenceSession(self.model().SerializeToString(), options)
        return peer.run(None, self.feeds)

    def onnx(self):
        """The outputs of onnx.reference."""
        return ReferenceEvaluator(self.model()).run(None, self.feeds)

    def gives(self, *expected, tolerance=0, on=EVERY_KERNEL):
        """The outputs have the types, shapes and values of `expected`. A list is a sequence."""
        for label, outputs in self.results(on):
            assert_same(outputs, list(expected), tolerance, label)

    def matches_onnxruntime(self, tolerance=ROUNDING, on=EVERY_KERNEL):
        self.gives(*self.onnxruntime(), tolerance=tolerance, on=on)

    def matches_reference(self, tolerance=0):
        """Our kernels, at each instruction set and on several threads, against the plain ones."""
        self.gives(*self.run(kernels="reference"), tolerance=tolerance, on=NATIVE)

    def matches_onnx(self, tolerance=ROUNDING, on=EVERY_KERNEL):
        self.gives(*self.onnx(), tolerance=tolerance, on=on)

    def fails(self, saying, **setting):
        """Loading or running it raises an error that matches the pattern `saying`."""
        with pytest.raises(tarn.Error, match=saying):
            self.run(**setting)


class Node(Model):
    """One operator on arrays, or on what NumPy makes arrays of. None leaves an input out.

    outputs: a count, or a list of names in which "" leaves one out.
    constants: the indices of the inputs that are initializers; the others are fed.
    channels_last: the indices of the inputs that arrive in that layout, given 3 axes or more.
    domain: the operator's, if it is not ONNX's own.
    opset: the version of that domain; by default, one with the newest version of the operator.
    The remaining arguments are attributes.
    """

    def __init__(
        self,
        op,
        *inputs,
        outputs=1,
        constants=(),
        channels_last=(),
        domain="",
        opset=None,
        **attributes,
    ):
        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        self.inputs = [None if x is None else np.asarray(x) for x in inputs]
        self.feeds = {name: x for name, x in zip(names, self.inputs, strict=True) if name}
        self.label = f"{op} {[x.shape for x in self.feeds.values()]} {attributes}"
        self.weights = {names[i]: self.feeds.pop(names[i]) for i in constants if names[i]}
        if isinstance(outputs, int):
            outputs = [f"y{i}" for i in range(outputs)]
        self.opsets = {"": OPSET, domain: opset or _newest_opset(op, domain)}
        self.node = node(op, names, outputs, domain=domain, **attributes)
        self.before, self.behind = [], []
        for i in channels_last:
            if (rank := self.inputs[i].ndim) >= 3:
                arrays = self.weights if i in constants else self.feeds
                arrays[names[i]] = np.moveaxis(self.inputs[i], 1, -1).copy()
                # This transpose moves no data: it only relabels the layout.
                self.after("Transpose", index=i, perm=[0, rank - 1, *range(1, rank - 1)])

    def after(self, op, *operands, index=0, **attributes):
        """Passes an input through another operator, last of all, on its way to the node."""
        name = self.node.input[index]
        self.before.append(node(op, [name, *operands], [name + "_"], **attributes))
        self.node.input[index] = name + "_"
        return self

    def after_conv(self, index=0):
        """Passes an input through a Conv that changes nothing, but may make it channels-last."""
        x, name = self.inputs[index], f"eye{index}"
        eye = np.eye(x.shape[1], dtype=x.dtype)
        self.weights[name] = eye.reshape(*eye.shape, *[1] * (x.ndim - 2))
        return self.after("Conv", name, index=index)

    def then(self, op, **attributes):
        """Passes the first output through another operator, whose result is the only output."""
        name = [self.node, *self.behind][-1].output[0]
        self.behind.append(node(op, [name], [name + "_"], **attributes))
        return self

    def model(self, fixed_shapes=False):
        nodes = [*self.before, self.node, *self.behind]
        inputs = [
            port(n, x.shape if fixed_shapes else None, x.dtype) for n, x in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in nodes[-1].output if name]
        model = make_model(nodes, inputs, outputs, self.weights, self.opsets[""])
        if self.node.domain:
            model.opset_import.add(domain=self.node.domain, version=self.opsets[self.node.domain])
        # ONNX Runtime refuses the onnx package's newest.
        model.ir_version = 10
        return model

    def computes(self, *expected, rtol=1e-5, atol=1e-6, dtype=None, on=EVERY_KERNEL):
        """Like `gives`, for values that are written out or were computed in a wider type.

        The first output has type `dtype`; by default, that of the first input."""
        for label, outputs in self.results(on):
            assert outputs[0].dtype == (dtype or self.inputs[0].dtype), label
            for got, wanted in zip(outputs, expected, strict=True):
                assert got.shape == np.shape(wanted), label
                if got.dtype.kind == "f":
                    np.testing.assert_allclose(got, wanted, rtol, atol, err_msg=label)
                else:
                    assert got.tolist() == np.asarray(wanted, got.dtype).tolist(), label

    def fails(self, saying, **setting):
        """With free shapes and with fixed ones, which may move the error to loading."""
        for fixed in (False, True):
            super().fails(saying, fixed_shapes=fixed, **setting)


def _newest_opset(op, domain):
    """No later than it must be, as ONNX Runtime lags behind."""
    if domain:
        return DOMAIN_VERSIONS.get(domain, 1)
    return max(OPSET, onnx.defs.get_schema(op).since_version if onnx.defs.has(op) else 0)
