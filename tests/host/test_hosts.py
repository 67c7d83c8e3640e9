"""Tarn gives the right answers in a process that it does not control. Each test starts one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hostkit import LAYERS, nested, save_text_casts, save_with_answers
from modelkit import ROOT, Tarn, save

# In the order of tarn_kernels.
FAMILIES = ["auto", "onednn", "native", "reference"]
PROGRAM = Tarn.binary.parent / "tests" / "host" / "host"

# From the inside out. 32 subgraphs fill the 100 protobuf messages, and all levels may number 48.
NESTINGS = {
    "calls": ["call"] * 48,
    "branches_in_calls": ["If"] * 32 + ["call"] * 16,
    "branches": ["If"] * 32 + ["call"] + ["If"] * 15,
    "loops": ["Loop"] * 31 + ["call"] + ["Loop"] * 16,
}

every_family = pytest.mark.parametrize("kernels", FAMILIES)


def unless_sanitized(reason):
    return pytest.mark.skipif(Tarn.is_sanitized(), reason=reason)


true_frames = unless_sanitized("a sanitizer makes stack frames several times larger")


def start(command, status=0, **variables):
    clean = {k: v for k, v in os.environ.items() if "OMP_" not in k or k == "OMP_WAIT_POLICY"}
    result = subprocess.run(
        list(map(str, command)), env=clean | variables, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == status, result.stderr
    return result


def host(habit, kernels, folders, amount=0, threads=2, **options):
    return start([PROGRAM, habit, amount, FAMILIES.index(kernels), threads, *folders], **options)


def numbers(result):
    return [int(word) for word in result.stdout.split()]


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    root = tmp_path_factory.mktemp("layers")
    return [save_with_answers(root / name, *layer) for name, layer in LAYERS.items()]


@pytest.fixture(scope="module")
def deepest(tmp_path_factory):
    """Each of NESTINGS, round an LSTM."""
    root = tmp_path_factory.mktemp("deepest")
    return [
        save_with_answers(root / name, *nested("lstm", levels)) for name, levels in NESTINGS.items()
    ]


@every_family
@pytest.mark.parametrize(
    ("variable", "value", "threads"),
    [
        ("OMP_THREAD_LIMIT", "1", 1),
        ("OMP_DYNAMIC", "true", 2),
        ("OMP_MAX_ACTIVE_LEVELS", "0", 2),
        ("OMP_NUM_THREADS", "1", 2),
        ("OMP_STACKSIZE", "32K", 1),
        pytest.param("OMP_STACKSIZE", "128K", 2, marks=true_frames),
    ],
)
def test_openmp_variables(layers, kernels, variable, value, threads):
    assert numbers(host("plain", kernels, layers, **{variable: value})) == [threads, threads]


@every_family
@pytest.mark.parametrize("active_levels", [1, 2])
def test_calls_from_a_parallel_region(layers, kernels, active_levels):
    host("parallel_region", kernels, layers, active_levels)


@every_family
def test_settings_may_change_and_are_left_alone(layers, kernels):
    host("changing_settings", kernels, layers)


@every_family
def test_fork_after_a_run(layers, kernels):
    host("fork_after_run", kernels, layers)


@every_family
@unless_sanitized("a sanitizer's allocator may be locked when another thread forks")
def test_fork_while_another_thread_runs_and_plans(layers, kernels):
    host("fork_while_busy", kernels, layers, 4 if kernels == "reference" else 16)


@every_family
@unless_sanitized("Python is not built with the sanitizer")
def test_multiprocessing(layers, kernels):
    script = Path(__file__).with_name("forking_host.py")
    library = str(Tarn.binary.with_name("libtarn.so"))
    command = [sys.executable, script, kernels, *layers]
    start(command, PYTHONPATH=str(ROOT / "python"), TARN_LIBRARY=library)


@every_family
@pytest.mark.parametrize(("mebibytes", "threads"), [(900, 1), (5000, 3)])
@unless_sanitized("a sanitizer needs terabytes of address space")
def test_threads_that_cannot_start_are_done_without(layers, kernels, mebibytes, threads):
    result = host("little_memory", kernels, layers, mebibytes, threads=16, OMP_STACKSIZE="1G")
    assert numbers(result) == [threads, threads]


@every_family
@true_frames
@pytest.mark.parametrize("habit", ["small_stack", "small_stack_to_run"])
def test_a_stack_of_128_kib(layers, deepest, kernels, habit):
    (used,) = numbers(host(habit, kernels, layers + deepest, 128))
    assert used < 120


@pytest.mark.parametrize("levels", [[*NESTINGS["branches"], "call"], ["If"] * 33])
def test_no_deeper_nesting_is_allowed(tarn, levels):
    model = save(nested("lstm", levels)[0], tarn.folder / "deeper.onnx")
    tarn.fails("inspect", model, "--plan", saying=["limit of"])


@true_frames
@pytest.mark.skipif(os.sysconf("SC_THREAD_STACK_MIN") > 24 << 10, reason="no stack is so small")
@pytest.mark.parametrize("habit", ["small_stack", "small_stack_to_run"])
@pytest.mark.parametrize("kibibytes", [24, 40, 48])
def test_too_small_a_stack_is_refused(deepest, habit, kibibytes):
    result = host(habit, "auto", deepest, kibibytes, status=1)
    assert "KiB of stack left; call Tarn with 128 KiB" in result.stderr


def test_casts_of_text_ignore_the_locale(tmp_path):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("the system cannot make a German locale")
    case = save_text_casts(tmp_path / "casts")
    host("decimal_comma", "auto", [case], LOCPATH=str(tmp_path), LC_ALL="comma")


def test_casts_of_text_ignore_the_rounding_mode(tmp_path):
    host("directed_rounding", "auto", [save_text_casts(tmp_path)])
