"""Typical work for a GPU, in rawt, in bare CuPy and in PyTorch."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import NamedTuple

import torch
import torch.nn.functional as F

import rawt

from .harness import Race, random, to_torch


class Work(NamedTuple):
    """Each side takes the inputs as its own arrays; CuPy's takes the module too."""

    name: str
    ours: Callable
    cupy: Callable | None
    torch: Callable
    tolerance: float | None = 1e-4


def inputs(shrink):
    side, channels, batch = 4096 // shrink, max(64 // shrink, 1), max(32 // shrink, 1)
    return {
        "few": random(16),
        "x": random(side, side),
        "at": rawt.random.integers((side, side), 0, side, seed=0),
        "image": random(batch, channels, 56, 56),
        "kernel": random(channels, channels, 3, 3) - 1,
    }


@rawt.fuse
def gate(x):
    return (x * x + 1).tanh() * x


def bare_softmax(xp, x):
    weights = xp.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def call_price(xp, spot):
    """Black and Scholes's formula, with a logistic curve for the normal distribution."""
    upper = (xp.log(spot) + 0.065) / 0.3
    odds = [1 / (1 + xp.exp(-1.702 * d)) for d in (upper, upper - 0.3)]
    return spot * odds[0] - 0.98 * odds[1]


jitted_price = rawt.jit(partial(call_price, rawt))


def bare_layer_norm(xp, x):
    return (x - x.mean(-1, keepdims=True)) / xp.sqrt(x.var(-1, keepdims=True) + 1e-5)


def bare_scatter_add(xp, x, at):
    result = x.copy()
    xp.add.at(result, (xp.arange(len(x))[:, None], at), x)
    return result


WORK = [
    Work(
        "Add, 16 cells",
        lambda v: v.few + v.few,
        lambda xp, v: v.few + v.few,
        lambda v: v.few + v.few,
    ),
    Work(
        "Times a number, 16 cells",
        lambda v: v.few * 2.5,
        lambda xp, v: v.few * 2.5,
        lambda v: v.few * 2.5,
    ),
    Work("Add", lambda v: v.x + v.x, lambda xp, v: v.x + v.x, lambda v: v.x + v.x),
    Work(
        "`sigmoid`",
        lambda v: v.x.sigmoid(),
        lambda xp, v: 1 / (1 + xp.exp(-v.x)),
        lambda v: v.x.sigmoid(),
    ),
    Work(
        "Four fused ops",
        lambda v: gate(v.x),
        lambda xp, v: xp.tanh(v.x * v.x + 1) * v.x,
        lambda v: (v.x * v.x + 1).tanh() * v.x,
    ),
    Work(
        "`jit` of a formula of 15 ops",
        lambda v: jitted_price(v.x),
        lambda xp, v: call_price(xp, v.x),
        lambda v: call_price(torch, v.x),
    ),
    Work("`sum` of all", lambda v: v.x.sum(), lambda xp, v: v.x.sum(), lambda v: v.x.sum()),
    Work(
        "`sum` of rows", lambda v: v.x.sum(axis=1), lambda xp, v: v.x.sum(1), lambda v: v.x.sum(1)
    ),
    Work(
        "`argmax` of rows",
        lambda v: v.x.argmax(axis=1),
        lambda xp, v: v.x.argmax(1),
        lambda v: v.x.argmax(1),
    ),
    Work(
        "`softmax`",
        lambda v: v.x.softmax(),
        lambda xp, v: bare_softmax(xp, v.x),
        lambda v: v.x.softmax(-1),
    ),
    Work(
        "`layer_norm`",
        lambda v: v.x.layer_norm(),
        lambda xp, v: bare_layer_norm(xp, v.x),
        lambda v: F.layer_norm(v.x, v.x.shape[1:]),
    ),
    Work("`matmul`", lambda v: v.x @ v.x, lambda xp, v: v.x @ v.x, lambda v: v.x @ v.x),
    Work("`sort`", lambda v: v.x.sort(), lambda xp, v: xp.sort(v.x), lambda v: v.x.sort().values),
    Work(
        "`gather`",
        lambda v: v.x.gather(v.at, axis=1),
        lambda xp, v: xp.take_along_axis(v.x, v.at, 1),
        lambda v: v.x.gather(1, v.at),
    ),
    Work(
        "Scatter, adding",
        lambda v: v.x.scatter_into(v.at, v.x, reduce="add"),
        lambda xp, v: bare_scatter_add(xp, v.x, v.at),
        lambda v: v.x.scatter_add(1, v.at, v.x),
    ),
    Work(
        "`pad`",
        lambda v: v.x.pad([(1, 1)] * 2),
        lambda xp, v: xp.pad(v.x, 1),
        lambda v: F.pad(v.x, [1] * 4),
    ),
    Work(
        "Normal draw",
        lambda v: rawt.random.normal(v.x.shape, seed=0),
        None,
        lambda v: torch.randn_like(v.x),
        None,
    ),
    Work(
        "`conv2d`, 3 x 3",
        lambda v: v.image.conv2d(v.kernel, 1, 1),
        None,
        lambda v: F.conv2d(v.image, v.kernel, None, 1, 1),
    ),
    Work(
        "`conv_transpose2d`, stride 2",
        lambda v: v.image.conv_transpose2d(v.kernel, 2),
        None,
        lambda v: F.conv_transpose2d(v.image, v.kernel, None, 2),
    ),
    Work(
        "`max_pool2d`",
        lambda v: v.image.max_pool2d(3, 2, 1),
        None,
        lambda v: F.max_pool2d(v.image, 3, 2, 1),
    ),
    Work(
        "`avg_pool2d`",
        lambda v: v.image.avg_pool2d(3, 2, 1),
        None,
        lambda v: F.avg_pool2d(v.image, 3, 2, 1),
    ),
]


def races(peer, shrink):
    """On the default backend, against "torch" or else that backend's own bare arrays.

    Where CuPy has no such function, a race has no peer.
    """
    tensors = inputs(shrink)
    ours = SimpleNamespace(**tensors)
    convert = to_torch if peer == "torch" else rawt.RawTensor.unwrap
    bare = SimpleNamespace(**{name: convert(t) for name, t in tensors.items()})
    for work in WORK:
        if peer == "torch":
            theirs = partial(work.torch, bare)
        else:
            theirs = work.cupy and partial(work.cupy, import_module(peer), bare)
        yield Race(work.name, peer, partial(work.ours, ours), theirs, theirs and work.tolerance)
