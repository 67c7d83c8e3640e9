"""Meaningful random weights and inputs, and one way to call both of PyTorch's exporters."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub
import numpy as np
import torch
from torch import nn

from models.store import Array, Feeds

# For each input and output, the names of its free dimensions by axis.
FreeDims = dict[str, dict[int, str]]


def fetch(repository: str, file: str, path: Path) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download(repository, file), path)


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def randomise(network: nn.Module, batch: Array) -> nn.Module:
    """Gives an untrained network weights under which every layer affects the output.

    The usual initialisation has zero biases and an identity for BatchNorm, which would hide faults
    in folding them, and lets the signal die out or overflow in deep networks.
    """
    network.eval()
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.normal_(layer.bias, std=0.1)
        elif isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d | nn.LayerNorm):
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            # Centred on zero, a deep untrained network is chaotic and magnifies rounding errors.
            nn.init.normal_(layer.bias, mean=0.4, std=0.2)
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            layer.momentum = 1.0  # Take the statistics of the one batch below.
            layer.train()
        if hasattr(layer, "layer_scale"):  # ConvNeXt starts with its blocks switched off.
            nn.init.uniform_(layer.layer_scale, 0.1, 0.3)
    with torch.no_grad():
        network(torch.from_numpy(batch))
    return network.eval()


def write(
    network: nn.Module,
    path: Path,
    example: Feeds,
    outputs: Sequence[str],
    free: FreeDims,
    dynamo: bool = False,
) -> None:
    """The legacy exporter writes opset 17; dynamo its own default, with external data."""
    if dynamo:
        options = {"dynamic_shapes": tuple(free[name] for name in example), "verbose": False}
    else:
        options = {"dynamic_axes": free, "opset_version": 17}
    with torch.no_grad():
        torch.onnx.export(
            network.eval(),
            tuple(torch.from_numpy(value) for value in example.values()),
            str(path),
            input_names=list(example),
            output_names=list(outputs),
            dynamo=dynamo,
            **options,
        )
