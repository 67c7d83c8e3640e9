"""What a user's program does with a session's ordinary `run`, as one call to be timed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from models.store import Array, Feeds, next_feeds

Run = Callable[[None, Feeds], Sequence[Array]]


class Script(Protocol):
    @property
    def runs(self) -> int:
        """How many times the call runs the model."""

    def start(self, run: Run) -> Callable[[], None]: ...


@dataclass(frozen=True)
class Requests:
    """These inputs, one after the other."""

    feeds: Sequence[Feeds]

    @property
    def runs(self) -> int:
        return len(self.feeds)

    def start(self, run: Run) -> Callable[[], None]:
        def call() -> None:
            for feeds in self.feeds:
                run(None, feeds)

        return call


@dataclass(frozen=True)
class Tokens:
    """Generation after a prompt, which is not timed."""

    prompt: Feeds
    runs: int = 24

    def start(self, run: Run) -> Callable[[], None]:
        first = next_feeds(self.prompt, run(None, self.prompt))

        def call() -> None:
            feeds = first
            for _ in range(self.runs):
                feeds = next_feeds(feeds, run(None, feeds))

        return call
