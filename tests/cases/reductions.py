"""Reductions, searching, sorting and sets."""

import numpy as np
import scipy.special

from .table import Case, Data, fixed, traits

X, CUBE = Data(3, 4), Data(2, 3, 4)
TIES = Data(3, 4, then=np.round)
REAL = {"kinds": "biuf"}
AXES = [{}, {"axis": 1}, {"axis": (0, -1), "keepdims": True}, {"axis": ()}]


def running(function, initial):
    def oracle(x, axis=0, include_initial=False):
        totals = function(x, axis)
        return np.insert(totals, 0, initial, axis) if include_initial else totals

    return oracle


def cross_entropy(logits, labels, ignore_index=None, label_smoothing=0.0):
    count = logits.shape[-1]
    odds = labels if labels.ndim == logits.ndim else labels[..., None] == np.arange(count)
    odds = odds * (1 - label_smoothing) + label_smoothing / count
    losses = -np.where(odds == 0, 0, odds * scipy.special.log_softmax(logits, -1)).sum(-1)
    return losses if ignore_index is None else np.where(labels == ignore_index, 0, losses)


def descending_order(x, axis=-1, descending=True):
    return np.argsort(-x.astype(float), axis, kind="stable")


def top_k(x, k, axis=-1, mode="largest"):
    order = descending_order(x, axis) if mode == "largest" else np.argsort(x, axis, kind="stable")
    order = np.take(order, range(k), axis)
    return np.take_along_axis(x, order, axis), order


def unique(**wanted):
    def oracle(x):
        values, *rest = np.unique(x.ravel(), **wanted)
        return values, *(
            part.reshape(x.shape) if len(part) == x.size != len(values) else part for part in rest
        )

    return oracle


def with_position(name):
    return lambda x, axis, **keep: [getattr(np, f)(x, axis, **keep) for f in (name, "arg" + name)]


def coordinates(function):
    return lambda x: np.unravel_index(function(x), x.shape)


DUPLICATED = Data(3, 4, then=lambda x: np.round(x[[0, 1, 0]]))

CASES = [
    *[Case("sum", CUBE, gives="sum", **axes) for axes in AXES],
    *[Case("max", CUBE, **REAL, **axes) for axes in AXES],
    *[Case(name, Data(*shape), gives="sum") for name in ("sum", "prod") for shape in [(), (0, 2)]],
    Case("sum", X, dtype="float32", gives="float32", **REAL),
    Case("prod", X, axis=0, gives="sum"),
    Case("min", CUBE, axis=(0, 2), **REAL),
    Case("min", Data(0, 2), axis=1, **REAL),
    Case("mean", CUBE, axis=(0, 2), gives="float"),
    Case("mean", Data(), gives="float"),
    Case("var", CUBE, axis=1, correction=1, gives="realfloat"),
    Case("std", CUBE, keepdims=True, correction=0.5, gives="realfloat"),
    *[Case(name, TIES, axis=0, gives="bool") for name in ("all", "any")],
    Case("all", Data(0), gives="bool"),
    Case("count_nonzero", TIES, axis=1, keepdims=True, gives="int64"),
    Case("sum_to", CUBE, (3, 1), oracle=lambda x, _: x.sum((0, 2))[:, None], gives="sum"),
    Case(
        "cumulative_sum", X, axis=1, include_initial=True, oracle=running(np.cumsum, 0), gives="sum"
    ),
    Case("cumulative_sum", Data(0), oracle=running(np.cumsum, 0), gives="sum"),
    Case("cumulative_prod", Data(4), oracle=running(np.cumprod, 1), gives="sum"),
    Case("cumulative_max", Data(3, 7), axis=1, oracle=running(np.maximum.accumulate, 0), **REAL),
    Case("cumulative_max", Data(0), oracle=running(np.maximum.accumulate, 0), **REAL),
    Case("cumulative_min", Data(5, 2), axis=0, oracle=running(np.minimum.accumulate, 0), **REAL),
    Case("cumulative_min", Data(1), oracle=running(np.minimum.accumulate, 0), **REAL),
    *[
        Case(
            "cumulative_logsumexp",
            x,
            axis=axis,
            oracle=running(np.logaddexp.accumulate, -np.inf),
            gives="float",
            **REAL,
        )
        for x, axis in [(Data(3, 7), 1), (Data(5, 2), 0)]
    ],
    *[
        Case("cross_entropy", X, labels, oracle=cross_entropy, gives="float", **REAL, **options)
        for labels, options in [
            (fixed([3, -100, 0]), {"ignore_index": -100}),
            (fixed([1, 2, 3], "uint8"), {"ignore_index": 2, "label_smoothing": 0.25}),
        ]
    ],
    Case(
        "cross_entropy",
        X,
        Data(3, 4, low=0, high=1),
        label_smoothing=0.1,
        oracle=cross_entropy,
        kinds="f",
    ).with_traits("partial"),
    Case("diff", X, n=2, prepend=Data(3, 1)),
    Case("diff", X, axis=0, n=4).with_traits("unbatched"),
    Case("logsumexp", CUBE, axis=(0, 2), oracle=scipy.special.logsumexp, gives="float", **REAL),
    Case("softmax", X, axis=0, oracle=scipy.special.softmax, gives="float", **REAL),
    Case("log_softmax", X, axis=-1, oracle=scipy.special.log_softmax, gives="float", **REAL),
    Case("argmax", TIES, gives="int64", **REAL),
    Case("argmax", Data(), gives="int64", **REAL),
    Case("argmin", TIES, axis=1, keepdims=True, gives="int64", **REAL),
    Case("max_reduce", X, 1, oracle=with_position("max"), gives="same int64", **REAL),
    Case(
        "min_reduce", X, 0, keepdims=True, oracle=with_position("min"), gives="same int64", **REAL
    ),
    Case("sort", X, axis=0, **REAL),
    Case("sort", X, descending=True, oracle=lambda x, descending: np.sort(x)[:, ::-1], **REAL),
    Case("argsort", TIES, oracle=lambda x: np.argsort(x, kind="stable"), gives="int64", **REAL),
    Case("argsort", TIES, axis=0, descending=True, oracle=descending_order, gives="int64", **REAL),
    Case("top_k", X, 2, oracle=top_k, gives="same int64", **REAL),
    Case("top_k", X, 3, axis=0, mode="smallest", oracle=top_k, gives="same int64", **REAL),
    *[
        Case(
            "searchsorted",
            Data(6, then=lambda x: np.sort(np.round(x))),
            TIES,
            side=side,
            gives="int64",
            **REAL,
        )
        for side in ("left", "right")
    ],
    Case("isin", TIES, Data(2, then=np.round), gives="bool"),
    Case("isin", TIES, Data(0), invert=True, gives="bool"),
    *traits(
        "sized",
        Case("nonzero", TIES, gives="int64"),
        Case("unique_values", DUPLICATED, oracle=np.unique),
        Case("unique_values", Data(0), oracle=np.unique),
        Case("unique_counts", DUPLICATED, oracle=unique(return_counts=True), gives="same int64"),
        Case("unique_inverse", DUPLICATED, oracle=unique(return_inverse=True), gives="same int64"),
        Case(
            "unique_all",
            DUPLICATED,
            oracle=unique(return_index=True, return_inverse=True, return_counts=True),
            gives="same int64",
        ),
        Case(
            "bincount",
            Data(9, low=0),
            oracle=lambda x: np.bincount(x.astype(int)),
            kinds="biu",
            gives="int64",
        ).with_traits("tame"),
        Case("bincount", fixed([1, 3, 1]), Data(3), 6, gives="float64", **REAL),
    ),
    *traits(
        "host",
        Case("max_index", TIES, oracle=coordinates(np.argmax), **REAL),
        Case("min_index", TIES, oracle=coordinates(np.argmin), **REAL),
        Case("equals", X, X, oracle=np.array_equal),
        Case("allclose", X, X, 0, 6.5, oracle=np.allclose),
        Case("max_difference", X, X, oracle=lambda a, b: np.abs(a * 1.0 - b).max()),
    ),
]
