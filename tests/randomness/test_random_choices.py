"""`exponential`, `bernoulli`, `categorical` and `choice`: their recipes, odds and refusals."""

import math
from itertools import permutations

import numpy as np
import pytest
import torch
from scipy import special, stats
from streams import reference_block, reference_keys
from support import assert_tensor, assert_values

import rawt
from rawt import random

inf = math.inf


def paired_words(seed, name, count):
    key = reference_keys(seed, name)[0]
    return np.array([reference_block(key, p // 2)[p % 2] for p in range(count)])


def fractions(words):
    return (words >> 1) / 2**31 + 2**-32


def gumbel(seed, name, count):
    return -np.log(-np.log1p(-fractions(paired_words(seed, name, count))))


def test_exponential_follows_the_documented_recipe(backend):
    expected = -np.log(fractions(paired_words(7, b"exponential", 9)))
    assert_values(random.exponential(9, 2.5, seed=7), expected * 2.5)
    assert_values(random.exponential(9, rawt.arange(9), seed=7), expected * range(9))
    if backend.supports("float64"):
        blocks = [reference_block(reference_keys(7, b"exponential")[0], i) for i in range(3)]
        units = np.array([((a >> 5 << 26) + (b >> 6)) / 2**53 for a, b in blocks])
        assert_values(random.exponential(3, seed=7, dtype="float64"), -np.log1p(-units))


def test_bernoulli_follows_the_documented_recipe_exactly(backend):
    units = paired_words(7, b"bernoulli", 41) / 2**32
    for p in (0, 0.3, units[5], units[5] + 2**-40, 1):
        assert_tensor(random.bernoulli(41, p, seed=7), units < p, "bool", backend)
    nearest = units.astype("f4")  # some above, some below
    assert_tensor(
        random.bernoulli(41, backend.tensor(nearest), seed=7), units < nearest, "bool", backend
    )
    assert random.bernoulli(2, like=rawt.zeros(1)).dtype == rawt.bool
    assert_tensor(random.bernoulli(41, seed=7, dtype="float32"), units < 0.5, "float32", backend)


def test_categorical_follows_the_documented_recipe(backend):
    logits = np.random.default_rng(0).normal(size=(3, 7, 5)).astype("f4")
    scores = logits + gumbel(7, b"categorical", logits.size).reshape(logits.shape)
    for axis in (1, -1):
        drawn = random.categorical(backend.tensor(logits), axis=axis, seed=7)
        assert_tensor(drawn, scores.argmax(axis), "int64", backend)


def test_choice_follows_the_documented_recipe(backend):
    key, weights = reference_keys(7, b"choice")[0], np.array([2, 0, 1, 4, 0, 3, 8], "f4")
    blocks = [reference_block(key, i) for i in range(40)]
    numbers = [(high << 32) + low for low, high in blocks]
    targets = np.array([low >> 8 for low, _ in blocks]) / 2**24 * weights.sum()
    with np.errstate(divide="ignore"):
        scores = np.log(weights) + gumbel(7, b"choice", 7)
    for drawn, expected in [
        (random.choice(7, 40, seed=7), [number * 7 >> 64 for number in numbers]),
        (random.choice(40, 6, replace=False, seed=7), np.argsort(np.array(numbers, "u8"))[:6]),
        (
            random.choice(7, 40, p=backend.tensor(weights), seed=7),
            weights.cumsum().searchsorted(targets, "right"),
        ),
        (random.choice(7, 5, replace=False, p=weights.tolist(), seed=7), np.argsort(-scores)[:5]),
    ]:
        assert_tensor(drawn, expected, "int64", backend)


@pytest.mark.quick(on="jax-x64")
def test_streams_are_pinned(backend, thorough):
    """These values are a promise to everyone who has stored a seed."""
    generator, weights = random.Generator(1), rawt.arange(70_000) % 7
    assert_values(generator.exponential(3), [3.0066321, 0.0501992, 0.2868771])
    assert generator.bernoulli(8, 0.4).astype("int8").tolist() == [0, 1, 1, 0, 0, 1, 1, 1]
    assert generator.categorical(rawt.zeros((4, 100))).tolist() == [50, 66, 37, 98]
    assert generator.choice(100, 3).tolist() == [81, 12, 13]
    assert generator.choice(100, 3, replace=False, step=2).tolist() == [28, 74, 0]
    assert generator.choice(70_000, 3, replace=False, p=weights).tolist() == [41920, 20488, 65995]
    if thorough or backend.name not in ("jax", "dask"):  # each level of the tree takes them long
        assert generator.choice(70_000, 3, p=weights).tolist() == [12746, 42865, 58203]


def assert_odds(drawn, odds):
    counts, odds = np.bincount(drawn.to_numpy().ravel(), minlength=len(odds)), np.array(odds)
    assert not counts[odds == 0].any()
    expected = odds[odds > 0] / odds.sum() * counts.sum()
    assert stats.chisquare(counts[odds > 0], expected).pvalue > 1e-3


def test_odds():
    draw, logits = random.Generator(0), np.array([0, -inf, 2, -4, 1.5])
    for dtype in ("float32", "float64"):
        waits = draw.exponential(100_000, 3, dtype=dtype).to_numpy()
        assert stats.kstest(waits, stats.expon(0, 3).cdf).pvalue > 1e-3
    assert_odds(draw.bernoulli(100_000, 0.03), [0.97, 0.03])
    for offset in (0, 2**22):
        lanes = np.broadcast_to((logits + offset).astype("f4"), (100_000, 5))
        assert_odds(draw.categorical(lanes), special.softmax(logits))
    assert_odds(draw.categorical(np.tile([inf, 0, inf], (999, 1))), [1, 0, 1])
    assert_odds(draw.choice(7, (100, 100)), [1] * 7)
    weights = np.arange(1001, dtype="f4") % 5
    assert_odds(draw.choice(1001, 200_000, p=weights * 5e37), weights.astype(float))


def test_odds_without_replacement():
    draw, p, pairs = random.Generator(0), [0.5, 0.3, 0.2], list(permutations(range(3), 2))
    drawn = [tuple(draw.choice(3, 2, replace=False, p=p).tolist()) for _ in range(1000)]
    assert_odds(
        rawt.asarray([*map(pairs.index, drawn)]), [p[a] * p[b] / (1 - p[a]) for a, b in pairs]
    )


def test_a_scale_gets_a_gradient():
    scale = torch.tensor([2.0, 4.0], requires_grad=True)
    drawn = random.exponential(2, scale, seed=0).unwrap()
    torch.testing.assert_close(torch.autograd.grad(drawn.sum(), scale)[0], drawn / scale)


def test_empty_draws(backend):
    assert random.categorical(rawt.zeros((0, 3))).tolist() == []
    assert random.choice(0, 0).tolist() == random.choice(3, 0, replace=False).tolist() == []
    assert random.choice(1, (), p=[2.0]).item() == 0


@pytest.mark.parametrize(
    ("name", "args", "options", "error"),
    [
        ("exponential", (2, -1), {}, ValueError),
        ("exponential", (2, np.array([1, inf])), {}, ValueError),
        ("exponential", (2,), {"dtype": "int32"}, rawt.DTypeError),
        ("bernoulli", (2, 1.5), {}, ValueError),
        ("bernoulli", (2, np.array([0.5, np.nan])), {}, ValueError),
        ("bernoulli", (2, np.zeros(3)), {}, rawt.ShapeError),
        ("categorical", (np.array([[0, 1], [-inf, -inf]]),), {}, ValueError),
        ("categorical", (np.array([0, np.nan]),), {}, ValueError),
        ("categorical", (np.zeros((2, 0)),), {}, rawt.ShapeError),
        ("categorical", (np.zeros(3),), {"axis": 1}, IndexError),
        ("choice", (0, 1), {}, ValueError),
        ("choice", (3, (2, 2)), {"replace": False}, ValueError),
        ("choice", (300, 1), {"dtype": "uint8"}, OverflowError),
        ("choice", (3, 1), {"p": [0.5, 0.5]}, rawt.ShapeError),
        *[("choice", (2, 1), {"p": p}, ValueError) for p in ([0, 0], [2, -1], [-1, -1], [1, inf])],
        ("choice", (3, 2), {"p": [0, 1, 0], "replace": False}, ValueError),
    ],
)
def test_a_refused_draw_leaves_the_generator_where_it_was(name, args, options, error):
    generator = random.Generator(0)
    with pytest.raises(error, match=f"^{name}"):
        getattr(generator, name)(*args, **options)
    assert generator.uniform(1).item() == 0.7106817364692688
