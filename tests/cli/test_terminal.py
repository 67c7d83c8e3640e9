"""What reaches the terminal: no control characters from names, and a progress bar."""

import contextlib
import json
import os
import pty
import subprocess
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from modelkit import identity, make_model, node, port, save, save_case, to_proto

# The question marks become bytes that are not UTF-8.
NAME = 'é\x1b[31m\r\n\x7f\x9b\u202e\uffff<"&????'
INVALID = {b"????": b"\xff\xed\xa0\x80"}
IN_JSON = NAME.replace("????", "\\xff\\xed\\xa0\\x80")
ONE = np.float32([1])


def assert_harmless(text):
    assert "[31m" in text
    assert text.replace("\n", "").isprintable()


@pytest.fixture
def hostile(tmp_path):
    """A test folder, with a wrong expected output, in which every name is NAME."""
    inputs, outputs = [port(NAME + "in", [NAME])], [port(NAME + "out")]
    model = make_model([node("Relu", [NAME + "in"], [NAME + "out"], NAME)], inputs, outputs)
    model.producer_name = NAME
    folder = save_case(tmp_path / os.fsdecode(b"case\x1b[31m\xff"), model, ([ONE], [-ONE]))
    save(model, folder / "model.onnx", INVALID)
    save(to_proto(ONE), tmp_path / "x.pb")
    save(to_proto(ONE * np.nan), tmp_path / "nan.pb")
    np.save(tmp_path / "nan.npy", ONE * np.nan)
    return folder


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("run --input x.pb --output-dir out", 0),
        ("run", 1),
        ("run --tensor near", 1),
        ("run --input nan.pb --check-finite", 1),
        ("compare --against nan.npy", 1),
        ("compare --json", 0),
        ("inspect --plan", 0),
        ("inspect --plan --json", 0),
        ("bench --runs 1 --profile", 0),
        ("bench --runs 1 --profile --json", 0),
    ],
)
def test_names_cannot_steer_the_terminal(tarn, hostile, line, status):
    result = tarn(*line.split(), hostile / "model.onnx", status=status)
    assert_harmless(result.stdout + result.stderr)


def test_names_stay_text_in_json_and_traces(tarn, tmp_path, hostile):
    report = tarn.json("inspect", hostile / "model.onnx")
    assert (report["inputs"][0]["name"], report["inputs"][0]["shape"]) == (
        IN_JSON + "in",
        [IN_JSON],
    )
    tarn("bench", hostile / "model.onnx", "--runs", 1, "--trace", "t.json")
    (event,) = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert event["name"].startswith("é") and "[31m" in event["name"]


def test_names_stay_text_in_test_reports(tarn, tmp_path, hostile):
    assert_harmless(tarn("test", ".", "--junit", "r.xml", status=1).stdout)
    case = ElementTree.parse(tmp_path / "r.xml").find("testsuite/testcase")
    assert case.get("name") == "case\\x1b[31m\\xff"
    assert '<"&\\xff' in case.find("failure").get("message")
    assert IN_JSON in tarn.json("test", ".", status=1)["cases"][0]["message"]


def slow_test_run(tarn, stderr):
    """Runs a case whose input comes late, through a pipe. Returns stdout and any piped stderr."""
    case = save_case(tarn.folder / "case", identity(), ([ONE], [ONE]))
    pipe = case / "test_data_set_0" / "input_0.pb"
    pipe.unlink()
    os.mkfifo(pipe)
    options = {"stdout": subprocess.PIPE, "stderr": stderr, "env": {**os.environ, "TERM": "xterm"}}
    with subprocess.Popen(tarn.command("test", case), **options) as process:
        with pipe.open("wb") as stream:
            time.sleep(0.5)
            stream.write(to_proto(ONE).SerializeToString())
        return process.communicate(timeout=60)


def test_progress_is_drawn_and_erased_on_a_terminal(tarn):
    screen, terminal = pty.openpty()
    stdout, _ = slow_test_run(tarn, terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal's output ends
        while piece := os.read(screen, 4096):
            shown += piece
    os.close(screen)
    assert b"#] 1/1 cases" in shown and shown.endswith(b"\r\x1b[K")
    assert stdout == b"1 passed, 0 failed, 0 skipped\n"


def test_no_progress_elsewhere(tarn):
    assert slow_test_run(tarn, subprocess.PIPE) == (b"1 passed, 0 failed, 0 skipped\n", b"")
