"""The layers of networks.py in eager PyTorch, with its own fused attention and norms."""

import torch
from networks import NETWORKS, Weights, assert_close
from torch.nn import functional


class Eager(Weights):
    """The first pass through a network draws the weights, and later ones find them in order."""

    def __init__(self, dtype, feeds, device):
        super().__init__(dtype)
        self.device, self.held, self.used = device, [], 0
        self.feeds = {name: torch.from_numpy(x).to(device) for name, x in feeds.items()}

    def weight(self, *shape, fan_in=1, turned=False):
        if self.used == len(self.held):
            w = torch.from_numpy(self.draw(*shape, fan_in=fan_in)).to(self.device)
            self.held.append(w.T.contiguous() if turned else w)
        self.used += 1
        return self.held[self.used - 1]

    def input(self, name, *_shape, below=None):
        return self.feeds[name]

    add, relu, gelu = map(staticmethod, (torch.add, functional.relu, functional.gelu))

    def conv(self, x, depth, filters, side, stride, pad=None):
        w, b = (
            self.weight(filters, depth, side, side, fan_in=depth * side**2),
            self.weight(filters, fan_in=9),
        )
        return functional.conv2d(x, w, b, stride, side // 2 if pad is None else pad)

    def max_pool(self, x):
        return functional.max_pool2d(x, 3, 2, 1)

    def mean_of_pixels(self, x):
        return x.mean((2, 3))

    def linear(self, x, width, columns, bias=True):
        w = self.weight(width, columns, fan_in=width, turned=True)
        return functional.linear(x, w, self.weight(columns, fan_in=9) if bias else None)

    def embed(self, tokens, words, width):
        return functional.embedding(tokens, self.weight(words, width))

    def rms_norm(self, x, width):
        return functional.rms_norm(x, [width], self.weight(width), 1e-4)

    def layer_norm(self, x, width):
        return functional.layer_norm(x, [width], self.weight(width), self.weight(width), 1e-4)

    def gate(self, x, y):
        return functional.silu(x) * y

    def split_heads(self, x, heads):
        return x.unflatten(2, (heads, -1)).transpose(1, 2)

    def join_heads(self, x):
        return x.transpose(1, 2).flatten(2)

    def repeat_heads(self, x, shared, heads):
        return x

    def padding_mask(self, flags):
        return flags[:, None, None].bool()

    def last_position(self, flags):
        return flags.cumsum(1)[:, -1:] - 1

    def attention(self, q, k, v, mask, size):
        return functional.scaled_dot_product_attention(
            q, k, v, mask, enable_gqa=q.shape[1] != k.shape[1]
        )

    def rotate(self, x, cosines, sines, size):
        low, high = x.chunk(2, 3)
        return x * cosines[:, None] + torch.cat((-high, low), 3) * sines[:, None]

    def extend(self, past, new):
        return torch.cat((past, new), 2)

    def with_class_token(self, x, width):
        return torch.cat((self.weight(width).expand(len(x), 1, -1), x.flatten(2).mT), 1)

    def first_token(self, x):
        return x[:, 0]


def eager(name, dtype, small, feeds, tarns_result, device):
    """A call that runs the network, once it has been seen to agree with Tarn. As in Tarn, float32
    is not rounded to TF32."""
    torch.backends.cudnn.allow_tf32 = False
    n = Eager(dtype, feeds, device)

    @torch.inference_mode()
    def run():
        n.used = 0
        return NETWORKS[name](n, small)

    assert_close(tarns_result, run()[0].cpu().numpy())
    return run
