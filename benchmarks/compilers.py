"""Portable code under a compiler, against the library's own code under the same one."""

from functools import partial

import torch
import torch.nn.functional as F

import rawt

from .harness import Race, random, run


def chain(a, b):
    return ((a * b + 1).tanh() - (a / 3).exp()).relu().sqrt() * 2


def guarded_chain(a, b):
    return rawt.where(a > b, (a - b).clip(0.1, 0.8) ** 2, a.log().maximum(b.sigmoid())).sum(axis=1)


def plain_guarded_chain(a, b):
    return torch.where(a > b, (a - b).clip(0.1, 0.8) ** 2, a.log().maximum(b.sigmoid())).sum(1)


def normalised(x, gain):
    spread = x.var(axis=-1, keepdims=True) + 1e-5
    return (x - x.mean(axis=-1, keepdims=True)) / spread.sqrt() * gain


def plain_normalised(x, gain):
    spread = x.var(-1, correction=0, keepdim=True) + 1e-5
    return (x - x.mean(-1, keepdim=True)) / spread.sqrt() * gain


def attention(q, k, v):
    return (q @ k.mT / 8.0).softmax() @ v


def plain_attention(q, k, v):
    return (q @ k.transpose(-1, -2) / 8.0).softmax(-1) @ v


def cross_entropy(logits, targets):
    return -(logits.log_softmax() * targets).sum(axis=1)


def plain_cross_entropy(logits, targets):
    return -(logits.log_softmax(-1) * targets).sum(1)


def network(x, first, second, bias, last):
    x = x.conv2d(first, padding=1).relu().max_pool2d(2)
    x = x.conv2d(second, padding=1, bias=bias).relu().avg_pool2d(2)
    return (x.mean(axis=(2, 3)) @ last).log_softmax()


def plain_network(x, first, second, bias, last):
    x = F.max_pool2d(F.conv2d(x, first, padding=1).relu(), 2)
    x = F.avg_pool2d(F.conv2d(x, second, bias, padding=1).relu(), 2)
    return (x.mean((2, 3)) @ last).log_softmax(-1)


NETWORK = [(32, 3, 32, 32), (32, 3, 3, 3), (64, 32, 3, 3), (64,), (64, 10)]
# name, rawt's program, PyTorch's, the shapes of the arguments
PROGRAMS = [
    ("A chain of 9 ops, 4M", chain, chain, [(2048, 2048)] * 2),
    ("The chain on 16 cells", chain, chain, [(4, 4)] * 2),
    ("A chain with `where` and `sum`", guarded_chain, plain_guarded_chain, [(2048, 2048)] * 2),
    ("Layer norm from `mean` and `var`", normalised, plain_normalised, [(4096, 512), (512,)]),
    ("Attention", attention, plain_attention, [(8, 4, 256, 64)] * 3),
    ("Cross-entropy", cross_entropy, plain_cross_entropy, [(2048, 1000)] * 2),
    ("A small convolutional network", network, plain_network, NETWORK),
]


def with_gradients(function, *inputs):
    return torch.autograd.grad(function(*inputs).square().sum(), inputs)


def inductor(rounds):
    for name, program, plain, shapes in PROGRAMS:
        torch.compiler.reset()
        sides = [torch.compile(f, fullgraph=True) for f in (rawt.portable(program), plain)]
        inputs = [random(*shape, seed=seed).unwrap() for seed, shape in enumerate(shapes)]
        if program is network:
            inputs = [x - 1 for x in inputs]
        calls = [partial(side, *inputs) for side in sides]
        yield run(Race(name, "torch, compiled", *calls, same_library=True), rounds)
        tracked = [x.clone().requires_grad_() for x in inputs]
        calls = [partial(with_gradients, side, *tracked) for side in sides]
        yield run(Race(f"{name}, with gradients", "torch, compiled", *calls, 1e-3, True), rounds)


def jitted(rounds):
    """Convolution under `jax.jit`."""
    import jax

    for shape, kernel_shape, stride in [
        ((8, 64, 56, 56), (64, 64, 3, 3), 1),
        ((8, 3, 224, 224), (64, 3, 7, 7), 2),
    ]:
        arrays, padding = (
            (random(*shape).unwrap(), random(*kernel_shape).unwrap()),
            kernel_shape[-1] // 2,
        )
        ours = jax.jit(rawt.portable(partial(rawt.conv2d, stride=stride, padding=padding)))
        peer = jax.jit(
            partial(
                jax.lax.conv_general_dilated,
                window_strides=(stride,) * 2,
                padding=[(padding,) * 2] * 2,
            )
        )
        name = f"Jitted {kernel_shape[-1]}x{kernel_shape[-1]} convolution"
        yield run(
            Race(
                name,
                "`jax.lax`",
                lambda f=ours, a=arrays: rawt.wrap(f(*a)),
                partial(peer, *arrays),
            ),
            rounds,
        )


def compiled(backend, rounds):
    if backend in ("torch", "jax"):
        yield from (inductor if backend == "torch" else jitted)(rounds)
