"""Inputs and outputs in the memory of the shim's GPU."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_cases import Sheet, on_gpu
from modelkit import make_model, node, port, random
from networks import assert_close, written
from numpy.testing import assert_array_equal

import tarn
import tarn.onnxruntime as ort
from tarn import DeviceTensor

CUDA = ["CUDAExecutionProvider"]
X = random(2, 8)


def model(*nodes, outputs="y", inputs=(("x", np.float32),), **weights):
    ports = [port(name, None, dtype) for name, dtype in inputs]
    results = [port(name, None, 0) for name in outputs.split()]
    return make_model(nodes, ports, results, weights).SerializeToString()


SQUARES = model(node("Mul", "x x", "s"), node("Neg", "s", "y"))


class Foreign:
    """Another library's tensor, which has only DLPack's two methods."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return self.tensor.__dlpack__()

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


@pytest.mark.parametrize("providers", [CUDA, None])
def test_either_end_may_be_on_either_device(providers):
    session = tarn.InferenceSession(SQUARES, providers=providers)
    for x in [X, DeviceTensor(X), Foreign(DeviceTensor(X))] * 2:
        assert_array_equal(session.run(None, {"x": x})[0], -X * X)
        (y,) = session.run(None, {"x": x}, on_gpu=True)
        assert (y.shape, y.dtype, y.__dlpack_device__()) == (X.shape, X.dtype, (2, 0))
        assert_array_equal(y.numpy(), -X * X)
        y = DeviceTensor.zeros(X.shape)
        session.run(None, {"x": x}, into={"y": Foreign(y)})
        assert_array_equal(y.numpy(), -X * X)
    assert set(x.streams) == {1}


def test_a_replay_follows_the_callers_addresses():
    session = on_gpu(SQUARES)
    inputs = [DeviceTensor(X * k) for k in range(6)]
    outputs = [DeviceTensor.zeros(X.shape) for _ in range(2)]
    for k in (0, 0, 0, 1, 1, 0, 2, 2, 3, 3, 4, 4, 5, 5, 0, 0, 0):
        for y in outputs:
            session.run(None, {"x": inputs[k]}, into={"y": y})
            assert_array_equal(y.numpy(), -((X * k) ** 2))


def test_a_run_waits_for_the_default_stream():
    x = DeviceTensor(X)
    fill_later = ctypes.CDLL(os.environ["TARN_CUDA_MODULE"]).shim_fill_later
    assert fill_later(ctypes.c_void_p(x.data_ptr()), 0, ctypes.c_size_t(X.nbytes)) == 0
    assert not on_gpu(SQUARES).run(None, {"x": x})[0].any()


def test_an_output_may_be_its_own_input_or_pass_through():
    turn = node("Transpose", "x", "y")
    session = on_gpu(model(turn, node("Identity", "x", "same"), outputs="y same c", c=X))
    x = DeviceTensor(square := random(4, 4))
    y, same, constant = session.run(None, {"x": x}, into={"y": x}, on_gpu=True)
    assert y is x
    for tensor, expected in ((y, square.T), (same, square), (constant, X)):
        assert_array_equal(tensor.numpy(), expected)


def test_what_the_host_must_read_is_fetched():
    nodes = node("Reshape", "x sizes", "y"), node("NonZero", "y", "z"), node("Cast", "z", "t", to=8)
    inputs = ("x", np.float32), ("sizes", np.int64)
    session = tarn.InferenceSession(model(*nodes, outputs="y z t", inputs=inputs), providers=CUDA)
    feeds = {"x": DeviceTensor(X), "sizes": DeviceTensor(np.array([4, 4]))}
    y, z, text = session.run(None, feeds, on_gpu=True)
    assert_array_equal(y.numpy(), X.reshape(4, 4))
    assert_array_equal(z.numpy(), np.nonzero(X.reshape(4, 4)))
    assert text[1, 1] == "1"


def test_a_decoders_cache_stays_on_the_gpu():
    source, feeds = written("decoder", "float32", True)
    results = on_gpu(source).run(
        None, {name: DeviceTensor(x) for name, x in feeds.items()}, on_gpu=True
    )
    for got, wanted in zip(results, tarn.InferenceSession(source).run(None, feeds), strict=True):
        assert_close(got.numpy(), wanted)


def test_a_shared_cache_is_updated_in_place():
    s = Sheet(np.float32, 0)
    new, cache = [s.values(1, 1, 8) for _ in range(3)], [s.values(1, 1, 6, 8) for _ in range(2)]
    lengths = np.array([3], np.int32), np.array(4, np.int32)
    s.add(
        "GroupQueryAttention",
        *new,
        *cache,
        *lengths,
        outputs=3,
        domain="com.microsoft",
        num_heads=1,
        kv_num_heads=1,
    )
    held = {name: DeviceTensor(s.feeds[name]) for name in list(s.feeds)[3:5]}
    on_gpu(s.model()).run(
        None, s.feeds | held, into=dict(zip(s.outputs[1:], held.values(), strict=True))
    )
    for tensor, expected, row in zip(held.values(), cache, new[1:], strict=True):
        expected[0, 0, 3] = row
        assert_array_equal(tensor.numpy(), expected)


def test_transfers_larger_than_the_staging_memory():
    x = np.arange(2_500_001, dtype=np.float32)
    assert_array_equal(on_gpu(model(node("Transpose", "x", "y"))).run(None, {"x": x})[0], x)


def test_threads_share_a_session():
    session = on_gpu(SQUARES)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: session.run(None, {"x": X + k})[0], range(40))
    for k, y in enumerate(results):
        assert_array_equal(y, -((X + k) ** 2))


def test_io_binding():
    session = ort.InferenceSession(SQUARES, providers=CUDA)
    assert session.get_providers()[0] == "CUDAExecutionProvider"
    binding, x = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0)
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("y", "cuda")
    x.update_inplace(X + 1)
    session.run_with_iobinding(binding)
    (y,) = binding.get_outputs()
    assert (y.device_name(), y.shape(), y.tensor_size_in_bytes()) == ("cuda", [2, 8], 64)
    assert ort.OrtValue.from_dlpack(y).data_ptr() == y.data_ptr()
    assert_array_equal(binding.copy_outputs_to_cpu()[0], -((X + 1) ** 2))
    # Pointers into the middle of a tensor, which no packet can start at.
    room = ort.OrtValue.ortvalue_from_shape_and_type([10], np.float32, "cuda")
    binding.bind_input("x", "cuda", 0, np.float32, [8], x.data_ptr() + 4)
    binding.bind_output("y", "cuda", 0, np.float32, [8], room.data_ptr() + 4)
    session.run_with_iobinding(binding)
    assert_array_equal(room.numpy(), [0, *-((X.ravel()[1:9] + 1) ** 2), 0])


def test_mistakes_are_named():
    x, binding = DeviceTensor(X), ort.InferenceSession(SQUARES).io_binding()
    for address, count in ((X.ctypes.data, 16), (x.data_ptr(), 17)):
        with pytest.raises(tarn.Error, match="not in the first GPU's memory"):
            binding.bind_input("x", "cuda", 0, np.float32, [count], address)
    with pytest.raises(tarn.Error, match="strings cannot be on a GPU"):
        DeviceTensor(np.array(["a"]))
    with pytest.raises(tarn.Error, match=r"cannot copy float32 \[8,2\]"):
        x.copy_from(X.T)
    with pytest.raises(tarn.Error, match="the tensor given for it is float32"):
        on_gpu(SQUARES).run(None, {"x": X}, into={"y": DeviceTensor.zeros([3])})
    empty = DeviceTensor(X[:0])
    assert on_gpu(SQUARES).run(None, {"x": empty}, on_gpu=True)[0].numpy().shape == (0, 8)
