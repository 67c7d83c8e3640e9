"""A model file with its inputs: what a runtime is given."""

from dataclasses import dataclass, field
from pathlib import Path

from bench.pool import Pool
from bench.scripts import Script
from models.store import Feeds


@dataclass(frozen=True)
class Case:
    path: Path
    feeds: Feeds
    free_dims: dict[str, int] = field(default_factory=dict)
    """The sizes that the feeds give to the model's named dimensions."""
    pool: Pool | None = None
    """For runtimes that read no ONNX: the model's only node."""
    script: Script | None = None
    """What to time in place of the cheapest call."""
    first_checked: int = 0
    """With a script, the outputs before this one are not compared."""

    def require_pool(self) -> Pool:
        if self.pool is None:
            raise NotImplementedError("runs only a single pool")
        return self.pool
