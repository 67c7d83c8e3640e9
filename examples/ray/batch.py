"""Batch inference with Ray Data: batch.py [IMAGE_COUNT]"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import ray

import tarn

MODEL = Path(__file__).resolve().parents[2] / "models" / "digits.onnx"


class Classifier:
    """Ray makes one in each worker, and gives that worker one CPU."""

    def __init__(self, model: bytes) -> None:
        self.session = tarn.InferenceSession(model, tarn.SessionOptions(intra_op_num_threads=1))

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        (scores,) = self.session.run(None, {"image": batch["image"]})
        return {"id": batch["id"], "digit": scores.argmax(axis=1)}


def main(count: int) -> None:
    model = MODEL.read_bytes()  # Bytes reach workers that do not share our file system.
    images = np.random.default_rng(0).random((count, 1, 8, 8), np.float32)
    rows = [{"id": index, "image": image} for index, image in enumerate(images)]
    results = ray.data.from_items(rows, override_num_blocks=8).map_batches(
        Classifier,
        fn_constructor_args=(model,),
        batch_size=256,
        num_cpus=1,
        compute=ray.data.ActorPoolStrategy(size=2),
    )
    digits = [row["digit"] for row in sorted(results.take_all(), key=lambda row: row["id"])]

    local = Classifier(model)({"id": None, "image": images})["digit"]
    np.testing.assert_array_equal(digits, local)
    print(f"Two workers classified {len(digits)} images, as one local session does")


if __name__ == "__main__":
    # A cluster of our own. To join one that is running, call ray.init("auto").
    ray.init("local", num_cpus=3, include_dashboard=False)
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
