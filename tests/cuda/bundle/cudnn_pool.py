"""cuDNN's own pooling, on PyTorch's tensors and the default stream."""

from ctypes import CDLL, byref, c_float, c_int, c_void_p
from functools import cache, partial

MAX, AVERAGE_WITH_PADS, AVERAGE = range(3)
PROPAGATE_NAN, FLOAT = 1, 0


@cache
def library():
    return CDLL("libcudnn.so.9")


def call(name, *arguments):
    if status := getattr(library(), name)(*arguments):
        raise RuntimeError(f"{name} returned {status}")


def create(name):
    handle = c_void_p()
    call(name, byref(handle))
    return handle


def ints(values):
    return (c_int * len(values))(*values)


def describe_tensor(t):
    """cuDNN pools two or three axes, so a single one gains another before it."""
    t = t.unsqueeze(2) if t.dim() == 3 else t
    dims, strides = t.shape, t.stride()
    tensor = create("cudnnCreateTensorDescriptor")
    call("cudnnSetTensorNdDescriptor", tensor, FLOAT, len(dims), ints(dims), ints(strides))
    return tensor


def describe_pool(pool, axes):
    def each(name, added):
        value = pool[name]
        return ints([added] * (2 - axes) + ([value] * axes if isinstance(value, int) else value))

    mode = (
        MAX if pool["operator"] == "Max" else AVERAGE_WITH_PADS if pool["count_pads"] else AVERAGE
    )
    window = each("kernel", 1), each("pad", 0), each("stride", 1)
    descriptor = create("cudnnCreatePoolingDescriptor")
    call("cudnnSetPoolingNdDescriptor", descriptor, mode, PROPAGATE_NAN, max(axes, 2), *window)
    return descriptor


def cudnn_pool(pool, x, y):
    """A function that pools x into y; None where cuDNN has no such pool, or x is not on a GPU."""
    plain = pool["dtype"] == "float32" and pool["dilation"] == 1 and not pool["indices"]
    if not x.is_cuda or not plain or x.dim() > 5:
        return None
    source = byref(c_float(1)), describe_tensor(x), c_void_p(x.data_ptr())
    target = byref(c_float(0)), describe_tensor(y), c_void_p(y.data_ptr())
    handles = create("cudnnCreate"), describe_pool(pool, x.dim() - 2)
    return partial(call, "cudnnPoolingForward", *handles, *source, *target)
