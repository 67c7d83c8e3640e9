"""Prints what the option bfloat16_math costs in accuracy: python -m models.bfloat16 MODEL...

A CPU without AMX simulates it, by rounding the operands of every Conv, Gemm and MatMul."""

import sys
from pathlib import Path

import onnx
from onnx import helper

import tarn
from models import store
from models.compare import distance


def _with_rounded_operands(name: str) -> bytes:
    model = onnx.load(store.model_path(name))
    nodes = []
    for index, node in enumerate(model.graph.node):
        for k in range(2 * (node.op_type in ("Conv", "Gemm", "MatMul"))):
            for to in onnx.TensorProto.BFLOAT16, onnx.TensorProto.FLOAT:
                rounded = f"rounded_{index}_{k}_{to}"
                nodes.append(helper.make_node("Cast", [node.input[k]], [rounded], to=to))
                node.input[k] = rounded
        nodes.append(node)
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
    return bytes(model.SerializeToString())


def main(names: list[str]) -> None:
    store.export_missing(names)
    has_amx = "amx_bf16" in Path("/proc/cpuinfo").read_text()
    for name in names:
        path = store.model_path(name)
        rounding = (
            tarn.InferenceSession(path, tarn.SessionOptions(bfloat16_math=True))
            if has_amx
            else tarn.InferenceSession(_with_rounded_operands(name))
        )
        rounded, exact = (
            [session.run(None, feeds)[0] for feeds in store.load_samples(name)]
            for session in (rounding, tarn.InferenceSession(path))
        )
        print(f"{name}: {distance(rounded, exact):.1e}", "with AMX" if has_amx else "simulated")


if __name__ == "__main__":
    main(sys.argv[1:])
