"""Every model by name. An entry writes its model to a path and returns sample inputs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from models import unseen
from models.export import changing, custom, decoders, forms, quantised, speech, text, vision
from models.store import Feeds

Recipe = Callable[[Path], list[Feeds]]

# These also come as NAME_dynamo, from PyTorch's newer exporter.
VISION: dict[str, Callable[..., list[Feeds]]] = {
    **{
        name: partial(vision.classifier, name)
        for name in (
            "resnet18",
            "resnet50",
            "googlenet",
            "squeezenet1_1",
            "densenet121",
            "mobilenet_v2",
            "mobilenet_v3_small",
            "shufflenet_v2_x1_0",
            "efficientnet_b0",
            "convnext_tiny",
            "resnext50_32x4d",
        )
    },
    "inception_v3": partial(vision.classifier, "inception_v3", side=299),
    "vgg16": partial(vision.classifier, "vgg16", any_size=False),
    "swin_t": partial(vision.classifier, "swin_t", any_size=False),
    "r3d_18": vision.r3d_18,
    "unet3d": custom.unet3d,
    "vit": vision.vit,
    "dinov2": vision.dinov2,
    "detr": vision.detr,
}

ENCODER_FORMS: dict[str, forms.Form] = {
    "optimised": forms.optimised,
    "extended": forms.extended,
    "int8": forms.int8,
    "fp16": forms.float16,
    "q4": forms.four_bit,
}

CATALOG: dict[str, Recipe] = {
    **VISION,
    **{f"{name}_dynamo": partial(recipe, dynamo=True) for name, recipe in VISION.items()},
    **{name: partial(vision.classifier, name) for name in unseen.TORCHVISION},
    **{name: partial(vision.untrained, name) for name in (*unseen.TIMM, *unseen.SEGMENTERS)},
    "resnet18_pretrained": partial(vision.pretrained, "resnet18.a1_in1k"),
    "resnet50_pretrained": partial(vision.pretrained, "resnet50.a1_in1k"),
    "resnet18_extended": partial(forms.derive, "resnet18", forms.extended),
    "segnet": custom.segnet,
    "minilm": text.minilm,
    "bert": text.bert,
    **{
        f"{name}_{suffix}": partial(forms.derive, name, form)
        for name in ("minilm", "bert")
        for suffix, form in ENCODER_FORMS.items()
    },
    "minilm_optimised_fp16": partial(forms.derive, "minilm_optimised", forms.float16),
    "minilm_optimised_int8": partial(forms.derive, "minilm_optimised", forms.int8),
    "distilgpt2": partial(decoders.causal, "distilbert/distilgpt2"),
    "gpt2": partial(decoders.causal, "openai-community/gpt2"),
    "smollm2": partial(decoders.causal, decoders.SMOLLM2),
    "smollm2_genai": partial(decoders.genai, decoders.SMOLLM2, "fp32"),
    "smollm2_genai_int4": partial(decoders.genai, decoders.SMOLLM2, "int4"),
    "t5_encoder": decoders.t5_encoder,
    "t5_decoder": decoders.t5_decoder,
    "whisper_encoder": speech.whisper_encoder,
    "whisper_decoder": speech.whisper_decoder,
    "piper": speech.piper,
    "kokoro": speech.kokoro,
    "kokoro_int8": partial(speech.kokoro, file="model_quantized"),
    "bilstm": custom.bilstm,
    "small_cnn": changing.small_cnn,
    "loop_sequence": changing.loop_sequence,
    "resnet18_qdq": partial(quantised.static, "resnet18_pretrained", qdq=True, per_channel=True),
    "resnet18_qlinear": partial(
        quantised.static,
        "resnet18_pretrained",
        qdq=False,
        per_channel=True,
        operators=["Conv", "Relu", "MaxPool"],  # those whose integer forms are standard ONNX
    ),
    **{
        f"{name}_{layout}_{grain}": partial(
            quantised.static, original, qdq=layout == "qdq", per_channel=grain == "channel"
        )
        for name, original in (("resnet50", "resnet50_pretrained"), ("mobilenet_v2",) * 2)
        for layout in ("qdq", "qoperator")
        for grain in ("tensor", "channel")
    },
}
