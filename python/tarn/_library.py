"""Finds and loads the extension and libtarn: a wheel's own, or those of a checkout's build."""

import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["BUILD_INFO", "VERSION", "core"]

_PACKAGE = Path(__file__).resolve().parent
_BUILD = _PACKAGE.parent.parent / "build"
_CHOSEN = os.environ.get("TARN_LIBRARY")


def _find(name: str, *folders: Path) -> Path:
    for folder in folders:
        if (folder / name).exists():
            return folder / name
    places = " or ".join(map(str, folders))
    beside = f" for {_CHOSEN}" if _CHOSEN else ""
    raise ImportError(f"cannot load libtarn: no {name}{beside} in {places}; run scripts/build")


def _import_extension() -> ModuleType:
    beside_chosen = [Path(_CHOSEN).parent] if _CHOSEN else []
    path = _find("_core.abi3.so", _PACKAGE, *beside_chosen, _BUILD)
    spec = importlib.util.spec_from_file_location("tarn._core", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return module


if TYPE_CHECKING:
    from tarn import _core as core
else:
    core = _import_extension()

VERSION, BUILD_INFO = core.load(
    os.fsencode(_CHOSEN or _find("libtarn.so", _PACKAGE / "lib", _BUILD))
)
