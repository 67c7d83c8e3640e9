"""Trains the bundled classifier, and writes digits.onnx, digits.txt and digit.png beside itself."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).parent
LABELS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
EPOCHS = 30
BATCH = 32


def make_network() -> nn.Module:
    def convolution(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]

    return nn.Sequential(
        *convolution(1, 16),
        *convolution(16, 32),
        nn.MaxPool2d(3, stride=2, ceil_mode=True),  # 8x8 to 4x4; 3x3 without ceil_mode
        *convolution(32, 48),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(48 * 2 * 2, len(LABELS)),
    )


def distort(images: torch.Tensor) -> torch.Tensor:
    """Small shifts and turns, which also blur the digits as resizing a larger picture does."""
    transforms = torch.eye(2, 3) + 0.06 * torch.randn(len(images), 2, 3)
    grid = functional.affine_grid(transforms, images.shape, align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def train(network: nn.Module, images: torch.Tensor, digits: torch.Tensor) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimiser.zero_grad()
            logits = network(distort(images[batch]))
            functional.cross_entropy(logits, digits[batch], label_smoothing=0.02).backward()
            optimiser.step()
        schedule.step()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    data = load_digits()
    images = (data.images[:, None] / 16).astype(np.float32)
    parts = train_test_split(
        images, data.target, test_size=0.2, stratify=data.target, random_state=0
    )
    train_images, test_images, train_digits, test_digits = map(torch.from_numpy, parts)

    network = make_network()
    train(network, train_images, train_digits)
    network.append(nn.Softmax(dim=1)).eval()
    right = int((network(test_images).argmax(dim=1) == test_digits).sum())
    print(f"Trained on {len(train_digits)}; {right} of {len(test_digits)} held-out digits right")

    torch.onnx.export(
        network,
        (test_images[:1],),
        str(FOLDER / "digits.onnx"),
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    (FOLDER / "digits.txt").write_text("".join(f"{label}\n" for label in LABELS))
    first_three = test_images[test_digits == 3][0, 0]
    picture = Image.fromarray((first_three * 255).round().byte().numpy())
    picture.resize((128, 128), Image.Resampling.NEAREST).save(FOLDER / "digit.png")


if __name__ == "__main__":
    main()
