"""Replicas behind HTTP with Ray Serve: replicas.py [PORT]"""

import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
import ray
from ray import serve
from starlette.requests import Request

import tarn

MODEL = Path(__file__).resolve().parents[2] / "models" / "digits.onnx"


class Classifier:
    def __init__(self, session: tarn.InferenceSession) -> None:
        self.session = session

    async def __call__(self, request: Request) -> dict[str, Any]:
        image = np.array(await request.json(), np.float32).reshape(1, 1, 8, 8)
        (scores,) = self.session.run(None, {"image": image})
        return {"digit": int(scores.argmax()), "process": os.getpid()}


def main(port: int) -> None:
    # A session pickles as its bytes and options, so each replica loads its own.
    session = tarn.InferenceSession(MODEL.read_bytes(), tarn.SessionOptions(intra_op_num_threads=1))
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    serve.run(serve.deployment(Classifier, num_replicas=2).bind(session))

    processes = set()
    images = np.random.default_rng(0).random((40, 1, 1, 8, 8), np.float32)
    for image in images:
        with urlopen(f"http://127.0.0.1:{port}/", json.dumps(image.tolist()).encode()) as response:
            answer = json.load(response)
        np.testing.assert_equal(answer["digit"], session.run(None, {"image": image})[0].argmax())
        processes.add(answer["process"])
    np.testing.assert_equal(len(processes), 2)
    print(f"{len(processes)} replicas answered {len(images)} requests, as one local session does")
    serve.shutdown()


if __name__ == "__main__":
    # A cluster of our own. To join one that is running, call ray.init("auto").
    ray.init("local", num_cpus=2, include_dashboard=False)
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 8000)
