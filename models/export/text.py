"""Text encoders from huggingface.co."""

from pathlib import Path

import numpy as np
import torch
import transformers
from torch import nn

from models.export.common import fetch, write
from models.store import Feeds

TOKENS = {0: "batch", 1: "length"}


def _sample(*lengths: int) -> Feeds:
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    tokens = np.random.default_rng(lengths).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def _samples() -> list[Feeds]:
    return [_sample(128), _sample(37, 20, 5), _sample(1), _sample(60)]


def minilm(path: Path) -> list[Feeds]:
    """The ONNX file as published."""
    fetch("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", path)
    return _samples()


class Encoder(nn.Module):
    def __init__(self, model: nn.Module, inputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs = model, inputs

    def forward(self, *values: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.inputs, values, strict=True))).last_hidden_state


def write_encoder(model: nn.Module, path: Path, example: Feeds) -> None:
    free = dict.fromkeys([*example, "last_hidden_state"], TOKENS)
    write(Encoder(model, list(example)), path, example, ["last_hidden_state"], free)


def bert(path: Path) -> list[Feeds]:
    model = transformers.AutoModel.from_pretrained(
        "google-bert/bert-base-uncased", attn_implementation="eager"
    )
    write_encoder(model, path, _sample(7, 4))
    return _samples()
