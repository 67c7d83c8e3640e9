"""Uses the installed wheel where nothing else is installed. It runs beside digits.onnx."""

import json
import socket
import subprocess
import sys
import time
import urllib.request

import numpy as np

import tarn

image = np.linspace(0, 1, 64, dtype=np.float32).reshape(1, 1, 8, 8)
options = tarn.SessionOptions(intra_op_num_threads=2, kernels="onednn")
(scores,) = tarn.InferenceSession("digits.onnx", options).run(None, {"image": image})
assert scores.shape == (1, 10) and np.isfinite(scores).all()

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
server = subprocess.Popen([sys.executable, "-m", "tarn", "serve", "digits.onnx", f"--port={port}"])
tensor = {"name": "image", "datatype": "FP32", "shape": image.shape, "data": image.ravel().tolist()}
url, body = f"http://127.0.0.1:{port}/v2/models/digits/infer", json.dumps({"inputs": [tensor]})
try:
    for _ in range(100):
        time.sleep(0.1)
        assert server.poll() is None, "the server ended"
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                break
    with urllib.request.urlopen(url, body.encode(), timeout=30) as reply:
        served = json.load(reply)["outputs"][0]["data"]
finally:
    server.terminate()
    server.wait()
np.testing.assert_allclose(served, scores[0], atol=1e-4)
print("The wheel ran a model, and served it")
