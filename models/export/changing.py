"""Small graphs that meet a new size in nearly every run."""

from pathlib import Path

import numpy as np
import onnx.parser
from torch import nn

from models.export.common import noise, randomise, write
from models.export.vision import IMAGE
from models.store import Feeds

SIZES = 300


def small_cnn(path: Path) -> list[Feeds]:
    sides = np.random.default_rng(0).integers(16, 96, (SIZES, 2)).tolist()
    samples = [{"input": noise(1, 3, *side)} for side in sides]
    layers = (nn.Conv2d(a, b, 3, padding=1) for a, b in ((3, 16), (16, 16), (16, 8)))
    network = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))
    randomise(network, samples[0]["input"])
    write(network, path, samples[0], ["features"], {"input": IMAGE, "features": IMAGE})
    return samples


LOOP = """
<ir_version: 8, opset_import: ["": 17]>
growing (int64 trips, float[1, 32] start) => (float[N, 32] states) {
    empty = SequenceEmpty()
    last, all = Loop(trips, , start, empty) <body = step (
        int64 i, bool go, float[1, 32] state, seq(float[1, 32]) so_far
    ) => (bool again, float[1, 32] next, seq(float[1, 32]) longer) {
        again = Identity(go)
        two = Constant<value = int64 {2}>()
        remainder = Mod(i, two)
        odd = Cast<to = 9>(remainder)
        next = If(odd) <
            then_branch = squash () => (float[1, 32] a) { a = Tanh(state) },
            else_branch = shift () => (float[1, 32] b) { b = Add(state, start) }>
        longer = SequenceInsert(so_far, next)
    }>
    states = ConcatFromSequence<axis = 0>(all)
}
"""


def loop_sequence(path: Path) -> list[Feeds]:
    """A Loop that builds a sequence, with an If in its body."""
    onnx.save(onnx.parser.parse_model(LOOP), path)
    counts = np.random.default_rng(0).permutation(SIZES) + 1
    return [{"trips": np.array(count), "start": noise(1, 32)} for count in counts]
