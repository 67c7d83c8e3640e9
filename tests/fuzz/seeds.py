"""Writes the fuzz targets' seeds from ONNX's test cases: seeds.py FOLDER"""

import io
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper
from patterns import channels_last, patterns
from seeds_contrib import contrib_seeds
from seeds_ml import ml_seeds
from seeds_quantised import quantised_seeds
from seeds_server import server_seeds

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from onnx_cases import cases_folder

OPERATORS_PAGE = Path(__file__).resolve().parents[2] / "docs" / "operators.md"
LARGEST_SEED = 16384
SEEDS_PER_OPERATOR = 8
SPARE_MARK = "?"  # as in mutate.h
PLAIN_VALUES = {AttributeProto.INT: 1, AttributeProto.FLOAT: 0.5, AttributeProto.INTS: [1, 1]}


def load_case(folder):
    """The model, with its first tensor inputs as defaults and no declared shapes."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    defaults = {tensor.name for tensor in graph.initializer}
    for index, port in enumerate(p for p in graph.input if p.name not in defaults):
        if port.type.HasField("tensor_type"):
            tensor = onnx.load_tensor(folder / "test_data_set_0" / f"input_{index}.pb")
            tensor.name = port.name
            graph.initializer.append(tensor)
            port.type.tensor_type.ClearField("shape")
    for port in graph.output:
        port.ClearField("type")
    return model


def known_attributes(models):
    """For each operator, attributes that some opset or test case gives it."""
    known = defaultdict(dict)
    for schema in onnx.defs.get_all_schemas_with_history():
        for name, attribute in schema.attributes.items():
            if int(attribute.type) in PLAIN_VALUES:
                plain = helper.make_attribute(name, PLAIN_VALUES[int(attribute.type)])
                known[schema.name][name, b""] = plain
    for model in models:
        for node in model.graph.node[:4]:
            for attribute in node.attribute:
                if not attribute.HasField("g") and attribute.ByteSize() < 100:
                    known[node.op_type][attribute.name, attribute.s] = attribute
    return known


def write(folder, name, data):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data)


def write_graph(out, name, model, known):
    for node in model.graph.node[:4]:
        for attribute in known[node.op_type].values():
            node.attribute.append(attribute)
            node.attribute[-1].name = SPARE_MARK + attribute.name
    write(out / "graph", name, model.SerializeToString())


def write_graphs(out, models):
    known = known_attributes(models.values())
    by_operators = defaultdict(list)
    for name, model in models.items():
        by_operators[frozenset(node.op_type for node in model.graph.node)].append(name)
    for names in by_operators.values():
        count = SEEDS_PER_OPERATOR if len(models[names[0]].graph.node) == 1 else 1
        for index, name in enumerate(names[:: -(-len(names) // count)]):
            if index == 0:
                write(out / "model", name, models[name].SerializeToString())
            write_graph(out, name, models[name], known)
            if index < 2 and (relabelled := channels_last(models[name])):
                write(out / "graph", f"{name}_channels_last", relabelled.SerializeToString())
    for name, model in [*patterns().items(), *ml_seeds(), *contrib_seeds(), *quantised_seeds()]:
        write(out / "model", name, model.SerializeToString())
        write_graph(out, name, model, known)


def write_values(out, models):
    tensors = {t.data_type: t for m in models.values() for t in m.graph.initializer}
    for number, tensor in tensors.items():
        write(out / "value", f"tensor_{number}", tensor.SerializeToString())
    sequence = numpy_helper.from_list([np.ones(2), np.ones((1, 3))])
    write(out / "value", "sequence", sequence.SerializeToString())
    write(out / "value", "optional", numpy_helper.from_optional([np.ones(2)]).SerializeToString())
    for index, dtype in enumerate(["<f4", ">f8", "?", ">i2", "u1", "<c8", "<U3", ">U2", "S4"]):
        stream = io.BytesIO()
        array = np.arange(6).reshape(2, 3).astype(dtype, order="CF"[index % 2])
        np.lib.format.write_array(stream, array, version=(index % 3 + 1, 0))
        write(out / "npy", f"array_{index}", stream.getvalue())


def check_every_operator_has_a_seed(folder):
    """The mutator never changes an operator, so one without a seed would never run."""
    table = OPERATORS_PAGE.read_text().partition("\n| Operator |")[2]
    listed = set(re.findall(r"^\| (?:[\w.]+\.)?(\w+) ", table, re.MULTILINE)) - {"Operator"}
    models = (onnx.ModelProto.FromString(path.read_bytes()) for path in folder.iterdir())
    missing = listed - {node.op_type for model in models for node in model.graph.node}
    if missing or not listed:
        sys.exit(f"of {len(listed)} operators, these need a seed in patterns.py: {sorted(missing)}")


def main(folder):
    models = {}
    for path in sorted(cases_folder().glob("*/*/model.onnx")):
        files = [path, *path.parent.glob("test_data_set_0/input_*.pb")]
        if (
            "_expanded" not in path.parent.name
            and sum(f.stat().st_size for f in files) < LARGEST_SEED
        ):
            models[path.parent.name] = load_case(path.parent)
    write_values(Path(folder), models)
    for target, name, data in server_seeds():
        write(Path(folder) / target, name, data)
    write_graphs(Path(folder), models)
    check_every_operator_has_a_seed(Path(folder) / "graph")


if __name__ == "__main__":
    main(sys.argv[1])
