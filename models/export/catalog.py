"""Every model by name. An entry writes its model to a path and returns sample inputs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from models.export import custom, quantised, text, vision
from models.store import Feeds

CATALOG: dict[str, Callable[[Path], list[Feeds]]] = {
    "resnet18": partial(vision.classifier, "resnet18"),
    "resnet50": partial(vision.classifier, "resnet50"),
    "googlenet": partial(vision.classifier, "googlenet"),
    "squeezenet1_1": partial(vision.classifier, "squeezenet1_1"),
    "densenet121": partial(vision.classifier, "densenet121"),
    "inception_v3": partial(vision.classifier, "inception_v3", side=299),
    "mobilenet_v2": partial(vision.classifier, "mobilenet_v2"),
    "mobilenet_v3_small": partial(vision.classifier, "mobilenet_v3_small"),
    "shufflenet_v2_x1_0": partial(vision.classifier, "shufflenet_v2_x1_0"),
    "efficientnet_b0": partial(vision.classifier, "efficientnet_b0"),
    "vgg16": partial(vision.classifier, "vgg16", any_size=False),
    "r3d_18": vision.r3d_18,
    "unet3d": custom.unet3d,
    "minilm": text.minilm,
    "resnet18_pretrained": partial(vision.pretrained, "resnet18.a1_in1k"),
    "resnet50_pretrained": partial(vision.pretrained, "resnet50.a1_in1k"),
    "resnet50_dynamo": partial(vision.classifier, "resnet50", dynamo=True),
    "googlenet_dynamo": partial(vision.classifier, "googlenet", dynamo=True),
    "mobilenet_v3_small_dynamo": partial(vision.classifier, "mobilenet_v3_small", dynamo=True),
    "convnext_tiny": partial(vision.classifier, "convnext_tiny"),
    "bilstm": custom.bilstm,
    "segnet": custom.segnet,
    "resnet18_qdq": partial(quantised.resnet18, qdq=True),
    "resnet18_qlinear": partial(quantised.resnet18, qdq=False),
    "vit": vision.vit,
    "detr": vision.detr,
    "distilgpt2": text.distilgpt2,
}
