"""A write through a view reaches its base and the other views, on every backend as on NumPy."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
import torch
from support import values

import rawt

# Each as rawt spells it and as NumPy does, of an array of shape (2, 3, 4).
VIEWS = {
    "row": (lambda t: t[1], lambda a: a[1]),
    "element": (lambda t: t[1][2][3], lambda a: a[1, 2, 3, ...]),
    "slices": (lambda t: t[None, :, 1:, ::2], lambda a: a[None, :, 1:, ::2]),
    "get_slice": (lambda t: t.get_slice([(0, 0, 1), (1, 2, 0), (0, 3, 0)]), lambda a: a[0, 1:]),
    "T": (lambda t: t[0].T, lambda a: a[0].T),
    "mT": (lambda t: t.mT, lambda a: a.mT),
    "transpose": (lambda t: t.transpose(2, 0, 1), lambda a: a.transpose(2, 0, 1)),
    "moveaxis": (lambda t: rawt.moveaxis(t, 0, 2)[1:], lambda a: np.moveaxis(a, 0, 2)[1:]),
    "reshape": (lambda t: t.reshape((4, 6))[1:3], lambda a: a.reshape(4, 6)[1:3]),
    "flatten": (lambda t: t.flatten()[5:], lambda a: a.reshape(-1)[5:]),
    "evenly spaced": (lambda t: t[..., 1].reshape(-1), lambda a: a[..., 1].reshape(-1)),
    "copying reshape": (lambda t: t.mT.reshape(-1), lambda a: a.mT.reshape(-1)),
    "squeeze": (lambda t: t.mT[:1].squeeze().expand_dims(1), lambda a: a.mT[0][:, None]),
    "split": (lambda t: t.split([1, 3], axis=2)[1], lambda a: a[..., 1:]),
    "unstack": (lambda t: t.unstack(axis=1)[2], lambda a: a[:, 2]),
    "detach": (lambda t: t.detach()[0], lambda a: a[0]),
    "real": (lambda t: t.real, lambda a: a.real),
    "wrap": (lambda t: rawt.wrap(t, mutable=True), lambda a: a),
    "RawTensor": (lambda t: rawt.RawTensor(t).set_mutable(), lambda a: a),
    "reversed, a copy": (lambda t: t[::-1], lambda a: a[::-1].copy()),
}


def both(backend):
    host = np.arange(24, dtype="float32").reshape(2, 3, 4)
    return backend.tensor(host), host.copy()


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_shares_writes_both_ways(backend, name):
    (t, host), (take, expected) = both(backend), VIEWS[name]
    view, wanted = take(t), expected(host)
    sibling, stretched = t[:, 1:], t[1].broadcast_to((2, 3, 4))
    view += 100
    wanted += 100
    np.testing.assert_array_equal(values(t), host)
    t[1] = -t[1]
    host[1] = -host[1]
    np.testing.assert_array_equal(values(view), wanted)
    np.testing.assert_array_equal(values(sibling), host[:, 1:])
    np.testing.assert_array_equal(values(stretched), np.broadcast_to(host[1], (2, 3, 4)))


def test_every_kind_of_write_lands(backend):
    t = rawt.zeros((6, 2))
    t[0][1] = 5
    t[1][rawt.asarray([True, False])] = 6
    t[2].fill_(7)
    t[3].scatter_into_(rawt.asarray([1, 1]), 4.0, reduce="add")
    t[4].add_slice_([1], rawt.ones(1))
    for row in t[5:]:
        row.uniform_(2, 3, seed=0).floor_()
    assert t.tolist() == [[0, 5], [6, 0], [7, 7], [0, 8], [0, 1], [2, 2]]


def test_the_parts_of_a_complex_tensor(backend):
    z = backend.tensor([1 + 2j, 3 + 4j], "complex64")
    real = z.real
    z.imag[0] = np.inf
    real.add_(1)
    assert z.tolist() == [complex(2, np.inf), 4 + 4j]


def test_views_share_writes_after_their_base_has_gone(backend):
    t = rawt.zeros(4)
    first, second = t[:3], t[2:]
    del t
    first.fill_(1)
    assert pickle.loads(pickle.dumps(second)).tolist() == [1, 0]


@pytest.mark.rawt_backends("jax", "dask")
def test_random_chains_of_views(backend, thorough):
    rng = np.random.default_rng(0)
    for _ in range(60 if thorough else 3):
        pairs = [both(backend)]
        for turn in range(10):
            t, host = pairs[rng.integers(len(pairs))]
            axis, choice = int(rng.integers(host.ndim)), rng.integers(4)
            if choice == 0:
                order = rng.permutation(host.ndim).tolist()
                pairs.append((t.permute_dims(order), host.transpose(order)))
            elif choice == 1:
                start, step = int(rng.integers(host.shape[axis])), int(rng.integers(1, 3))
                key = (*(slice(None),) * axis, slice(start, None, step))
                pairs.append((t[key], host[key]))
            elif choice == 2:
                shape = (2, -1) if host.size % 2 == 0 and axis else (-1,)
                pairs.append((t.reshape(shape), host.reshape(shape)))
            else:
                t[0] = host[0] = 100 + turn
        for t, host in pairs:
            np.testing.assert_array_equal(values(t), host)


@pytest.mark.rawt_backends("jax", "dask")
def test_a_reshape_without_a_copy_is_a_view_or_an_error(backend):
    t = rawt.zeros((2, 3))
    t.reshape((6,), copy=False)[4] = 1
    assert t.tolist() == [[0, 0, 0], [0, 1, 0]]
    with pytest.raises(ValueError, match="needs a copy"):
        t.T.reshape((6,), copy=False)


@pytest.mark.rawt_backends("jax")
def test_a_lone_view_does_not_keep_its_base(backend):
    t = rawt.ones((3, 4))
    base, view = weakref.ref(t.unwrap()), t.T
    del t
    gc.collect()
    assert base() is None
    assert view.fill_(2).sum().item() == 24


@pytest.mark.rawt_backends("jax")
def test_threads_write_to_their_own_parts(backend):
    t = rawt.zeros((8, 2))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pair: pair[1].fill_(pair[0]), enumerate(t.unstack())))
    assert t[:, 1].tolist() == list(range(8))


@pytest.mark.rawt_backends("jax")
def test_views_under_jit_and_grad(backend):
    @rawt.portable
    def loss(x):
        t = x * 2
        column = t[:, 0]
        t[1][0] = x[0, 1] ** 2
        t.detach()[0, 1] = 1
        return (column * 3).sum() + t[0, 1]

    host = np.float32([[1, 2], [3, 4]])
    leaf = torch.tensor(host, requires_grad=True)
    loss(leaf).backward()
    for function in (jax.value_and_grad(loss), jax.jit(jax.value_and_grad(loss))):
        value, gradient = function(backend.array(host))
        assert (value, gradient.tolist()) == (19, leaf.grad.tolist())


@pytest.mark.rawt_backends("jax")
def test_a_view_first_read_under_jit_keeps_no_tracer(backend):
    t = rawt.zeros(2)
    view = t[:1]
    t.fill_(3)
    assert jax.jit(rawt.portable(lambda x: x + view))(backend.array([1.0])).tolist() == [4]
    assert view.tolist() == [3]


@pytest.mark.parametrize("operator", "+ - * / // % ** & | ^ << >>".split())
@pytest.mark.rawt_backends("numpy", "torch", "cupy", "torch-cuda")
def test_an_augmented_assignment_writes_to_a_bare_array(backend, operator):
    dtype = "float32" if operator == "/" else "int64"
    names = {"bare": backend.array([7, 12], dtype), "t": backend.tensor([2, 3], dtype)}
    expected, target = {"bare": np.array([7, 12], dtype), "t": np.array([2, 3])}, names["bare"]
    for scope in (names, expected):
        exec(f"bare {operator}= t", scope)
    assert names["bare"] is target
    assert target.tolist() == expected["bare"].tolist()


def test_a_step_of_descent_changes_the_model():
    model = torch.nn.Linear(2, 2)
    before = [p.tolist() for p in model.parameters()]
    with torch.no_grad():
        for p in model.parameters():
            p -= rawt.ones(p.shape, like=p)
    for p, old in zip(model.parameters(), before):
        np.testing.assert_array_equal(p.detach(), np.float32(old) - 1)


def test_a_refused_write_to_a_bare_tensor_does_not_rebind_it():
    bare = torch.tensor([1, 2])
    with pytest.raises(RuntimeError, match="cannot be stored"):
        bare += rawt.asarray([0.5, 0.5], backend="torch")
    assert bare.tolist() == [1, 2]
