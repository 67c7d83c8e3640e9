"""InferenceSession, with ONNX Runtime's arguments, attributes and exceptions."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import tarn
from tarn.onnxruntime import _exceptions, _providers
from tarn.onnxruntime._binding import IOBinding, OrtValue
from tarn.onnxruntime._options import RunOptions, SessionOptions, to_tarn

if TYPE_CHECKING:
    from tarn._core import Target


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: _providers.Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_tuning: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise TypeError(f"expected a path or bytes, not {type(path_or_bytes).__name__}")
        self._model = (
            path_or_bytes if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        )
        self._model_path = self._model if isinstance(self._model, str) else None
        self._model_bytes = self._model if isinstance(self._model, bytes) else None
        self._sess_options = sess_options or SessionOptions()
        self._providers: list[str] = []
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: _providers.Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        chosen = _providers.choose(providers, provider_options)
        if list(chosen) != self._providers:
            try:
                options = to_tarn(self._sess_options)
                self._session = tarn.InferenceSession(self._model, options, list(chosen))
            except tarn.Error as error:
                raise _exceptions.of_load(error, self._model) from None
        self._providers, self._provider_options = list(chosen), chosen

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def _overridden(self, ports: list[tarn.NodeArg]) -> list[tarn.NodeArg]:
        sizes: Mapping[Any, int] = self._sess_options._free_dimensions
        return [replace(port, shape=[sizes.get(d, d) for d in port.shape]) for port in ports]

    def get_inputs(self) -> list[tarn.NodeArg]:
        return self._overridden(self._session.get_inputs())

    def get_outputs(self) -> list[tarn.NodeArg]:
        return self._overridden(self._session.get_outputs())

    def get_overridable_initializers(self) -> list[tarn.NodeArg]:
        return self._session.get_overridable_initializers()

    def get_modelmeta(self) -> tarn.ModelMetadata:
        return self._session.get_modelmeta()

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        targets: tuple[Target, ...] | None,
        options: RunOptions | None,
    ) -> list[Any]:
        try:
            return self._session._run(names, feed, targets, options._stop if options else None)
        except tarn.Error as error:
            needed = (p.name for p in self.get_inputs() if not p.type.startswith("optional"))
            if missing := [name for name in needed if name not in feed]:
                raise ValueError(f"inputs {missing} are missing from {list(feed)}") from None
            raise _exceptions.of_run(error) from None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        return self._run(output_names, input_feed, None, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value.content for name, value in input_dict_ort_values.items()}
        return [OrtValue(result) for result in self.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(results, user_data, error)` from another thread; `error` may be ""."""

        def run_and_report(feed: Mapping[str, Any]) -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except (tarn.Error, ValueError) as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=run_and_report, args=(dict(input_feed),)).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        outputs = iobinding._outputs
        if not outputs:
            raise _exceptions.InvalidArgument("no output is bound")
        results = self._run(tuple(outputs), iobinding._inputs, iobinding._targets(), run_options)
        iobinding._results = dict(zip(outputs, map(OrtValue, results), strict=True))

    def end_profiling(self) -> str:
        """There is never a profile, since enable_profiling raises."""
        return ""

    def get_profiling_start_time_ns(self) -> int:
        return 0

    def disable_fallback(self) -> None:
        """Tarn never changes a session's providers after an error."""

    enable_fallback = disable_fallback
