"""Language models from huggingface.co."""

import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import torch
import transformers
from torch import nn

from models.export.common import noise, write
from models.store import Feeds


def minilm(path: Path) -> list[Feeds]:
    """The ONNX file as published."""
    published = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(published, path)

    def sample(*lengths: int) -> Feeds:
        mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
        tokens = np.random.default_rng(lengths).integers(1000, 30000, mask.shape) * mask
        return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}

    return [sample(128), sample(37, 20, 5), sample(1)]


class CachedDecoder(nn.Module):
    """Passes the key and value cache as flat tensors, as ONNX needs."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.model(tokens, attention_mask=mask, past_key_values=cache, use_cache=True)
        layers = result.past_key_values.layers
        return result.logits, *(part for layer in layers for part in (layer.keys, layer.values))


def distilgpt2(path: Path) -> list[Feeds]:
    model = transformers.AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2", attn_implementation="eager"
    )
    config = model.config
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]

    def sample(batch: int, past: int, length: int) -> Feeds:
        tokens = np.random.default_rng(length).integers(config.vocab_size, size=(batch, length))
        cache = noise(len(parts), batch, config.n_head, past, config.n_embd // config.n_head)
        feeds = {"input_ids": tokens, "attention_mask": np.ones((batch, past + length), np.int64)}
        return feeds | {f"past.{part}": cache[index] for index, part in enumerate(parts)}

    # A prompt with an empty cache, one decoding step, and several tokens on top of a cache.
    samples = [sample(1, 0, 16), sample(1, 16, 1), sample(2, 7, 5)]
    tokens = {0: "batch", 1: "length"}
    outputs = {"logits": tokens} | {f"present.{part}": {0: "batch", 2: "total"} for part in parts}
    inputs = {"input_ids": tokens, "attention_mask": {0: "batch", 1: "total"}}
    inputs |= {f"past.{part}": {0: "batch", 2: "past"} for part in parts}
    write(CachedDecoder(model), path, samples[2], list(outputs), inputs | outputs)
    return samples
