"""Each program runs in a process of its own, on ONNX Runtime and then on Tarn."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SENTENCE = "The quick brown fox jumps over the lazy dog, and then it takes a long rest."


def piper():
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    files = [hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")]
    # Without its noise, the voice says the same thing each time.
    settings = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = PiperVoice.load(*files).synthesize(SENTENCE, settings)
    return {"samples": np.concatenate([chunk.audio_float_array for chunk in chunks])}


def vad():
    from faster_whisper.vad import get_speech_timestamps, get_vad_model

    speech, silence = np.load("speech.npy"), np.zeros(48000, np.float32)
    audio = np.concatenate([silence, speech, silence, speech, silence])
    spans = [[span["start"], span["end"]] for span in get_speech_timestamps(audio)]
    assert len(spans) == 2, spans
    return {"spans": spans, "probabilities": get_vad_model()(audio[: len(audio) // 512 * 512])}


def rapidocr():
    import cv2
    from rapidocr_onnxruntime import RapidOCR

    page, lines = np.full((260, 760, 3), 255, np.uint8), ["Invoice 20417", "Total due", "Thank you"]
    for row, line in enumerate(lines):
        cv2.putText(page, line, (30, 70 + 75 * row), cv2.FONT_HERSHEY_DUPLEX, 1.6, (0, 0, 0), 2)
    boxes, texts, scores = zip(*RapidOCR()(page)[0], strict=True)
    assert "20417" in texts[0], texts
    return {"texts": list(texts), "boxes": np.float32(boxes), "scores": np.float32(scores)}


def fastembed():
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import hf_hub_download

    name, model = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
    for file in (model, "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        hf_hub_download(name, file)
    folder = Path(hf_hub_download(name, "config.json")).parent
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384, model)
    embedder = TextEmbedding(name, specific_model_path=str(folder))
    return {"vectors": np.array(list(embedder.embed([SENTENCE, "Short.", SENTENCE[:30]])))}


def speech():
    """Makes the voice detector's input, at 16 kHz."""
    samples = piper()["samples"]
    places = np.arange(0, len(samples) - 1, 22050 / 16000)
    np.save("speech.npy", np.interp(places, np.arange(len(samples)), samples).astype(np.float32))


PROGRAMS = {program.__name__: program for program in (piper, vad, rapidocr, fastembed)}


def run_here(name, runtime):
    if runtime == "tarn":
        import tarn.onnxruntime

        tarn.onnxruntime.install()
    result = (PROGRAMS | {"speech": speech})[name]()
    loaded = Path("/proc/self/maps").read_text()
    assert ("libtarn" in loaded, "onnxruntime_pybind" in loaded) == (
        runtime == "tarn",
        runtime != "tarn",
    )
    Path("result").write_bytes(pickle.dumps(result))


def run_apart(name, runtime, folder):
    subprocess.run([sys.executable, __file__, "--run", name, runtime], cwd=folder, check=True)
    return pickle.loads(Path(folder, "result").read_bytes())


def compare(name, folder):
    """Arrays must agree within 1e-3 of their range, and everything else exactly."""
    if name == "vad":
        run_apart("speech", "onnxruntime", folder)
    expected, got = (run_apart(name, runtime, folder) for runtime in ("onnxruntime", "tarn"))
    for key, wanted in expected.items():
        if isinstance(wanted, np.ndarray):
            assert got[key].shape == wanted.shape, f"{name}: the shape of {key} differs"
            error = np.abs(got[key] - wanted).max() / np.abs(wanted).max()
            print(f"{name}: {key} within {error:.1e} of the largest")
            assert error <= 1e-3
        else:
            print(f"{name}: {key} {got[key]}")
            assert got[key] == wanted


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run_here(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for chosen in sys.argv[1:] or PROGRAMS:
                compare(chosen, scratch)
