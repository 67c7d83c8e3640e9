"""Image and video models from torchvision, timm and transformers."""

from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import timm
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn

from models.export.common import noise, randomise, write
from models.store import Array, Feeds

BATCH = {0: "batch"}
IMAGE = {0: "batch", 2: "height", 3: "width"}
VOLUME = {0: "batch", 2: "depth", 3: "height", 4: "width"}

# Photographs that scikit-image ships: a tabby cat, an espresso, and three others.
PHOTOGRAPHS = ("chelsea", "coffee", "astronaut", "rocket", "hubble_deep_field")


def photographs(count: int, height: int = 224, width: int = 224) -> Array:
    """The first few photographs, cropped and normalised as for ImageNet."""
    steps = torchvision.transforms
    prepare = steps.Compose(
        [
            steps.Resize(max(height, width)),
            steps.CenterCrop((height, width)),
            steps.ToTensor(),
            steps.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
        ]
    )
    images = (Image.fromarray(getattr(skimage.data, name)()) for name in PHOTOGRAPHS[:count])
    return np.stack([prepare(image).numpy() for image in images])


def classifier(
    name: str, path: Path, side: int = 224, any_size: bool = True, dynamo: bool = False
) -> list[Feeds]:
    """A torchvision classifier with random weights."""
    inception = name in ("googlenet", "inception_v3")
    options = {"aux_logits": False, "init_weights": False} if inception else {}
    network = randomise(torchvision.models.get_model(name, **options), noise(2, 3, side, side))
    samples = [{"input": noise(batch, 3, side, side)} for batch in (1, 3)]
    # Dynamo cannot prove a ceil_mode pool's shape for every size, so it gets a free batch only.
    any_size = any_size and not dynamo
    if any_size:
        samples.append({"input": noise(2, 3, side - 64, side + 32)})
    free = {"input": IMAGE if any_size else BATCH, "logits": BATCH}
    write(network, path, samples[1 if dynamo else 0], ["logits"], free, dynamo)
    return samples


def untrained(name: str, path: Path) -> list[Feeds]:
    """One of timm's classifiers, or of torchvision's segmenters, with random weights."""
    if name in torchvision.models.list_models(torchvision.models.segmentation):
        network = torchvision.models.get_model(name, weights_backbone=None)
    else:
        network = timm.create_model(name)
    samples = [{"input": noise(batch, 3, 256, 256)} for batch in (1, 2)]
    network = randomise(network, samples[1]["input"])
    write(network, path, samples[0], ["logits"], {"input": BATCH, "logits": BATCH})
    return samples


def r3d_18(path: Path, dynamo: bool = False) -> list[Feeds]:
    network = randomise(torchvision.models.video.r3d_18(), noise(1, 3, 8, 112, 112))
    samples = [{"input": noise(1, 3, 8, 112, 112)}, {"input": noise(2, 3, 6, 64, 80)}]
    write(network, path, samples[dynamo], ["logits"], {"input": VOLUME, "logits": BATCH}, dynamo)
    return samples


def pretrained(name: str, path: Path) -> list[Feeds]:
    """An ImageNet classifier of timm's, from huggingface.co."""
    samples = [{"input": photographs(1)}, {"input": photographs(len(PHOTOGRAPHS))}]
    network = timm.create_model(name, pretrained=True)
    write(network, path, samples[0], ["logits"], {"input": IMAGE, "logits": BATCH})
    return samples


class NamedOutputs(nn.Module):
    """Makes a transformers model take only pixels, and return the named results as a tuple."""

    def __init__(self, model: nn.Module, outputs: list[str], **options: Any) -> None:
        super().__init__()
        self.model, self.outputs, self.options = model, outputs, options

    def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.model(pixel_values=pixel_values, **self.options)
        return tuple(results[name] for name in self.outputs)


def _write_transformer(
    network: NamedOutputs, path: Path, dynamo: bool, first: Array, other_size: Array
) -> list[Feeds]:
    """As for the classifiers, dynamo gets a free batch only."""
    second = photographs(2, *first.shape[2:]) if dynamo else other_size
    samples = [{"pixel_values": first}, {"pixel_values": second}]
    free = {"pixel_values": BATCH if dynamo else IMAGE} | dict.fromkeys(network.outputs, BATCH)
    write(network, path, samples[dynamo], network.outputs, free, dynamo)
    return samples


def vit(path: Path, dynamo: bool = False) -> list[Feeds]:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    network = NamedOutputs(model, ["logits"], interpolate_pos_encoding=True)
    return _write_transformer(network, path, dynamo, photographs(1), photographs(2, 160, 192))


def dinov2(path: Path, dynamo: bool = False) -> list[Feeds]:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    network = NamedOutputs(model, ["last_hidden_state", "pooler_output"])
    return _write_transformer(network, path, dynamo, photographs(1), photographs(2, 140, 196))


def detr(path: Path, dynamo: bool = False) -> list[Feeds]:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    network = NamedOutputs(model, ["logits", "pred_boxes"])
    first, second = photographs(1, 320, 416), photographs(2, 250, 200)
    return _write_transformer(network, path, dynamo, first, second)
