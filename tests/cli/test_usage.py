import re

import pytest
from modelkit import ROOT

COMMANDS = ["run", "test", "bench", "inspect", "compare", "serve"]


def test_help_lists_the_commands(tarn):
    text = tarn("--help").stdout
    assert re.findall(r"^  (\w+) [A-Z]", text, re.MULTILINE) == [*COMMANDS, "completion"]
    assert "\n  man  " in text


def test_version(tarn):
    assert re.match(r"tarn \d+\.\d+\.\d+\n.+\n", tarn("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_command_help_agrees_with_the_manual(tarn, command):
    result = tarn(command, "--help")
    flags = set(re.findall(r"^  (--[\w-]+)", result.stdout, re.MULTILINE))
    assert result.stdout.startswith(f"Usage: tarn {command} ") and result.stderr == ""
    assert flags >= {"--device", "--threads", "--kernels", "--no-fallback"}
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("cli.md", "server.md"))
    assert flags <= set(re.findall(r"--[\w-]+", manual))
    assert tarn(command, "-h").stdout == result.stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "command"),
        ("walk m", '"walk"'),
        ("run", "MODEL"),
        ("test", "PATH"),
        ("run m n", '"n" is extra'),
        ("run m --bogus", "--bogus"),
        ("run m -z", "-z"),
        ("run m --junit x", "--junit"),
        ("run m --input", "--input needs a value"),
        ("run m --output-dir=", "--output-dir needs a value"),
        ("run m --no-fallback=1", "takes no value"),
        ("run m --top 0", "--top 0"),
        ("run m --threads -1", "--threads -1"),
        ("run m --threads 2x", "--threads 2x"),
        ("run m --threads 99999999999999999999", "whole number"),
        ("run m --device gpu", "cpu|cuda|auto"),
        ("run m --kernels ref", "reference"),
        ("run m --mean 1,2", "--mean"),
        ("run m --mean 1,2,3,4", "--mean"),
        ("run m --mean nan", "--mean"),
        ("run m --std 1,0,1", "zero"),
        ("run m --size 0x4", "--size"),
        ("run m --size 1x2x3", "--size"),
        ("bench m --shape x=1xx3", "--shape"),
        ("bench m --shape x=1x", "--shape"),
        ("bench m --shape x=-1", "--shape"),
        ("bench m --shape x=99999999999999999999", "--shape"),
        ("bench m --shape " + "1x" * 64 + "1", "--shape"),
        ("bench m --runs 0", "--runs"),
        ("bench m --streams 0", "--streams"),
        ("bench m --dim batch", "batch=8"),
        ("bench m --dim =3", "--dim"),
        ("bench m --dim n=-1", "--dim"),
        ("bench m --dim n=2x3", "--dim"),
        ("run m --fit fill", "letterbox"),
        ("compare m --rtol -1", "--rtol"),
        ("compare m --atol nan", "--atol"),
        ("completion", "SHELL"),
        ("man run", '"run" is extra'),
    ],
)
def test_wrong_usage(tarn, line, words):
    tarn.fails(*line.split(), status=2, saying=[words, "--help"])


def test_failing_to_print_is_an_error(tarn):
    with open("/dev/full", "w") as full:
        tarn.fails("--help", stdout=full, saying=["standard output", "No space"])
