"""Builds small ONNX models and test folders, and drives the tarn program."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[1]
ONNX_TEST_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
OPSET = 22


class Tarn:
    """The program named by $TARN_BINARY, run in one folder."""

    binary = Path(os.environ.get("TARN_BINARY", ROOT / "build" / "tarn")).resolve()

    def __init__(self, folder):
        self.folder = Path(folder)

    @classmethod
    def is_sanitized(cls):
        return cls.binary.is_file() and b"san.so" in cls.binary.read_bytes()

    def command(self, *arguments):
        return [str(self.binary), *map(str, arguments)]

    def __call__(self, *arguments, status=0, timeout=120, **options):
        """Runs it, and checks its exit status unless that is None. Its output must be UTF-8."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        result = subprocess.run(
            self.command(*arguments), cwd=self.folder, timeout=timeout, **options
        )
        result.stdout = (result.stdout or b"").decode()
        result.stderr = (result.stderr or b"").decode()
        assert "Sanitizer" not in result.stderr, result.stderr
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def fails(self, *arguments, saying, status=1, **options):
        """Expects a one-line error that holds each of `saying`, in any case, and no results."""
        result = self(*arguments, status=status, **options)
        lines = [line for line in result.stderr.splitlines() if not line.startswith("tarn: note:")]
        assert result.stdout == ""
        assert len(lines) == 1 and lines[0].startswith("tarn: "), result.stderr
        for words in saying:
            assert words.lower() in lines[0].lower(), lines[0]
        return lines[0]

    def outputs(self, model, *arguments):
        """`tarn run`: the arrays that it saves, by file name without the suffix."""
        folder = self.folder / "outputs"
        for old in folder.glob("*.npy"):
            old.unlink()
        self("run", model, *arguments, "--output-dir", folder)
        return {path.stem: np.load(path) for path in folder.iterdir()}

    def evaluate(self, model, feeds, *arguments):
        """The same for a model in memory, on a dict of arrays."""
        for index, (name, array) in enumerate(feeds.items()):
            np.save(self.folder / f"feed_{index}.npy", array)
            arguments += ("--input", f"{name}=feed_{index}.npy")
        return self.outputs(save(model, self.folder / "evaluated.onnx"), *arguments)


def element_type(dtype):
    """The TensorProto type for a NumPy type. One that already is such a number passes through."""
    if isinstance(dtype, int):
        return dtype
    if np.dtype(dtype).kind in "USO":
        return TensorProto.STRING
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def port(name, shape=None, dtype=np.float32):
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


def sequence_port(name, dtype=np.float32):
    return helper.make_tensor_sequence_value_info(name, element_type(dtype), None)


def optional_port(name, dtype=np.float32):
    item = helper.make_tensor_type_proto(element_type(dtype), None)
    return helper.make_value_info(name, helper.make_optional_type_proto(item))


def node(op, inputs, outputs, name=None, **attributes):
    """`inputs` and `outputs` are lists of names, or names separated by blanks."""
    inputs, outputs = (n.split() if isinstance(n, str) else n for n in (inputs, outputs))
    return helper.make_node(op, inputs, outputs, name=name, **attributes)


def make_model(nodes, inputs, outputs, weights=None, opset=OPSET, domains=()):
    """`weights` maps names to arrays or TensorProtos. Nothing is checked, so it may be invalid."""
    initializers = [
        value if isinstance(value, TensorProto) else numpy_helper.from_array(value, name)
        for name, value in (weights or {}).items()
    ]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", opset)] + [helper.make_opsetid(d, 1) for d in domains]
    return helper.make_model(graph, opset_imports=opsets, producer_name="modelkit")


def parse(text, opset=21):
    """A model from ONNX's text syntax, which may call functions of the domain "local"."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    return onnx.parser.parse_model(header + text)


def identity(shape=None, dtype=np.float32):
    """y = x, which shows exactly what the program read."""
    return make_model(
        [node("Identity", "x", "y")], [port("x", shape, dtype)], [port("y", shape, dtype)]
    )


def passthrough(make_port):
    """y = x for a sequence or an optional."""
    return make_model([node("Identity", "x", "y")], [make_port("x")], [make_port("y")])


def small_cnn(shape=("batch", 3, 16, 16)):
    """Conv "conv1", Relu and MaxPool "pool1", from x to y with 8 channels at half the size."""
    nodes = [
        node("Conv", "x w", "c", "conv1", pads=[1, 1, 1, 1]),
        node("Relu", "c", "r", "relu1"),
        node("MaxPool", "r", "y", "pool1", kernel_shape=[2, 2], strides=[2, 2]),
    ]
    return make_model(nodes, [port("x", shape)], [port("y")], {"w": random(8, 3, 3, 3)})


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def save(message, path, replacing=None):
    """Writes a protobuf message. `replacing` swaps bytes for as many others, which is the only
    way to get invalid UTF-8 into a name."""
    data = message.SerializeToString()
    for old, new in (replacing or {}).items():
        assert len(old) == len(new) and old in data
        data = data.replace(old, new)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def field(number, payload):
    """One length-delimited protobuf field. It can make what the onnx package refuses to."""
    size, length = len(payload), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def to_proto(value):
    """A TensorProto for an array, a SequenceProto for a list; a message stays as it is."""
    if isinstance(value, list):
        return numpy_helper.from_list(value, dtype=onnx.SequenceProto.TENSOR)
    return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value


def save_case(folder, model, *data_sets):
    """Writes an ONNX test folder. Each data set is (inputs, expected outputs)."""
    save(model, folder / "model.onnx")
    for number, (inputs, outputs) in enumerate(data_sets):
        for role, values in (("input", inputs), ("output", outputs)):
            for index, value in enumerate(values):
                save(to_proto(value), folder / f"test_data_set_{number}" / f"{role}_{index}.pb")
    return folder
