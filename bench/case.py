"""A model file with its inputs: what a runtime is given."""

from dataclasses import dataclass, field
from pathlib import Path

from bench.pool import Pool
from models.store import Feeds


@dataclass(frozen=True)
class Case:
    path: Path
    feeds: Feeds
    free_dims: dict[str, int] = field(default_factory=dict)
    """The sizes that the feeds give to the model's named dimensions."""
    pool: Pool | None = None
    """For runtimes that read no ONNX: the model's only node."""
    through_run: bool = False
    """Time the Python session's `run`, which makes lists of maps, in place of the cheapest call."""

    def require_pool(self) -> Pool:
        if self.pool is None:
            raise NotImplementedError("runs only a single pool")
        return self.pool
