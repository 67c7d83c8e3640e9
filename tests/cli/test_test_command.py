import os
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from modelkit import (
    identity,
    make_model,
    node,
    optional_port,
    passthrough,
    port,
    save_case,
    sequence_port,
)
from onnx import OptionalProto, TensorProto, helper, numpy_helper

ONE, TWO = np.float32([1]), np.float32([2])


def passing(folder):
    return save_case(folder, identity(), ([ONE], [ONE]))


def stuck(folder):
    """A case whose input is a pipe that nobody writes to."""
    path = passing(folder) / "test_data_set_0" / "input_0.pb"
    path.unlink()
    os.mkfifo(path)


def outcome(tarn, folder):
    """Why the one case in `folder` fails; "" if it passes."""
    (case,) = tarn.json("test", folder, status=None)["cases"]
    assert case["status"] == ("failed" if case["message"] else "passed")
    return case["message"]


@pytest.fixture
def suite(tmp_path):
    passing(tmp_path / "suite" / "deep" / "er" / "good")
    save_case(tmp_path / "suite" / "bad<&>", identity(), ([ONE], [ONE]), ([ONE], [TWO]))
    save_case(tmp_path / "suite" / "no_data", identity())
    (tmp_path / "suite" / "deep" / "cycle").symlink_to("..")
    return "suite"


WRONG = 'test_data_set_1: output "y": 1 of 1 elements differ; at [0], got 1, expected 2'


def test_text_report(tarn, suite):
    result = tarn("test", suite, status=1)
    assert result.stdout.splitlines() == [
        f"FAIL bad<&>: {WRONG}",
        "SKIP no_data: there is no test_data_set_* folder",
        "1 passed, 1 failed, 1 skipped",
    ]
    assert result.stderr == ""


def test_json_and_junit_reports(tarn, tmp_path, suite):
    report = tarn.json("test", suite, "--junit", "report.xml", status=1)
    assert (report["passed"], report["failed"], report["skipped"]) == (1, 1, 1)
    assert [(case["path"], case["status"]) for case in report["cases"]] == [
        ("suite/bad<&>", "failed"),
        ("suite/deep/er/good", "passed"),
        ("suite/no_data", "skipped"),
    ]
    junit = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    assert [junit.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    children = {case.get("name"): [child.tag for child in case] for case in junit}
    assert children == {"bad<&>": ["failure"], "good": [], "no_data": ["skipped"]}
    assert junit.find("testcase/failure").get("message") == WRONG


def test_filters(tarn, suite):
    assert tarn("test", suite, "--filter", "g*").stdout == "1 passed, 0 failed, 0 skipped\n"
    assert len(tarn.json("test", suite, "--filter", "g*", "--filter", "no_*")["cases"]) == 2


def test_a_case_given_directly_has_its_own_name(tarn, tmp_path):
    passing(tmp_path)
    names = [case["name"] for case in tarn.json("test", ".", f"{tmp_path}/")["cases"]]
    assert names == [tmp_path.name] * 2


def test_running_nothing_is_a_failure(tarn, tmp_path, suite):
    (tmp_path / "empty").mkdir()
    tarn.fails("test", suite, "--filter", "nothing*", saying=["--filter"])
    tarn.fails("test", suite, "empty", saying=["empty", "model.onnx"])
    tarn.fails("test", "gone", saying=["gone", "No such file"])
    tarn.fails("test", "suite/no_data/model.onnx", saying=["not a folder"])
    assert "no case has test data" in tarn("test", "suite/no_data", status=1).stderr


def test_unwritable_report_is_a_failure(tarn, tmp_path):
    result = tarn("test", passing(tmp_path / "case"), "--junit", "gone/report.xml", status=1)
    assert "gone/report.xml: cannot write" in result.stderr


def tensor(onnx_type, *values):
    return helper.make_tensor("", onnx_type, [len(values)], values)


def strings(*values):
    return np.array(values, object)


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (np.float32([1000.9, 9e-8]), np.float32([1000, 0]), ""),
        (np.float32([1001.1]), np.float32([1000]), "differ"),
        (np.float32([2e-7]), np.float32([0]), "differ"),
        (np.float32([np.nan, np.inf, -0.0]), np.float32([np.nan, np.inf, 0]), ""),
        (np.float32([np.nan]), ONE, "got nan"),
        (ONE, np.float32([np.nan]), "expected nan"),
        (np.float32([-np.inf, 3e38]), np.float32([np.inf, np.inf]), "2 of 2"),
        (np.float32([[0, 0], [5, 0]]), np.zeros((2, 2), "f4"), "at [1, 0], got 5"),
        (np.arange(3000.0), np.arange(3000.0) % 2999, "at [2999]"),
        (ONE, np.float32([[1]]), "got float32 [1], expected float32 [1, 1]"),
        (ONE, np.float64([1]), "expected float64 [1]"),
        (np.int64([2**60]), np.int64([2**60 + 1]), str(2**60 + 1)),
        (np.complex64([1000]), np.complex64([1000 + 0.5j]), ""),
        (np.complex64([1]), np.complex64([1 + 0.5j]), "1+0.5j"),
        (strings("a", ""), strings("a", ""), ""),
        (strings("a"), strings("ab"), 'expected "ab"'),
        (tensor(TensorProto.BFLOAT16, 1.5), tensor(TensorProto.BFLOAT16, 1.5), ""),
        (tensor(TensorProto.BFLOAT16, 1), tensor(TensorProto.BFLOAT16, 1 + 2**-5), "1.03125"),
        (tensor(TensorProto.INT4, -1, 2), tensor(TensorProto.INT4, -1, 3), "1 of 2"),
    ],
)
def test_comparing_tensors(tarn, tmp_path, actual, expected, words):
    model = identity(dtype=actual.dtype if isinstance(actual, np.ndarray) else actual.data_type)
    message = outcome(tarn, save_case(tmp_path / "case", model, ([actual], [expected])))
    assert words in message and bool(message) == bool(words)


def optional(item):
    return numpy_helper.from_optional(item, dtype=OptionalProto.TENSOR)


@pytest.mark.parametrize(
    ("make_port", "actual", "expected", "words"),
    [
        (sequence_port, [ONE, TWO], [ONE, TWO], ""),
        (sequence_port, [], [], ""),
        (sequence_port, [ONE, TWO], [ONE, ONE], "item 1"),
        (sequence_port, [ONE], [ONE, TWO], "expected sequence of 2 tensors"),
        (optional_port, optional(ONE), optional(ONE), ""),
        (optional_port, optional(None), optional(None), ""),
        (optional_port, optional(ONE), optional(TWO), "expected 2"),
        (optional_port, optional(None), optional(ONE), "got empty optional"),
    ],
)
def test_comparing_containers(tarn, tmp_path, make_port, actual, expected, words):
    case = save_case(tmp_path / "case", passthrough(make_port), ([actual], [expected]))
    message = outcome(tarn, case)
    assert words in message and bool(message) == bool(words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"rtol": 0.5}', ""),
        ('{"atol": 1}', ""),
        ('{"rtol": 0.4}', "differ"),
        ('{"rtol": "big"}', "data.json: rtol"),
        ("{", "data.json: line 1"),
    ],
)
def test_tolerance_from_data_json(tarn, tmp_path, text, words):
    case = save_case(tmp_path / "case", identity(), ([ONE], [TWO]))
    (case / "data.json").write_text(text)
    message = outcome(tarn, case)
    assert words in message and bool(message) == bool(words)


@pytest.mark.parametrize(
    ("inputs", "outputs", "words"),
    [([ONE], [], "0 output files"), ([ONE, ONE], [ONE], "2 input files"), ([], [ONE], '"x"')],
)
def test_wrong_number_of_files(tarn, tmp_path, inputs, outputs, words):
    assert words in outcome(tarn, save_case(tmp_path / "case", identity(), (inputs, outputs)))


def test_unsupported_counts_as_failed(tarn, tmp_path):
    model = make_model([node("Novel", "x", "y")], [port("x")], [port("y")])
    message = outcome(tarn, save_case(tmp_path / "case", model, ([ONE], [ONE])))
    assert message.startswith("model.onnx: ") and "Novel" in message


def test_a_hang_does_not_stop_the_rest(tarn, tmp_path):
    stuck(tmp_path / "a")
    passing(tmp_path / "b")
    text = tarn("test", ".", "--timeout", "2", status=1).stdout
    assert text == "FAIL a: timed out after 2 s\n1 passed, 1 failed, 0 skipped\n"


def child_of(pid):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        if children := Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            return int(children[0])
        time.sleep(0.01)
    raise TimeoutError("no child process appeared")


def test_a_crash_does_not_stop_the_rest(tarn, tmp_path):
    stuck(tmp_path / "a")
    passing(tmp_path / "b")
    with subprocess.Popen(tarn.command("test", tmp_path), stdout=subprocess.PIPE) as process:
        os.kill(child_of(process.pid), signal.SIGKILL)
        text = process.stdout.read()
    assert text == b"FAIL a: crashed: Killed\n1 passed, 1 failed, 0 skipped\n"
    assert process.returncode == 1
