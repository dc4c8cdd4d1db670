"""A call that finds a plan, or leaves a check to the library, does what a first call does."""

import tracemalloc

import numpy as np
import pytest
import torch
from support import assert_tensor, values
from torch.utils.checkpoint import checkpoint

import rawt

twice = range(2)


@pytest.mark.parametrize(
    "call",
    [
        lambda t: t / t,
        lambda t: t * 0.5,
        lambda t: t.exp(),
        lambda t: rawt.where(t > 1, 1, 0.5),
        lambda t: rawt.where(t.astype("float32"), 1, 0.5),
    ],
)
@pytest.mark.rawt_backends("numpy", "torch", "dask", "jax")
def test_a_plan_follows_the_default_float(call, backend):
    t = backend.tensor([1, 2], "int32")
    for name in ("float32", "float16", "float32", "float16"):
        with rawt.config(default_float=name):
            assert call(t).dtype == name == rawt.wrap(call(t).unwrap()).dtype


@pytest.mark.rawt_backends("jax")
def test_a_plan_follows_jaxs_64_bit_mode(backend):
    from jax import config

    signed, unsigned = backend.tensor([1], "int8"), backend.tensor([2], "uint32")
    for is_on in (False, True, False):
        config.update("jax_enable_x64", is_on)
        assert (signed + unsigned).dtype == ("int64" if is_on else "int32")
        assert ((signed > 0) + 1).dtype == ("int64" if is_on else "int32")


def test_each_number_is_read_afresh(backend):
    small, floats = backend.tensor([0, 200], "uint8"), backend.tensor([2.0**24, -1], "float32")
    for _ in twice:
        assert [(small > n).tolist() for n in (0, -1, 300)] == [[0, 1], [1, 1], [0, 0]]
        assert [(floats == n).tolist()[0] for n in (2**24, 2**24 + 1)] == [True, False]
        assert [small.clip(n, 300).tolist() for n in (5, -5)] == [[5, 200], [0, 200]]
        assert [rawt.add(floats, floats, alpha=n).tolist()[1] for n in (2, 3)] == [-3, -4]
        signs = [rawt.copysign(floats, zero).signbit().tolist()[0] for zero in (0, -0.0, 0.0)]
        assert signs == [False, True, False]
        assert (small + 1).tolist() == [1, 201]
        with pytest.raises(OverflowError, match=r"^add: 256 does not fit uint8"):
            small + 256
        with pytest.raises(OverflowError, match=r"^where: 256 does not fit uint8"):
            rawt.where(small, small, 256)
        with pytest.raises(OverflowError, match=r"^multiply: 10+ does not fit"):
            floats * 10**400


REFUSED = {
    "add": (rawt.ShapeError, lambda a: a + a.T),
    "less": (rawt.ShapeError, lambda a: a.astype("int32") < a.T),
    "where": (rawt.ShapeError, lambda a: rawt.where(a > 0, a.T, 0)),
    "add_": (rawt.ShapeError, lambda a: a.add_(a.T)),
    "matmul": (rawt.ShapeError, lambda a: a @ a),
    "concat": (rawt.ShapeError, lambda a: rawt.concat([a, a.T])),
    "concat, an empty vector": (rawt.ShapeError, lambda a: rawt.concat([a, a[0, :0]])),
    "reshape": (rawt.ShapeError, lambda a: a.reshape((4, -1))),
    "reshape, below -1": (rawt.ShapeError, lambda a: a.reshape((2, -2))),
    "reshape, a float": (ValueError, lambda a: a.reshape((2, 3.0))),
    "index": (IndexError, lambda a: a[2]),
    "index, two ellipses": (IndexError, lambda a: a[..., 0, ...]),
    "index, a float bound": (IndexError, lambda a: a[:1.0]),
    "index, a vector": (IndexError, lambda a: a[[0, 2]].tolist()),
    "index, nothing selected": (IndexError, lambda a: a[[0, 2], :0].tolist()),
    "assignment, no cells": (IndexError, lambda a: a.__setitem__(([0, 2], slice(0)), 1)),
    "take": (IndexError, lambda a: a.take(rawt.asarray([3]), axis=1).tolist()),
    "assignment": (rawt.ShapeError, lambda a: a.__setitem__(0, a[:, 0])),
    "assignment, one row": (IndexError, lambda a: a.__setitem__(2, 0)),
}


@pytest.mark.rawt_backends(skip=["dask"])
@pytest.mark.parametrize("name", REFUSED)
def test_the_error_is_rawts_own_every_time(name, backend):
    a, (error, call) = backend.tensor(np.ones((2, 3), "f4")), REFUSED[name]
    for _ in twice:
        with pytest.raises(error, match=f"^{name.split(',')[0]}: "):
            call(a)
    assert a.tolist() == [[1, 1, 1]] * 2


@pytest.mark.rawt_backends(skip=["dask"])
def test_a_bad_index_among_good_ones_writes_nothing(backend, native_kernels):
    t = backend.tensor(np.ones(3, "f4"))
    with pytest.raises(IndexError, match=r"^assignment: "):
        t[backend.tensor([0, 1, 3])] = 0
    assert t.tolist() == [1, 1, 1]


def test_an_absurd_broadcast_is_refused_once_it_has_a_plan(backend):
    one = backend.tensor([[1.0]], "float32")
    assert (one + one).tolist() == [[2]]
    tall = one.broadcast_to((10**8, 1))
    with pytest.raises(rawt.ShapeError, match=r"^add: .* GiB"):
        tall + tall.T


def test_a_bound_far_out_of_range_is_quiet(backend):
    t = backend.tensor([1, 2], "int32")
    assert t[-(2**63) : 2**70].tolist() == [1, 2]


def test_checkpointing_can_stop_a_recomputation():
    """PyTorch stops it by an exception, which nothing may swallow."""
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    for function in (lambda a: a * a, lambda a: a @ a):
        for _ in twice:
            result = checkpoint(rawt.portable(function), x, use_reentrant=False)
            gradients = (torch.autograd.grad(y.sum(), x)[0] for y in (result, function(x)))
            assert torch.equal(*gradients)


@pytest.mark.parametrize(
    "write",
    [
        lambda t, at: t.__setitem__(at, 0.0),
        lambda t, at: t.__setitem__(at.astype("uint8"), t[:1]),
        lambda t, at: t.scatter_into_(at, 0.0),
    ],
)
def test_autograd_sees_a_write_through_indices(write):
    weights, data = torch.ones(2, requires_grad=True), torch.ones(2)
    total = (weights * data).sum()
    write(rawt.asarray(data), rawt.asarray(torch.tensor([1])))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


def test_a_number_met_in_inference_mode_is_still_fit_for_autograd():
    x = torch.ones(2, requires_grad=True)
    with torch.inference_mode():
        3.5 * rawt.wrap(torch.ones(2))
    (3.5 * rawt.wrap(x)).sum().unwrap().backward()
    assert x.grad.tolist() == [3.5, 3.5]


@pytest.mark.rawt_backends("numpy", "torch")
def test_no_result_shares_a_kept_number(backend):
    first = rawt.where(backend.tensor(True), 2.5, 0.0)
    first += 1
    assert_tensor(rawt.where(backend.tensor(True), 2.5, 0.0), 2.5, "float32", backend)
    assert values(first) == 3.5


@pytest.mark.rawt_backends("numpy", "torch")
def test_caches_do_not_grow_with_numbers_or_shapes(backend):
    def work(numbers):
        for n in numbers:
            t = rawt.zeros((2, n))
            ((n + 0.5) * t > n).reshape((n, 2))[n - 1 :].sum(axis=0)

    work(range(1, 300))
    tracemalloc.start()
    work(range(300, 4000))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 300_000  # keeping something for each would take twice that


@pytest.mark.rawt_backends("numpy", "torch")
def test_rounding_back_to_a_half_is_quiet(backend):
    t = backend.tensor([300], "float16")
    assert (t**t).tolist() == (t**2).tolist() == [np.inf]


def test_a_tensor_can_still_be_resized_after_an_indexed_write_or_a_search():
    arrays = [torch.arange(40.0), torch.tensor([3]), torch.tensor([3.5])]
    t, at, value = map(rawt.asarray, arrays)
    t[at] = value
    assert t.searchsorted(value).tolist() == [3]
    assert [len(array.resize_(100)) for array in arrays] == [100] * 3


def test_top_k_exports_with_a_dynamic_batch():
    class Best(torch.nn.Module):
        def forward(self, x):
            return rawt.wrap(x).top_k(2).values.unwrap()

    batch = {"x": {0: torch.export.Dim("batch")}}
    program = torch.export.export(Best(), (torch.rand(3, 6),), dynamic_shapes=batch)
    x = torch.rand(200, 6)
    assert torch.equal(program.module()(x), x.topk(2).values)
