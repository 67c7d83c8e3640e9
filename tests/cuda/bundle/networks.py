"""ResNet-18, MiniLM, ViT-B and a decoding step of SmolLM2, with seeded weights.

Each is written once, in layers. `Spelling` makes ONNX of those as PyTorch's exporter spells them,
and eager.py runs them in PyTorch.
"""

from functools import lru_cache

import numpy as np
from cuda_cases import on_gpu
from modelkit import make_model, node, port

import tarn


def resnet18(n, small):
    width, side = (8, 32) if small else (64, 224)
    x = n.max_pool(n.relu(n.conv(n.input("image", 3, side, side), 3, width, 7, 2)))
    for stage in range(4):
        for stride in (2 if stage else 1, 1):
            y = n.relu(n.conv(x, width, width * stride, 3, stride))
            y = n.conv(y, width * stride, width * stride, 3, 1)
            x = n.relu(n.add(y, n.conv(x, width, width * 2, 1, 2) if stride == 2 else x))
            width *= stride
    return [n.linear(n.mean_of_pixels(x), width, 1000)]


def attend(n, x, width, heads, mask=None):
    q, k, v = (n.split_heads(n.linear(x, width, width), heads) for _ in range(3))
    return n.linear(n.join_heads(n.attention(q, k, v, mask, width // heads)), width, width)


def feed_forward(n, x, width):
    return n.linear(n.gelu(n.linear(x, width, 4 * width)), 4 * width, width)


def minilm(n, small):
    width, heads, layers, words, length = (16, 2, 2, 50, 12) if small else (384, 12, 6, 30522, 128)
    x = n.embed(n.input("tokens", length, below=words), words, width)
    x = n.layer_norm(n.add(x, n.weight(length, width)), width)
    mask = n.padding_mask(n.input("mask", length, below=2))
    for _ in range(layers):
        x = n.layer_norm(n.add(x, attend(n, x, width, heads, mask)), width)
        x = n.layer_norm(n.add(x, feed_forward(n, x, width)), width)
    return [x]


def vit(n, small):
    width, heads, layers, patch, across = (16, 2, 2, 4, 3) if small else (768, 12, 12, 16, 14)
    image = n.input("image", 3, patch * across, patch * across)
    x = n.with_class_token(n.conv(image, 3, width, patch, patch, pad=0), width)
    x = n.add(x, n.weight(across**2 + 1, width))
    for _ in range(layers):
        x = n.add(x, attend(n, n.layer_norm(x, width), width, heads))
        x = n.add(x, feed_forward(n, n.layer_norm(x, width), width))
    return [n.linear(n.first_token(n.layer_norm(x, width)), width, 1000)]


def decoder(n, small):
    size, heads, shared, inner, layers, words, past = (
        (8, 4, 2, 40, 2, 50, 5) if small else (64, 9, 3, 1536, 30, 49152, 255)
    )
    width, presents = size * heads, []
    x = n.embed(n.input("token", 1, below=words), words, width)
    position = n.last_position(flags := n.input("mask", past + 1, below=2))
    mask, angles = n.padding_mask(flags), [n.embed(position, past + 1, size) for _ in range(2)]
    for layer in range(layers):
        y = n.rms_norm(x, width)
        q, k, v = (
            n.split_heads(n.linear(y, width, size * h, bias=False), h)
            for h in (heads, shared, shared)
        )
        k = n.extend(n.input(f"keys{layer}", shared, past, size), n.rotate(k, *angles, size))
        v = n.extend(n.input(f"values{layer}", shared, past, size), v)
        presents += [k, v]
        k, v = (n.repeat_heads(part, shared, heads) for part in (k, v))
        y = n.join_heads(n.attention(n.rotate(q, *angles, size), k, v, mask, size))
        x = n.add(x, n.linear(y, width, width, bias=False))
        y = n.rms_norm(x, width)
        y = n.gate(*(n.linear(y, width, inner, bias=False) for _ in range(2)))
        x = n.add(x, n.linear(y, inner, width, bias=False))
    return [n.linear(n.rms_norm(x, width), width, words, bias=False), *presents]


NETWORKS = {network.__name__: network for network in (resnet18, minilm, vit, decoder)}


class Weights:
    """The same arrays, in the same order, for both ways of running a network."""

    def __init__(self, dtype):
        self.dtype, self.rng = np.dtype(dtype), np.random.default_rng(0)

    def draw(self, *shape, fan_in=1):
        spread = (3 / fan_in) ** 0.5
        return (self.rng.random(shape, np.float32) * 2 * spread - spread).astype(self.dtype)


class Spelling(Weights):
    def __init__(self, dtype):
        super().__init__(dtype)
        self.nodes, self.weights, self.inputs = [], {}, {}

    def op(self, operator, *inputs, **attributes):
        names = []
        for x in inputs:
            names.append(x if isinstance(x, str) else f"w{len(self.weights)}")
            if not isinstance(x, str):
                self.weights[names[-1]] = np.asarray(
                    x, self.dtype if isinstance(x, float) else None
                )
        self.nodes.append(node(operator, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def input(self, name, *shape, below=None):
        self.inputs[name] = shape, below
        return name

    def weight(self, *shape):
        return self.draw(*shape)

    def add(self, a, b):
        return self.op("Add", a, b)

    def relu(self, x):
        return self.op("Relu", x)

    def conv(self, x, depth, filters, side, stride, pad=None):
        w, b = (
            self.draw(filters, depth, side, side, fan_in=depth * side**2),
            self.draw(filters, fan_in=9),
        )
        return self.op(
            "Conv", x, w, b, strides=[stride] * 2, pads=[side // 2 if pad is None else pad] * 4
        )

    def max_pool(self, x):
        return self.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def mean_of_pixels(self, x):
        return self.op("Flatten", self.op("GlobalAveragePool", x))

    def linear(self, x, width, columns, bias=True):
        y = self.op("MatMul", x, self.draw(width, columns, fan_in=width))
        return self.add(y, self.draw(columns, fan_in=9)) if bias else y

    def embed(self, tokens, words, width):
        return self.op("Gather", self.draw(words, width), tokens)

    def rms_norm(self, x, width):
        variance = self.op("ReduceMean", self.op("Pow", x, 2.0), [-1])
        return self.op(
            "Mul", self.op("Div", x, self.op("Sqrt", self.add(variance, 1e-4))), self.draw(width)
        )

    def layer_norm(self, x, width):
        return self.add(
            self.rms_norm(self.op("Sub", x, self.op("ReduceMean", x, [-1])), width),
            self.draw(width),
        )

    def gelu(self, x):
        gate = self.add(self.op("Erf", self.op("Div", x, 2**0.5)), 1.0)
        return self.op("Mul", self.op("Mul", x, gate), 0.5)

    def gate(self, x, y):
        return self.op("Mul", self.op("Mul", x, self.op("Sigmoid", x)), y)

    def split_heads(self, x, heads):
        return self.op("Transpose", self.op("Reshape", x, [0, 0, heads, -1]), perm=[0, 2, 1, 3])

    def join_heads(self, x):
        return self.op("Reshape", self.op("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, -1])

    def repeat_heads(self, x, shared, heads):
        x = self.op("Expand", self.op("Unsqueeze", x, [2]), [1, shared, heads // shared, 1, 1])
        sizes = self.op("Concat", [0, heads], self.op("Shape", x, start=3), axis=0)
        return self.op("Reshape", x, sizes)

    def padding_mask(self, flags):
        hidden = self.op("Unsqueeze", self.op("Equal", flags, 0), [1, 2])
        return self.op("Where", hidden, -1e4, 0.0)

    def last_position(self, flags):
        return self.op("Sub", self.op("Slice", self.op("CumSum", flags, 1), [-1], [2**62], [1]), 1)

    def attention(self, q, k, v, mask, size):
        scores = self.op("MatMul", q, self.op("Transpose", k, perm=[0, 1, 3, 2]))
        scores = self.op("Div", scores, size**0.5)
        return self.op("MatMul", self.op("Softmax", self.add(scores, mask) if mask else scores), v)

    def rotate(self, x, cosines, sines, size):
        low, high = (self.op("Slice", x, [at], [at + size // 2], [3]) for at in (0, size // 2))
        crossed = self.op("Concat", self.op("Neg", high), low, axis=3)
        cosines, sines = (self.op("Unsqueeze", angles, [1]) for angles in (cosines, sines))
        return self.add(self.op("Mul", x, cosines), self.op("Mul", crossed, sines))

    def extend(self, past, new):
        return self.op("Concat", past, new, axis=2)

    def with_class_token(self, x, width):
        x = self.op("Transpose", self.op("Reshape", x, [0, 0, -1]), perm=[0, 2, 1])
        sizes = self.op("Concat", self.op("Shape", x, end=1), [1, width], axis=0)
        return self.op("Concat", self.op("Expand", self.draw(width), sizes), x, axis=1)

    def first_token(self, x):
        return self.op("Gather", x, 0, axis=1)


@lru_cache(1)
def _spelt(name, dtype, small):
    n = Spelling(dtype)
    outputs = [port(y, None, 0) for y in NETWORKS[name](n, small)]
    inputs = [
        port(x, ["batch", *shape], np.int64 if below else dtype)
        for x, (shape, below) in n.inputs.items()
    ]
    return make_model(n.nodes, inputs, outputs, n.weights).SerializeToString(), n.inputs


def written(name, dtype, small, batch=1, seed=0):
    """The model's bytes, and inputs for it. A mask's last flag is set."""
    (model, inputs), rng, feeds = _spelt(name, dtype, small), np.random.default_rng(seed), {}
    for x, (shape, below) in inputs.items():
        if below:
            feeds[x] = rng.integers(0, below, (batch, *shape))
            feeds[x][:, -1] |= below == 2
        else:
            feeds[x] = rng.standard_normal((batch, *shape), np.float32).astype(dtype)
    return model, feeds


def assert_close(got, wanted):
    """Over a whole network, float16 is rounded hundreds of times."""
    share = 2e-2 if wanted.dtype == np.float16 else 1e-4
    assert np.isfinite(wanted).all()
    np.testing.assert_allclose(got, wanted, 0, share * np.abs(wanted).max(), strict=True)


@lru_cache(1)
def check_network(name, dtype, small):
    """Against the CPU, often enough for the plan to be replayed. Gives the session and inputs."""
    model, _ = written(name, dtype, small)
    cpu, gpu = tarn.InferenceSession(model), on_gpu(model)
    for seed in range(3):
        _, feeds = written(name, dtype, small, seed=seed)
        for pair in zip(gpu.run(None, feeds), cpu.run(None, feeds), strict=True):
            assert_close(*pair)
    return gpu, feeds
