"""Execution providers: the CPU, and CUDA where a GPU is usable."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import tarn
from tarn._session import CPU, CUDA
from tarn.onnxruntime._exceptions import lacking

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]

# A serialised model of opset 13 with an empty graph.
_EMPTY_MODEL = b"\x08\x07\x3a\x00\x42\x02\x10\x0d"


@cache
def _has_gpu() -> bool:
    try:
        tarn.InferenceSession(_EMPTY_MODEL, providers=[CUDA])
    except tarn.Error:
        return False
    return True


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if _has_gpu() else [CPU]


def get_device() -> str:
    return "GPU" if _has_gpu() else "CPU"


def _pairs(
    providers: Providers, options: Sequence[Mapping[str, Any]] | None
) -> list[tuple[str, Mapping[str, Any]]]:
    if isinstance(providers, str) or not isinstance(providers, Sequence):
        raise ValueError("providers must be a list of names, or of (name, options) pairs")
    if options:
        if len(options) != len(providers) or not all(isinstance(p, str) for p in providers):
            raise ValueError("with provider_options, providers must be as many names")
        return list(zip(map(str, providers), options, strict=True))
    return [(p, {}) if isinstance(p, str) else p for p in providers]


def choose(
    providers: Providers | None, options: Sequence[Mapping[str, Any]] | None
) -> dict[str, dict[str, str]]:
    """Those that will be used, in order and with their options. The CPU is always one."""
    chosen: dict[str, dict[str, str]] = {}
    for name, settings in _pairs(providers or (), options):
        if name != CPU and name not in get_available_providers():
            available = ", ".join(get_available_providers())
            warnings.warn(f"{name} is not available; Tarn has {available}", stacklevel=4)
        elif name == CUDA and int(settings.get("device_id", 0)) != 0:
            raise lacking("device_id; choose the GPU with CUDA_VISIBLE_DEVICES")
        else:
            chosen.setdefault(name, {key: str(value) for key, value in settings.items()})
    return chosen | {CPU: {}}
