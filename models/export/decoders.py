"""Models that generate tokens, with their caches of keys and values as inputs and outputs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import torch
import transformers
from torch import nn

from models.export.common import noise, write
from models.export.text import TOKENS, write_encoder
from models.store import Array, Feeds

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
T5 = "google-t5/t5-small"

PROSE = (
    "A tarn is a small lake in the mountains, left in the hollow that a glacier once dug. Walkers "
    "who climb to one early in the morning often find that the water is so still that "
)


def _prompt(repository: str, length: int) -> Array:
    tokens = transformers.AutoTokenizer.from_pretrained(repository)(PROSE).input_ids
    return np.resize(np.array(tokens, np.int64), (1, length))


def _filled_cache(past: tuple[torch.Tensor, ...]) -> transformers.DynamicCache:
    cache = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    return cache


def _flat(cache: transformers.DynamicCache) -> list[torch.Tensor]:
    return [part for layer in cache.layers for part in (layer.keys, layer.values)]


class CachedDecoder(nn.Module):
    """Passes the key and value cache as flat tensors, as ONNX needs."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = _filled_cache(past)
        result = self.model(tokens, attention_mask=mask, past_key_values=cache, use_cache=True)
        return result.logits, *_flat(result.past_key_values)


class CrossDecoder(CachedDecoder):
    """The decoder of an encoder and decoder. Only its attention to itself is cached."""

    def forward(
        self, tokens: torch.Tensor, encoded: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.EncoderDecoderCache(_filled_cache(past), transformers.DynamicCache())
        result = self.model(
            encoder_outputs=(encoded,),
            decoder_input_ids=tokens,
            past_key_values=cache,
            use_cache=True,
        )
        return result.logits, *_flat(result.past_key_values.self_attention_cache)


def _parts(layers: int) -> list[str]:
    return [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def _past(prefix: str, layers: int, *shape: int) -> Feeds:
    return dict(
        zip((f"{prefix}.{p}" for p in _parts(layers)), noise(2 * layers, *shape), strict=True)
    )


def _write_decoder(network: nn.Module, path: Path, example: Feeds, layers: int) -> None:
    outputs = {"logits": TOKENS} | {
        f"present.{p}": {0: "batch", 2: "total"} for p in _parts(layers)
    }
    inputs = {f"past.{part}": {0: "batch", 2: "past"} for part in _parts(layers)}
    inputs |= {"input_ids": TOKENS, "attention_mask": {0: "batch", 1: "total"}}
    inputs |= {"encoder_hidden_states": {0: "batch", 1: "source"}}
    free = {name: inputs[name] for name in example} | outputs
    write(network, path, example, list(outputs), free)


def _causal_samples(repository: str, prefix: str) -> list[Feeds]:
    """Prompts of 32 and 768 tokens, one decoding step, and several tokens on top of a cache."""
    config = transformers.AutoConfig.from_pretrained(repository)
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    size = config.hidden_size // config.num_attention_heads

    def sample(batch: int, past: int, length: int) -> Feeds:
        tokens = _prompt(repository, batch * length).reshape(batch, length)
        feeds = {"input_ids": tokens, "attention_mask": np.ones((batch, past + length), np.int64)}
        return feeds | _past(prefix, config.num_hidden_layers, batch, heads, past, size)

    return [sample(1, 0, 32), sample(1, 0, 768), sample(2, 16, 1), sample(1, 7, 5)]


def causal(repository: str, path: Path) -> list[Feeds]:
    model = transformers.AutoModelForCausalLM.from_pretrained(
        repository, attn_implementation="eager", dtype=torch.float32
    )
    samples = _causal_samples(repository, "past")
    _write_decoder(CachedDecoder(model), path, samples[-1], model.config.num_hidden_layers)
    return samples


def genai(repository: str, precision: str, path: Path) -> list[Feeds]:
    """What the builder of onnxruntime-genai writes for the CPU, with its weights renamed."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", repository]
        command += ["-o", folder, "-p", precision, "-e", "cpu"]
        command += ["-c", huggingface_hub.constants.HF_HUB_CACHE]
        subprocess.run([*command, "--extra_options", "hf_token=false"], check=True)
        model = onnx.load(Path(folder, "model.onnx"), load_external_data=False)
        weights = f"{path.name}.data"
        os.replace(Path(folder, "model.onnx.data"), path.with_name(weights))
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = weights
    path.write_bytes(model.SerializeToString())
    return _causal_samples(repository, "past_key_values")


def cross_decoder(model: nn.Module, path: Path, start: list[int], encoded: Array) -> list[Feeds]:
    """The samples are the tokens that start the output, and then tokens on top of a cache."""
    config = model.config
    layers, heads = config.num_hidden_layers, config.num_attention_heads

    def sample(batch: int, past: int, tokens: list[int]) -> Feeds:
        feeds = {
            "input_ids": np.array([tokens] * batch, np.int64),
            "encoder_hidden_states": encoded.repeat(batch, 0),
        }
        return feeds | _past("past", layers, batch, heads, past, config.hidden_size // heads)

    samples = [sample(1, 0, start), sample(2, 7, [100, 200, 300])]
    _write_decoder(CrossDecoder(model), path, samples[1], layers)
    return samples


def _t5() -> tuple[nn.Module, list[Feeds]]:
    prompts = (_prompt(T5, length) for length in (32, 768))
    samples = [{"input_ids": tokens, "attention_mask": np.ones_like(tokens)} for tokens in prompts]
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(T5).eval(), samples


def t5_encoder(path: Path) -> list[Feeds]:
    model, samples = _t5()
    write_encoder(model.encoder, path, samples[0])
    return samples


def t5_decoder(path: Path) -> list[Feeds]:
    model, samples = _t5()
    encoded = model.encoder(torch.from_numpy(samples[0]["input_ids"])).last_hidden_state
    return cross_decoder(model, path, [0], encoded.detach().numpy())
