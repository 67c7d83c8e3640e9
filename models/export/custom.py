"""Small networks of kinds that no installed package provides, with random weights."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from models.export.common import noise, randomise, write
from models.export.vision import IMAGE, VOLUME
from models.store import Feeds


def _two_convolutions(axes: int, inputs: int, outputs: int) -> nn.Module:
    conv, norm = (nn.Conv2d, nn.BatchNorm2d) if axes == 2 else (nn.Conv3d, nn.BatchNorm3d)
    layers = []
    for channels in (inputs, outputs):
        layers += [conv(channels, outputs, 3, padding=1, bias=False), norm(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet3d(nn.Module):
    """Three levels of 16, 32 and 64 channels."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_two_convolutions(3, 1, 16), _two_convolutions(3, 16, 32)])
        self.bottom = _two_convolutions(3, 32, 64)
        self.enlarge = nn.ModuleList(nn.ConvTranspose3d(2 * c, c, 2, stride=2) for c in (32, 16))
        self.up = nn.ModuleList(_two_convolutions(3, 2 * c, c) for c in (32, 16))
        self.head = nn.Conv3d(16, 3, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = functional.max_pool3d(skips[-1], 2)
        x = self.bottom(x)
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([skips.pop(), enlarge(x)], dim=1))
        return self.head(x)


def unet3d(path: Path, dynamo: bool = False) -> list[Feeds]:
    samples = [{"input": noise(1, 1, 32, 64, 64)}, {"input": noise(2, 1, 12, 20, 28)}]
    network = randomise(UNet3d(), samples[1]["input"])
    write(network, path, samples[1], ["mask"], {"input": VOLUME, "mask": VOLUME}, dynamo)
    return samples


# PyTorch's exporters never write MaxUnpool, and they renumber MaxPool's indices, so these two
# say what to write.
class Pool(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, x: torch.Tensor) -> Any:
        return functional.max_pool2d(x, 2, return_indices=True)

    @staticmethod
    def symbolic(graph: Any, x: Any) -> Any:
        return graph.op("MaxPool", x, kernel_shape_i=[2, 2], strides_i=[2, 2], outputs=2)


class Unpool(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, x: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
        # What max_unpool2d does; that function cannot be traced.
        planes = x.new_zeros(x.shape[0], x.shape[1], 4 * x.shape[2] * x.shape[3])
        planes.scatter_(2, indices.flatten(2), x.flatten(2))
        return planes.unflatten(2, (2 * x.shape[2], 2 * x.shape[3]))

    @staticmethod
    def symbolic(graph: Any, x: Any, indices: Any) -> Any:
        return graph.op("MaxUnpool", x, indices, kernel_shape_i=[2, 2], strides_i=[2, 2])


class SegNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_two_convolutions(2, 3, 16), _two_convolutions(2, 16, 32)])
        self.up = nn.ModuleList([_two_convolutions(2, 32, 16), _two_convolutions(2, 16, 16)])
        self.head = nn.Conv2d(16, 11, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        winners = []
        for block in self.down:
            x, indices = Pool.apply(block(x))
            winners.append(indices)
        for block in self.up:
            x = block(Unpool.apply(x, winners.pop()))
        return self.head(x)


def segnet(path: Path) -> list[Feeds]:
    # Small, because two values in a window that differ only by rounding may win in either order.
    samples = [{"input": noise(1, 3, 32, 48)}, {"input": noise(2, 3, 20, 24)}]
    network = randomise(SegNet(), samples[0]["input"])
    write(network, path, samples[0], ["mask"], {"input": IMAGE, "mask": IMAGE})
    return samples


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(1000, 64)
        self.lstm = nn.LSTM(64, 128, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(256, 17)

    def forward(self, tokens: torch.Tensor) -> tuple[torch.Tensor, ...]:
        states, (hidden, cell) = self.lstm(self.embed(tokens))
        return self.head(states), hidden, cell


def bilstm(path: Path) -> list[Feeds]:
    random = np.random.default_rng(0)
    samples = [{"tokens": random.integers(1000, size=size)} for size in ((1, 50), (4, 13), (2, 1))]
    sequence, state = {0: "batch", 1: "length"}, {1: "batch"}
    outputs = {"tags": sequence, "hidden": state, "cell": state}
    write(Tagger(), path, samples[0], list(outputs), {"tokens": sequence} | outputs)
    return samples
