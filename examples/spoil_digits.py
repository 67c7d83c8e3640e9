"""Writes three faulty copies of the bundled digits model, on which to try the command line."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

DIGITS = Path(__file__).resolve().parents[1] / "models" / "digits.onnx"
ACTIVATIONS = ["/2/Relu_output_0", "/5/Relu_output_0", "/9/Relu_output_0"]


def insert_after(model: onnx.ModelProto, tensor: str, *nodes: onnx.NodeProto) -> None:
    """What read `tensor` reads the last of `nodes` instead."""
    graph = model.graph
    place = next(i for i, node in enumerate(graph.node) if tensor in node.output)
    for node in graph.node:
        node.input[:] = [nodes[-1].output[0] if name == tensor else name for name in node.input]
    for node in reversed(nodes):
        graph.node.insert(place + 1, node)


def with_nan() -> onnx.ModelProto:
    """A square root comes before the Relu that it should follow."""
    model, tensor = onnx.load(DIGITS), "/3/Conv_output_0"
    insert_after(model, tensor, helper.make_node("Sqrt", [tensor], ["root"], "/4/Sqrt"))
    return model


def badly_quantised() -> onnx.ModelProto:
    """Activations have 8 bits, and an outlier has made the second one's range far too wide."""
    model = onnx.load(DIGITS)
    pictures = np.random.default_rng(0).random((32, 1, 8, 8)).round().astype(np.float32)
    samples = ReferenceEvaluator(model).run(ACTIVATIONS, {"image": pictures})
    for tensor, sample, stretch in zip(ACTIVATIONS, samples, [1, 100, 1], strict=True):
        scale, levels = f"{tensor}_scale", f"{tensor}_levels"
        step = np.float32(np.max(sample) * stretch / 255)
        model.graph.initializer.append(numpy_helper.from_array(np.array(step), scale))
        insert_after(
            model,
            tensor,
            helper.make_node("QuantizeLinear", [tensor, scale], [levels]),
            helper.make_node("DequantizeLinear", [levels, scale], [f"{tensor}_rounded"]),
        )
    return model


def with_slow_node() -> onnx.ModelProto:
    """A convolution that changes nothing has a kernel far larger than its picture."""
    model, tensor, channels, reach = onnx.load(DIGITS), ACTIVATIONS[0], 16, 31
    kernel = np.zeros((channels, channels, 2 * reach + 1, 2 * reach + 1), np.float32)
    kernel[:, :, reach, reach] = np.eye(channels)
    model.graph.initializer.append(numpy_helper.from_array(kernel, "wide"))
    conv = helper.make_node("Conv", [tensor, "wide"], ["same"], "/wide/Conv", pads=[reach] * 4)
    insert_after(model, tensor, conv)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets nan.onnx, int8.onnx and slow.onnx")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in {"nan": with_nan, "int8": badly_quantised, "slow": with_slow_node}.items():
        onnx.save(make(), folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
