"""Which dtype a draw has, and that a wider one never changes the draws that a seed gives."""

import numpy as np
import pytest
import torch
from streams import reference_block, reference_keys
from support import as_held

import rawt
from rawt import random


def units(seed, count):
    """The float32 uniforms of docs/stored-data.md."""
    key = reference_keys(seed, b"uniform")[0]
    return np.array([reference_block(key, p // 2)[p % 2] >> 8 for p in range(count)]) / 2**24


@pytest.mark.parametrize("shape", [(), (3,)])
def test_float64_parameters_scale_the_float32_draws(shape, backend):
    if not backend.supports("float64"):
        pytest.skip("it has no float64")
    big = backend.array(np.full(shape, 1e9))
    place = {"seed": 4, "backend": backend.name, "device": backend.device}
    normals, waits = (
        draw(3, seed=4).to_numpy().astype(float) for draw in (random.normal, random.exponential)
    )
    for result, expected in [
        (random.normal(3, big, 1.0, **place), 1e9 + normals),
        (random.normal(3, 1.0, big, **place), 1 + 1e9 * normals),
        (random.uniform(3, big, 1e9 + 2, **place), 1e9 + 2 * units(4, 3)),
        (random.exponential(3, big, **place), 1e9 * waits),
    ]:
        assert result.dtype == rawt.float64
        values = result.to_numpy()
        np.testing.assert_allclose(values - 1e9, expected - 1e9, rtol=1e-5)
        assert len(set(values)) == 3


def test_a_named_dtype_decides():
    mean, single = np.full(3, 2.0), np.zeros(1, np.float32)
    assert random.normal(3, mean, dtype="float32").dtype == rawt.float32
    assert random.normal(3, mean, like=single).dtype == rawt.float32
    assert random.normal(3, mean, like=np.zeros(1, np.int8)).dtype == rawt.float64
    assert random.normal(3, np.float64(2)).dtype == rawt.float32
    assert random.bernoulli(3, mean / 4).dtype == rawt.bool
    with rawt.config(default_float=rawt.float32):
        assert random.normal(3, mean).dtype == rawt.float32


def test_draws_keep_their_values_where_other_floats_are_float64(backend):
    x = backend.array(np.zeros(1, as_held(backend, "float64")))
    for result in [
        rawt.portable(lambda x: random.uniform(4, seed=2))(rawt.wrap(x)),
        rawt.namespace(backend.name).random.uniform(4, seed=2),
        random.uniform(4, seed=2, like=backend.array(np.zeros(1, np.int32))),
    ]:
        assert result.dtype == rawt.float32
        assert result.tolist() == units(2, 4).tolist()


def test_integer_odds_are_worked_as_float32(backend):
    odds = np.arange(1, 3001, dtype=np.int32) % 7
    whole, single = backend.array(odds), backend.array(odds.astype(np.float32))
    chosen = [random.choice(3000, 5000, p=p, seed=1).tolist() for p in (whole, single)]
    assert chosen[0] == chosen[1]
    logits = odds.reshape(-1, 3)
    expected = random.categorical(logits.astype(np.float32), seed=1).tolist()
    assert random.categorical(backend.array(logits + 2**30), seed=1).tolist() == expected


def test_a_value_that_is_held_below_high_keeps_its_gradient():
    low = torch.tensor(2.0**24 - 2, requires_grad=True)
    random.uniform(50, low, 2.0**24, seed=0).sum().unwrap().backward()
    assert low.grad.item() == pytest.approx((1 - units(0, 50)).sum(), rel=1e-5)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")  # by PyTorch itself
def test_a_parameter_carries_its_tangent():
    with torch.autograd.forward_ad.dual_level():
        high = torch.autograd.forward_ad.make_dual(torch.tensor(2.0), torch.tensor(1.0))
        drawn = random.uniform(3, 0.0, high, seed=0).unwrap()
        tangent = torch.autograd.forward_ad.unpack_dual(drawn).tangent
    np.testing.assert_allclose(tangent, units(0, 3), rtol=1e-6)
