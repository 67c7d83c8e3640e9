import pytest
from servekit import Server, adder, publish


@pytest.fixture
def models(tmp_path):
    publish(tmp_path / "models", "add", 1, adder(1))
    return tmp_path / "models"


@pytest.fixture
def serve(models, tmp_path):
    def start(*arguments, **options):
        flags = ("--threads", 1, "--workers", 1, *arguments)
        return Server(models, *flags, log=tmp_path / "log", **options)

    return start
