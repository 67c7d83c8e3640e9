"""What is measured."""

from bench.pool import Pool

MODELS = (
    "resnet18",
    "resnet50",
    "vgg16",
    "googlenet",
    "squeezenet1_1",
    "densenet121",
    "mobilenet_v2",
    "efficientnet_b0",
    "r3d_18",
    "unet3d",
    "minilm",
)

VISION = (
    *MODELS[:-1],
    "inception_v3",
    "mobilenet_v3_small",
    "shufflenet_v2_x1_0",
    "resnext50_32x4d",
    "convnext_tiny",
    "swin_t",
    "vit",
    "dinov2",
    "detr",
)

# Operator, input, kernel, stride, pad.
POOLS = {
    "resnet_stem": Pool("Max", (1, 64, 112, 112), 3, 2, 1),
    "googlenet_ceil": Pool("Max", (1, 192, 56, 56), 3, 2, 0, ceil=True),
    "inception_same": Pool("Max", (1, 512, 14, 14), 3, 1, 1),
    "vgg": Pool("Max", (1, 64, 224, 224), 2, 2, 0),
    "inception_avg": Pool("Average", (1, 288, 35, 35), 3, 1, 1),
    "densenet": Pool("Average", (1, 128, 56, 56), 2, 2, 0),
    "yolo_sppf": Pool("Max", (1, 256, 20, 20), 5, 1, 2),
    "yolo_spp": Pool("Max", (1, 512, 19, 19), 13, 1, 6),
    "keypoint_nms": Pool("Max", (1, 1, 480, 640), 9, 1, 4),
    "global_avg": Pool("Average", (1, 2048, 7, 7), 7, 1, 0),
    "c3d": Pool("Max", (1, 64, 16, 56, 56), 2, 2, 0),
    "i3d": Pool("Max", (1, 192, 8, 28, 28), 3, 1, 1),
    "audio": Pool("Max", (1, 128, 16000), 4, 4, 0),
    "moving_avg": Pool("Average", (32, 21, 720), 25, 1, 12),
    "segnet_indices": Pool("Max", (1, 64, 180, 240), 2, 2, 0, indices=True),
    "uint8_stem": Pool("Max", (1, 64, 112, 112), 3, 2, 1, dtype="uint8"),
    "dilated": Pool("Max", (1, 64, 56, 56), 3, 1, 1, dilation=2),
    "four_axes": Pool("Max", (1, 8, 16, 16, 16, 16), 3, 2, 1),
}
