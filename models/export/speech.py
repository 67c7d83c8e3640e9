"""Models from huggingface.co that hear and speak."""

from pathlib import Path

import numpy as np
import torch
import transformers

from models.export.common import fetch, write
from models.export.decoders import cross_decoder
from models.export.text import Encoder
from models.store import Feeds

WHISPER = "openai/whisper-tiny"

# The start of a transcript, English, "transcribe", and no timestamps.
WHISPER_START = [50258, 50259, 50359, 50363]


def _whisper() -> tuple[torch.nn.Module, Feeds]:
    """The model, and its features for three seconds of a rising tone."""
    time = np.arange(48000) / 16000
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    features = extractor(0.3 * np.sin(900 * time**2), sampling_rate=16000, return_tensors="np")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        WHISPER, attn_implementation="eager"
    )
    return model.eval(), {"input_features": features.input_features}


def whisper_encoder(path: Path) -> list[Feeds]:
    model, sample = _whisper()
    free = {name: {0: "batch"} for name in ("input_features", "last_hidden_state")}
    write(Encoder(model.model.encoder, list(sample)), path, sample, ["last_hidden_state"], free)
    return [sample]


def whisper_decoder(path: Path) -> list[Feeds]:
    model, sample = _whisper()
    with torch.no_grad():
        encoded = model.model.encoder(torch.from_numpy(sample["input_features"]))
    return cross_decoder(model, path, WHISPER_START, encoded.last_hidden_state.numpy())


def piper(path: Path) -> list[Feeds]:
    """As published. The scales turn its two sources of noise off, so that runs can be compared."""
    fetch("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", path)
    scales, letters = np.array([0, 1, 0], np.float32), np.random.default_rng(0).integers(14, 39, 40)
    return [
        {"input": letters[None, :count], "input_lengths": np.array([count]), "scales": scales}
        for count in (40, 11)
    ]


def kokoro(path: Path, file: str = "model") -> list[Feeds]:
    """As published, saying "hello world" and "hello" in a voice of zeros."""
    fetch("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{file}.onnx", path)
    voice = {"style": np.zeros((1, 256), np.float32), "speed": np.ones(1, np.float32)}
    hello, world = [50, 83, 54, 156, 57, 135], [16, 65, 156, 87, 158, 54, 46]
    return [
        {"input_ids": np.array([[0, *words, 4, 0]])} | voice for words in (hello + world, hello)
    ]
