"""The ops of transformers and vision networks. The oracles are PyTorch's, in float64."""

import numpy as np
import torch
import torch.nn.functional as F

from .table import Case, Data, fixed, traits
from .windows import back, wide

REAL = {"kinds": "biuf", "gives": "float"}


def in_torch(function):
    def oracle(*args, **options):
        def convert(value):
            return torch.from_numpy(np.array(value)) if isinstance(value, np.ndarray) else value

        return function(*map(convert, args), **{k: convert(v) for k, v in options.items()}).numpy()

    return oracle


def linear(x, weight, bias=None):
    return back(F.linear(wide(x), wide(weight), wide(bias)), x)


def along_axes(function):
    def oracle(x, *parameters, axis=-1, **options):
        axes = (axis,) if isinstance(axis, int) else axis
        last = tuple(range(-len(axes), 0))
        lanes = x.movedim(axes, last)
        return function(lanes, lanes.shape[last[0] :], *parameters, **options).movedim(last, axes)

    return oracle


layer_norm = along_axes(F.layer_norm)
rms_norm = along_axes(lambda *args, eps=1e-6: F.rms_norm(*args, eps=eps))


def attention(query, key, value, mask=None, causal=False, scale=None):
    """PyTorch's, given a head of keys for each head of queries, and all masking as one mask."""
    if key.ndim > 2:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    length, keys = query.shape[-2], key.shape[-2]
    bias = query.new_zeros(length, keys)
    if mask is not None:
        bias = bias.where(mask, -np.inf) if mask.dtype == torch.bool else bias + mask
    if causal:
        bias = bias.where(torch.ones(length, keys, dtype=bool).tril(keys - length), -np.inf)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return F.scaled_dot_product_attention(query, key, value, bias, scale=scale)


def cross_entropy(logits, labels, axis=-1, **options):
    if labels.ndim == logits.ndim:
        return F.cross_entropy(logits, labels, reduction="none", **options)
    rows = logits.movedim(axis, -1).reshape(-1, logits.shape[axis])
    losses = F.cross_entropy(rows, labels.long().ravel(), reduction="none", **options)
    return losses.reshape(labels.shape)


def one_hot(indices, num_classes, axis=-1, dtype=None):
    return np.moveaxis(np.eye(num_classes)[indices], -1, axis)


def interpolate(x, size, mode="linear", antialias=False, align_corners=False):
    """One axis at a time, as PyTorch has cubic and antialiased weights only for images."""
    name = {"nearest": "nearest-exact", "linear": "bilinear", "cubic": "bicubic"}[mode]
    options = {} if mode == "nearest" else {"antialias": antialias, "align_corners": align_corners}
    for axis, count in enumerate(size, -len(size)):
        lanes = x.movedim(axis, -1)
        rows = F.interpolate(
            lanes.reshape(-1, 1, 1, x.shape[axis]), (1, count), None, name, **options
        )
        x = rows.reshape(*lanes.shape[:-1], count).movedim(-1, axis)
    return x


def adaptive_avg_pool(rank):
    pool = getattr(F, f"adaptive_avg_pool{rank}d")
    return lambda x, size: (
        pool(x.real, size) + 1j * pool(x.imag, size) if x.is_complex() else pool(x, size)
    )


def grid_sample(x, grid, mode="linear", padding="zeros", align_corners=False):
    padding = {"edge": "border", "reflect": "reflection"}.get(padding, padding)
    return F.grid_sample(x, grid, mode.replace("linear", "bilinear"), padding, align_corners)


def row(op, *args, **details):
    """For an op of real tensors that gives floats."""
    function = globals().get(op) or getattr(F, op)
    return Case(op, *args, oracle=in_torch(function), **(REAL | details))


def pool_row(x, size, **details):
    rank = len(x.shape) - 2
    oracle = in_torch(adaptive_avg_pool(rank))
    return Case(f"adaptive_avg_pool{rank}d", x, size, oracle=oracle, gives="float", **details)


def off_the_edges(points):
    """Where rounding could not choose another cell, nor a kink spoil a gradient."""
    return np.round(points * 8) / 8 + 1 / 64 if points.dtype.kind == "f" else points


def grid(*shape):
    return Data(*shape, low=-1.8, high=1.8, then=off_the_edges)


X, CHANNEL, IMAGE = Data(2, 3, 5), Data(4), Data(2, 4, 5, 6)
QUERY, KEY = Data(2, 4, 3, 6), Data(2, 2, 5, 6)
ALLOWED = fixed([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1]], bool)

CASES = [
    Case("linear", X, Data(4, 5), Data(4), oracle=linear),
    Case("linear", Data(5), Data(4, 5), oracle=linear),
    row("layer_norm", X, Data(5), Data(5)),
    row("layer_norm", IMAGE, Data(6, 4), axis=(3, 1), eps=0.5),
    row("rms_norm", X, Data(5)),
    row("rms_norm", IMAGE, axis=(1, 2)),
    row("group_norm", IMAGE, 2, CHANNEL, CHANNEL),
    row("batch_norm", IMAGE, CHANNEL, Data(4, low=1, then=np.abs), CHANNEL, CHANNEL),
    # Whether a masked inf or NaN reaches the result is unspecified.
    *traits(
        "finite",
        row("attention", QUERY, KEY, KEY, causal=True),
        row(
            "attention",
            QUERY,
            KEY,
            Data(2, 2, 5, 7),
            mask=ALLOWED,
            causal=True,
            scale=0.25,
            kinds="iuf",
        ).with_traits("partial"),
    ),
    row("attention", Data(4, 5, 6), Data(4, 3, 6), Data(4, 3, 6)),
    row("attention", QUERY, KEY, KEY, mask=Data(4, 1, 5), kinds="f").with_traits(
        "partial", "finite"
    ),
    row("cross_entropy", Data(3, 5), fixed([4, 0, 2])),
    row("cross_entropy", X, fixed([[2, 0, 1, 1, 0]] * 2, "uint8"), axis=1),
    Case("one_hot", Data(2, 3), 4, oracle=one_hot, kinds="iu", gives="float32"),
    Case("one_hot", Data(3), 5, axis=0, dtype="bool", oracle=one_hot, kinds="iu", gives="bool"),
    row("interpolate", IMAGE, (8, 4)),
    row("interpolate", X, (9,), mode="cubic", align_corners=True),
    row("interpolate", IMAGE, (2, 9), mode="cubic", antialias=True),
    row("interpolate", IMAGE, (6, 3, 7), mode="nearest"),
    pool_row(Data(2, 3, 7), 3),
    pool_row(IMAGE, (3, 4)),
    pool_row(IMAGE, (1, 3)),
    pool_row(Data(2, 2, 3, 4, 5), (2, 5, 1)),
    row("grid_sample", IMAGE, grid(2, 3, 4, 2)),
    row("grid_sample", IMAGE, grid(2, 3, 4, 2), padding="reflect", align_corners=True),
    row("grid_sample", Data(2, 2, 3, 5, 7), grid(2, 1, 3, 4, 3), mode="nearest", padding="edge"),
    Case("einsum", "bij,bkj->bik", X, Data(2, 4, 5)),
    Case("einsum", "...j,jk,kk", X, Data(5, 4), Data(4, 4)),
    Case("einsum", "ijk->ki", X),
]
