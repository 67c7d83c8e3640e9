"""Makes this package answer to the name onnxruntime."""

import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

# The release of ONNX Runtime whose interface this follows.
VERSION = "1.32.0"

_PACKAGE = "tarn.onnxruntime"


class _Distribution(metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        fields = f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {VERSION}\n"
        return fields if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parent / path


class _Finder(metadata.DistributionFinder):
    """For libraries that ask importlib.metadata whether onnxruntime is installed."""

    def find_spec(self, *_arguments: Any, **_keywords: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterable[metadata.Distribution]:
        return [_Distribution()] if context and context.name == "onnxruntime" else []


def install() -> None:
    """Later imports of onnxruntime give this package. Modules that have it already keep theirs."""
    capi = sys.modules[f"{_PACKAGE}.capi"]
    sys.modules["onnxruntime"] = sys.modules[_PACKAGE]
    sys.modules["onnxruntime.capi"] = capi
    for name in ("_pybind_state", *capi.__all__):
        sys.modules[f"onnxruntime.capi.{name}"] = getattr(capi, name)
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.append(_Finder())
