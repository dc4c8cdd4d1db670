"""A recursive filter written with `scan`, and networks in half precision."""

from functools import partial

import numpy as np
import scipy.signal

import rawt

from ..harness import Race, run

B, A = scipy.signal.butter(2, 0.1)


def with_a_pair(x, b, a):
    def step(state, x):
        y = b[0] * x + state[0]
        return (b[1] * x - a[1] * y + state[1], b[2] * x - a[2] * y), y

    return rawt.scan(step, (0.0, 0.0), x)[1]


def with_a_vector(x, b, a):
    def step(state, x):
        y = b[0] * x + state[0]
        return b[1:] * x - a[1:] * y + state[1] * [1.0, 0.0], y

    return rawt.scan(step, rawt.zeros(2, like=x), x)[1]


def filters(backend, dtype):
    for name, function, shape in [
        ("a pair of floats", with_a_pair, (10**6,)),
        ("a vector", with_a_vector, (10**6,)),
        ("two channels", with_a_pair, (10**6 // 2, 2)),
    ]:
        x, b, a = (y.astype(dtype) for y in (np.random.default_rng(0).normal(size=shape), B, A))
        given = [rawt.asarray(y, backend=backend) for y in (x, b, a)]
        peer = partial(scipy.signal.lfilter, b, a, x, axis=0)
        for label, ours in (("`scan`", function), ("`jit` of `scan`", rawt.jit(function))):
            title = f"A second-order filter by {label}, with {name}, {dtype}"
            yield Race(title, "scipy.signal.lfilter", partial(ours, *given), peer)


def block_of_halves():
    import torch  # slow to import
    import torch.nn.functional as F

    shapes = (4, 256, 512), 512, 512, (1536, 512), 1536, (2048, 512), (512, 2048)
    arrays = [(torch.randn(shape) / 20).bfloat16().requires_grad_() for shape in shapes]

    def block(xp, norm, attend, x, scale, shift, inward, offsets, upward, downward):
        heads = xp.linear(norm(x, scale, shift), inward, offsets).reshape((4, 256, 3, 8, 64))
        mixed = attend(*(heads[:, :, part].swapaxes(1, 2) for part in range(3)))
        x = x + xp.linear(mixed.swapaxes(1, 2).reshape(x.shape), inward[:512], shift)
        return x + xp.linear(xp.gelu(xp.linear(norm(x, scale, shift), upward)), downward, shift)

    def norm(x, *others):
        return F.layer_norm(x, (512,), *others)

    ours = rawt.portable(partial(block, rawt, rawt.layer_norm, rawt.attention))
    theirs = partial(block, F, norm, F.scaled_dot_product_attention)
    calls = [lambda f=f: torch.autograd.grad(f(*arrays).sum(), arrays) for f in (ours, theirs)]
    # They are not compared, as PyTorch adds up the gradients of a norm's weights in bfloat16.
    return Race("A bfloat16 transformer block and its `backward()`", "torch", *calls, None, True)


def others(backend, rounds):
    races = [*filters(backend, "float32")] if backend != "dask" else []
    races += filters(backend, "float64") if backend == "numpy" else []
    for race in races + ([block_of_halves()] if backend == "torch" else []):
        yield run(race, rounds)
