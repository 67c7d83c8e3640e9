"""A sequence of maps is served as its matrix."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from modelkit import element_type, make_model, node, port, save
from onnx import helper
from servekit import Server, triton_input


def classifier(keys):
    named = isinstance(keys[0], str)
    labels = {"classlabels_strings" if named else "classlabels_int64s": keys}
    scores = helper.make_tensor_type_proto(element_type(np.float32), [])
    row = helper.make_map_type_proto(element_type(str if named else np.int64), scores)
    maps = helper.make_value_info("y", helper.make_sequence_type_proto(row))
    nodes = [node("ZipMap", "x", "y", domain="ai.onnx.ml", **labels)]
    return make_model(nodes, [port("x", ["n", 2])], [maps], domains=["ai.onnx.ml"])


@pytest.mark.parametrize("keys", [["cat", 'd"é'], [7, -(2**60)]])
def test_scores_come_with_their_keys_alone_or_in_a_batch(tmp_path, keys):
    path = save(classifier(keys), tmp_path / "m.onnx")
    flags = "--max-batch", 3, "--batch-wait-us", 10**8
    with Server(path, *flags, log=tmp_path / "log") as server, ThreadPoolExecutor() as pool:
        assert server.call("/v2/models/m")[1]["outputs"] == [
            {"name": "y", "datatype": "FP32", "shape": [-1, -1], "parameters": {"map_values": True}}
        ]
        x = np.float32([[1, 2], [3, 4], [5, 6]])
        binary = server.client().infer("m", [triton_input("x", x)])
        np.testing.assert_array_equal(binary.as_numpy("y"), x)
        assert json.loads(binary.get_output("y")["parameters"]["map_keys"]) == keys
        parts = [x[:1], x[1:]]
        replies = pool.map(lambda part: server.infer("m", part.tolist()), parts)
        for part, (_, answer) in zip(parts, replies, strict=True):
            (output,) = answer["outputs"]
            assert (output["shape"], output["data"]) == ([len(part), 2], part.ravel().tolist())
            assert json.loads(output["parameters"]["map_keys"]) == keys
        assert server.metric('tarn_run_duration_seconds_count{model="m"}') == 2
