"""Options. Those that only tune ONNX Runtime are kept and ignored; those that would change a
result or write a file either work or raise."""

import os
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NoReturn

import tarn
from tarn.onnxruntime._exceptions import lacking


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


_seed = 0


def set_seed(seed: int) -> None:
    """For the random operators without a seed of their own, in sessions that are opened later."""
    global _seed
    _seed = seed % (2**64 - 1) + 1  # To the library, 0 means none.


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no configuration entry {key!r}")
    return entries[key]


@dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions:
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str | os.PathLike[str] = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict)
    _free_dimensions: dict[str, int] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        self._free_dimensions[name] = value

    def add_free_dimension_override_by_denotation(self, denotation: str, value: int) -> None:
        """Only a hint: Tarn plans for the sizes that it is given."""

    def has_providers(self) -> bool:
        return False

    def add_initializer(self, *_arguments: Any) -> NoReturn:
        raise lacking("replacing a model's initializers through its options")

    add_external_initializers = add_external_initializers_from_files_in_memory = add_initializer

    def register_custom_ops_library(self, _path: str) -> NoReturn:
        raise lacking("libraries of custom operators")


def to_tarn(options: SessionOptions) -> tarn.SessionOptions:
    entries = options._entries
    for asked, feature in (
        (options.enable_profiling, "enable_profiling; `tarn bench --trace` writes a trace"),
        (options.optimized_model_filepath, "optimized_model_filepath"),
        (entries.get("ep.context_enable") == "1", "ep.context_enable"),
        (entries.get("session.load_model_format") == "ORT", "the ORT format"),
    ):
        if asked:
            raise lacking(feature)
    return tarn.SessionOptions(
        intra_op_num_threads=max(options.intra_op_num_threads, 0),
        external_data_dir=entries.get("session.model_external_initializers_file_folder_path"),
        no_fallback=entries.get("session.disable_cpu_ep_fallback") == "1",
        seed=_seed,
    )


@dataclass(slots=True, kw_only=True, eq=False)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict)
    _stop: bytearray = field(default_factory=lambda: bytearray(1))

    @property
    def terminate(self) -> bool:
        """Set it from any thread to end the runs that were given these options."""
        return bool(self._stop[0])

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop[0] = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, _adapter: Any) -> NoReturn:
        raise lacking("LoRA adapters")
