"""The shells' scripts and the manual page, each read by the program that it is for."""

import re
import subprocess

import pytest

COMMANDS = ["run", "test", "bench", "inspect", "compare", "serve"]
BASH = """source script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
    $(complete -p tarn | sed 's/.*-F \\([^ ]*\\).*/\\1/'); printf '%s\\n' "${COMPREPLY[@]}" """
ZSH = """source script; words=("$@"); CURRENT=$#; typeset -A compstate; compset() { :; }
    compadd() { print -l -- "${matches[@]}"; }; eval "$_comps[tarn]" """
FISH = 'source script; complete -C "$argv" | cut -f1'


def offers(tarn, shell, line):
    (tarn.folder / "script").write_text(tarn("completion", shell).stdout)
    start = {"bash": [BASH, "bash"], "zsh": [ZSH, "zsh"], "fish": [FISH, "--"]}[shell]
    result = subprocess.run(
        [
            shell,
            "-c",
            start[0].replace("source script", "source ./script"),
            start[1],
            *line.split(" "),
        ],
        cwd=tarn.folder,
        env={"PATH": f"{tarn.binary.parent}:/usr/bin:/bin", "HOME": tarn.folder},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.stderr == ""
    # zsh itself leaves out those that start otherwise.
    return {w for w in result.stdout.split() if shell != "zsh" or w.startswith(line.split(" ")[-1])}


def flags(tarn, command):
    return set(re.findall(r"^  (--[\w-]+)", tarn(command, "--help").stdout, re.MULTILINE))


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion(tarn, shell):
    assert offers(tarn, shell, "tarn co") == {"compare", "completion"}
    assert offers(tarn, shell, "tarn run m.onnx --fit ") == {"stretch", "crop", "letterbox"}
    for command in COMMANDS:
        assert offers(tarn, shell, f"tarn {command} --") == flags(tarn, command)


def test_an_unknown_shell(tarn):
    tarn.fails("completion", "csh", saying=['"csh"', "bash|zsh|fish"])


def test_the_manual_page_has_every_flag(tarn):
    groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou"]
    page = subprocess.run(groff, input=tarn("man").stdout, capture_output=True, text=True)
    assert (page.returncode, page.stderr) == (0, "")
    parts = re.split(r"^   tarn (\w+)", page.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    for command in COMMANDS:
        assert set(re.findall(r"^ {7}(--[\w-]+)", sections[command], re.MULTILINE)) == flags(
            tarn, command
        )
