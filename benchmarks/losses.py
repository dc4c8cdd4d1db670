"""Six losses to differentiate. Each is written once, and takes one library's functions as `ops`."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import rawt


def perceptron(ops, weights, x, labels):
    for layer in ("first", "second"):
        x = ops.relu(x @ weights[layer] + weights[f"{layer} bias"])
    return ops.cross_entropy(x @ weights["last"], labels)


def convolutional(ops, weights, x, labels):
    for layer in ("first", "second"):
        x = ops.pool(ops.relu(ops.conv(x, weights[layer]) + weights[f"{layer} bias"]))
    return ops.cross_entropy(x.reshape((len(x), -1)) @ weights["last"], labels)


def transformer(ops, weights, x, target):
    def heads(name):
        return ops.swapaxes((normed @ weights[name]).reshape((*x.shape[:2], 4, -1)), 1, 2)

    normed = ops.layer_norm(x, weights["scale"], weights["shift"])
    mixed = ops.attention(heads("query"), heads("key"), heads("value"))
    x = x + ops.swapaxes(mixed, 1, 2).reshape(x.shape) @ weights["out"]
    normed = ops.layer_norm(x, weights["second scale"], weights["second shift"])
    x = x + ops.gelu(normed @ weights["up"]) @ weights["down"]
    return ((x - target) ** 2).mean()


def mixture(ops, weights, x):
    scores = (x[:, None, :] - weights["means"]) * ops.exp(-weights["log widths"])
    heights = weights["shares"] - ops.logsumexp(weights["shares"], 0)
    heights = heights - weights["log widths"].sum(axis=1)
    return -ops.logsumexp(heights - 0.5 * (scores**2).sum(axis=2), 1).mean()


def gaussian_process(ops, weights, x, y, identity):
    x = x * ops.exp(-weights["log lengths"])
    squares = (x * x).sum(axis=1)
    distances = squares[:, None] + squares - 2 * x @ x.T
    covariance = ops.exp(weights["log height"] - 0.5 * distances)
    lower = ops.cholesky(covariance + ops.exp(weights["log noise"]) * identity)
    return 0.5 * (ops.solve_lower(lower, y) ** 2).sum() + ops.log(ops.diagonal(lower)).sum()


def recurrence(ops, weights, xs, state):
    def step(state, x):
        state = ops.tanh(state @ weights["state"] + x @ weights["input"] + weights["bias"])
        return state, (state**2).mean()

    return ops.scan(step, state, xs)[1].mean()


class Loss(NamedTuple):
    name: str
    function: Callable
    shapes: dict  # of the weights
    data: Callable  # from a function that draws normal values of a shape
    is_network: bool = False

    def arguments(self):
        draw = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
        weights = {name: np.asarray(draw(shape) / 16) for name, shape in self.shapes.items()}
        return weights, *self.data(draw)


def _labels(count):
    return np.arange(count) % 10


LOSSES = [
    Loss(
        "Multilayer network",
        perceptron,
        {"first": (784, 512), "second": (512, 512), "last": (512, 10)}
        | dict.fromkeys(["first bias", "second bias"], 512),
        lambda draw: (draw((256, 784)), _labels(256)),
        is_network=True,
    ),
    Loss(
        "Convolutional network",
        convolutional,
        {"first": (32, 3, 3, 3), "second": (64, 32, 3, 3), "last": (64 * 8 * 8, 10)}
        | {"first bias": (32, 1, 1), "second bias": (64, 1, 1)},
        lambda draw: (draw((64, 3, 32, 32)), _labels(64)),
        is_network=True,
    ),
    Loss(
        "Transformer block",
        transformer,
        dict.fromkeys(["query", "key", "value", "out"], (256, 256))
        | dict.fromkeys(["scale", "shift", "second scale", "second shift"], 256)
        | {"up": (256, 1024), "down": (1024, 256)},
        lambda draw: (draw((8, 128, 256)), draw((8, 128, 256))),
        is_network=True,
    ),
    Loss(
        "Gaussian mixture",
        mixture,
        {"means": (16, 8), "log widths": (16, 8), "shares": 16},
        lambda draw: (draw((10_000, 8)),),
    ),
    Loss(
        "Gaussian process",
        gaussian_process,
        {"log lengths": 4, "log height": (), "log noise": ()},
        lambda draw: (draw((600, 4)), draw((600, 1)), np.eye(600, dtype=np.float32)),
    ),
    Loss(
        "Recurrence",
        recurrence,
        {"state": (64, 64), "input": (16, 64), "bias": 64},
        lambda draw: (draw((200, 32, 16)), draw((32, 64))),
    ),
]


def _python_scan(stack, step, carry, xs):
    ys = []
    for x in xs:
        carry, y = step(carry, x)
        ys.append(y)
    return carry, stack(ys)


def _library(xp, **others):
    names = "exp", "log", "tanh", "swapaxes"
    return SimpleNamespace(**{name: getattr(xp, name) for name in names}, **others)


def of_rawt():
    return _library(
        rawt,
        relu=rawt.relu,
        gelu=rawt.gelu,
        conv=lambda x, kernel: x.conv2d(kernel, 1, 1),
        pool=lambda x: x.max_pool2d(2),
        layer_norm=rawt.layer_norm,
        attention=rawt.attention,
        cross_entropy=lambda logits, labels: logits.cross_entropy(labels).mean(),
        logsumexp=lambda x, axis: x.logsumexp(axis=axis),
        cholesky=rawt.linalg.cholesky,
        solve_lower=partial(rawt.linalg.solve_triangular, upper=False),
        diagonal=rawt.linalg.diagonal,
        scan=rawt.scan,
    )


def of_torch():
    import torch
    import torch.nn.functional as F

    return _library(
        torch,
        relu=torch.relu,
        gelu=F.gelu,
        conv=partial(F.conv2d, padding=1),
        pool=partial(F.max_pool2d, kernel_size=2),
        layer_norm=lambda x, scale, shift: F.layer_norm(x, scale.shape, scale, shift),
        attention=F.scaled_dot_product_attention,
        cross_entropy=F.cross_entropy,
        logsumexp=torch.logsumexp,
        cholesky=torch.linalg.cholesky,
        solve_lower=partial(torch.linalg.solve_triangular, upper=False),
        diagonal=torch.diagonal,
        scan=partial(_python_scan, torch.stack),
    )


def _like_numpy(xp, scipy, **others):
    """What JAX and `autograd` spell alike."""

    def layer_norm(x, scale, shift):
        x = x - x.mean(axis=-1, keepdims=True)
        return x / xp.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-5) * scale + shift

    def attention(query, key, value):
        scores = query @ xp.swapaxes(key, -1, -2) * query.shape[-1] ** -0.5
        weights = xp.exp(scores - scores.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True) @ value

    def cross_entropy(logits, labels):
        return (scipy.special.logsumexp(logits, 1) - logits[np.arange(len(labels)), labels]).mean()

    def pool(x):
        count, channels, height, width = x.shape
        return x.reshape((count, channels, height // 2, 2, width // 2, 2)).max(axis=(3, 5))

    return _library(
        xp,
        relu=lambda x: xp.maximum(x, 0),
        gelu=lambda x: 0.5 * x * (1 + scipy.special.erf(x * 0.5**0.5)),
        pool=pool,
        layer_norm=layer_norm,
        attention=attention,
        cross_entropy=cross_entropy,
        logsumexp=scipy.special.logsumexp,
        cholesky=xp.linalg.cholesky,
        solve_lower=partial(scipy.linalg.solve_triangular, lower=True),
        diagonal=xp.diag,
        **others,
    )


def of_jax():
    import jax

    conv = partial(jax.lax.conv, window_strides=(1, 1), padding="SAME")
    return _like_numpy(jax.numpy, jax.scipy, conv=conv, scan=jax.lax.scan)


def of_autograd():
    import autograd.numpy as xp
    import autograd.scipy
    import autograd.scipy.linalg

    def conv(x, kernel):
        """As one matrix product, which is much quicker than `autograd.scipy.signal.convolve`."""
        (height, width), x = x.shape[2:], xp.pad(x, [(0, 0)] * 2 + [(1, 1)] * 2, "constant")
        taps = xp.stack([x[:, :, i : i + height, j : j + width] for i, j in np.ndindex(3, 3)], 2)
        product = kernel.reshape(len(kernel), -1) @ taps.reshape(len(x), -1, height * width)
        return product.reshape(len(x), -1, height, width)

    return _like_numpy(xp, autograd.scipy, conv=conv, scan=partial(_python_scan, xp.stack))
