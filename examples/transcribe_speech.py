"""Transcribes English speech in a WAV file with Whisper, 30 seconds at a time.

scripts/export-models whisper_encoder whisper_decoder
python examples/transcribe_speech.py models/exported speech.wav
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile
from scipy.signal import resample_poly
from transformers import WhisperProcessor

import tarn

RATE, WINDOW = 16_000, 30 * 16_000
START = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
HEADS, MOST_TOKENS, HEAD_SIZE = 6, 448, 64


def read_sound(path: Path) -> NDArray[np.float32]:
    """One channel at Whisper's rate, with its loudest sample at 1."""
    rate, samples = wavfile.read(path)
    mono = samples.mean(axis=1) if samples.ndim > 1 else samples.astype(float)
    sound = resample_poly(mono - mono.mean(), RATE, rate)
    return np.asarray(sound / (np.abs(sound).max() or 1), np.float32)


def decode(
    decoder: tarn.InferenceSession, encoded: NDArray[np.float32], tokens: list[int], end: int
) -> list[int]:
    pasts = [port.name for port in decoder.get_inputs() if port.name.startswith("past")]
    presents = [port.name for port in decoder.get_outputs() if port.name.startswith("present")]
    caches = [tarn.Cache((1, HEADS, MOST_TOKENS, HEAD_SIZE)) for _ in pasts]
    while len(tokens) < MOST_TOKENS and tokens[-1] != end:
        feeds = {
            "input_ids": np.array([tokens[caches[0].length :]]),
            "encoder_hidden_states": encoded,
            **dict(zip(pasts, caches, strict=True)),
        }
        (logits,) = decoder.run(["logits"], feeds, into=dict(zip(presents, caches, strict=True)))
        tokens = [*tokens, int(logits[0, -1].argmax())]
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", type=Path, help="the folder of the encoder and the decoder")
    parser.add_argument("sound", type=Path)
    args = parser.parse_args()

    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    tokenizer, sound = processor.tokenizer, read_sound(args.sound)
    encoder = tarn.InferenceSession(args.models / "whisper_encoder.onnx")
    decoder = tarn.InferenceSession(args.models / "whisper_decoder.onnx")
    for first in range(0, len(sound), WINDOW):
        features = processor(sound[first : first + WINDOW], sampling_rate=RATE, return_tensors="np")
        (encoded,) = encoder.run(None, {"input_features": features.input_features})
        start = tokenizer.convert_tokens_to_ids(START)
        tokens = decode(decoder, encoded, start, tokenizer.eos_token_id)
        print(
            tokenizer.decode(
                tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
            ).strip()
        )


if __name__ == "__main__":
    main()
