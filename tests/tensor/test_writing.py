"""Mutability, views, and the in-place twins."""

import operator

import numpy as np
import pytest
import torch
from cases import CASES
from numpy.lib.stride_tricks import as_strided
from support import SHARED_MEMORY, assert_tensor, assert_values, dtypes_for, on_backend

import rawt

TWIN_CASES = [
    case
    for case in CASES
    if hasattr(rawt.RawTensor, f"{case.op}_")
    and case.op != "matmul"
    and hasattr(case.args[0], "shape")
]
shared_memory = pytest.mark.rawt_backends(*SHARED_MEMORY)


@pytest.mark.thorough(on="jax")
@pytest.mark.parametrize("case", TWIN_CASES, ids=lambda case: case.op)
def test_twin_stores_the_ordinary_result(case, backend, native_kernels, thorough):
    for dtype in dtypes_for(backend, thorough, case.kinds):
        args, options = case.arguments(dtype)
        t, (rest, named) = backend.tensor(args[0]), on_backend(backend, (args[1:], options))
        method, before = getattr(t, f"{case.op}_"), t.unwrap()
        if case.gives == ["float"] and t.dtype.kind in "biu":
            with pytest.raises(rawt.DTypeError, match=f"{case.op}_"):
                method(*rest, **named)
            assert_tensor(t, args[0], dtype, backend)
            continue
        assert method(*rest, **named) is t
        assert t.dtype.name == dtype
        assert_values(
            t,
            case.expected(args, options)[0].astype(args[0].dtype if t.dtype.kind != "f" else float),
        )
        assert t.unwrap() is before or backend.label not in SHARED_MEMORY


@pytest.mark.parametrize(
    "name", "add sub mul floordiv mod pow and or xor lshift rshift matmul".split()
)
def test_operators_in_all_three_forms(name, backend):
    first, second = np.array([[7, 2], [3, 4]], np.int32), np.array([[1, 2], [3, 1]], np.int32)
    plain, augmented = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    t = backend.tensor(first)
    assert_tensor(plain(t, backend.array(second)), plain(first, second), "int32", backend)
    reflected = getattr(t, f"__r{name}__")(backend.array(second))
    assert_tensor(reflected, plain(second, first), "int32", backend)
    assert augmented(t, backend.tensor(second)) is t
    assert_tensor(t, plain(first, second), "int32", backend)


WRITES = {
    "assignment": lambda t: t.__setitem__(0, 1),
    "augmented": lambda t: t.__iadd__(1),
    "exp_": lambda t: t.exp_(),
    "fill_": lambda t: t.fill_(1),
    "copy_": lambda t: t.copy_(rawt.ones(())),
    "uniform_": lambda t: t.uniform_(),
    "normal_": lambda t: t.normal_(),
    "integers_": lambda t: t.integers_(1, 5),
    "matmul_": lambda t: t.matmul_(rawt.ones((2, 2))),
    "add_slice_": lambda t: t.add_slice_((0, 0), rawt.ones((1, 1))),
    "scatter_into_": lambda t: t.scatter_into_(rawt.asarray([0]), 1),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_immutable_tensors_refuse_every_write(write, backend):
    array = backend.array(np.zeros((2, 2), np.float32))
    frozen = [rawt.wrap(array), rawt.RawTensor(array), rawt.asarray(array).set_mutable(False)]
    for t in [
        *frozen,
        frozen[0].T,
        frozen[0][:],
        rawt.asarray(frozen[0]),
        rawt.reshape(array, (2, 2)),
    ]:
        with pytest.raises(rawt.ImmutableError, match=r"\(2, 2\).*clone.*set_mutable"):
            write(t)
    assert not frozen[0].any()


def test_broadcasts_can_never_be_written(backend):
    stretched = rawt.ones(2).broadcast_to((3, 2))
    for t in (stretched, stretched[0], rawt.wrap(stretched), rawt.broadcast_arrays(stretched)[0]):
        with pytest.raises(rawt.ImmutableError):
            t.set_mutable(False).set_mutable()
    assert stretched.clone().is_mutable


@shared_memory
def test_read_only_memory_and_native_broadcasts_stay_immutable(backend):
    arrays = [rawt.ones(2).broadcast_to((3, 2)).unwrap(), np.frombuffer(b"abcd", np.uint8)]
    for array in arrays:
        assert not rawt.asarray(array).is_mutable
        with pytest.raises(rawt.ImmutableError, match="wrap"):
            rawt.wrap(array, mutable=True)


@pytest.mark.parametrize(
    ("shape", "steps", "overlaps"),
    [
        ((4, 4), (1, 1), True),
        ((3, 3), (2, 1), True),
        ((4, 3), (3, 2), False),
        ((3, 4), (3, 2), True),
    ],
)
def test_memory_whose_cells_overlap_is_immutable(shape, steps, overlaps):
    for array in (
        torch.zeros(20).as_strided(shape, steps),
        as_strided(np.zeros(20), shape, np.multiply(steps, 8)),
    ):
        t = rawt.asarray(array)
        if overlaps:
            with pytest.raises(rawt.ImmutableError):
                t += 1
            with pytest.raises(rawt.ImmutableError, match="overlap"):
                t.set_mutable()
        else:
            t += 1
        assert (array == int(not overlaps)).all()


def test_the_flag_belongs_to_one_tensor(backend):
    t = rawt.wrap(backend.array([1, 2], "int32"))
    earlier = t[:1]
    assert t.set_mutable() is t
    assert (t.is_mutable, earlier.is_mutable, t[:1].is_mutable) == (True, False, True)


VIEWS = [
    lambda t: t[0, 0],
    lambda t: t[:, ::2],
    lambda t: t.get_slice([(0, 0, 1), (0, 1, 0)]),
    lambda t: t.T,
    lambda t: t[None].squeeze(),
    lambda t: t.expand_dims(1),
    lambda t: t.split([1, 2], axis=1)[0],
    lambda t: t[0].unstack()[0],
    lambda t: t.real,
    lambda t: t.imag,
    lambda t: t.reshape((3, 2)),
    lambda t: t.flatten(),
    lambda t: rawt.asarray(t.unwrap() if t.backend not in ("jax", "dask") else t),
]
COPIES = [
    lambda t: t[::-1],
    lambda t: t[:1, 0:1][::-1],
    lambda t: t[[0]],
    lambda t: t[True],
    lambda t: +t,
    lambda t: t.roll(0),
    lambda t: t.tile((1, 1)),
    lambda t: t.pad([(0, -1)]),
    lambda t: t.diff(n=0),
    lambda t: t.reshape((6,), copy=True),
    lambda t: t.undilate((1, 1)),
    lambda t: t.astype(t.dtype),
    lambda t: t.real.max_pool1d(1),
    lambda t: rawt.concat([t]),
]


@pytest.mark.rawt_backends(skip=["strict"])
@pytest.mark.parametrize("make", VIEWS + COPIES)
def test_which_results_share_memory(make, backend, native_kernels):
    t = rawt.zeros((2, 3), dtype=rawt.complex64)
    result = make(t).fill_(1)
    assert bool(result.all())
    assert bool(t.any()) == (make in VIEWS)


def test_a_reduction_is_a_writable_tensor(backend):
    total = rawt.ones(3).sum()
    total[...] = 0
    assert_tensor(total, 0, "float32", backend)


@pytest.mark.parametrize("size", [4, 400_000])
def test_overlap_behaves_as_if_the_source_were_copied(size, backend, native_kernels):
    host = np.arange(size, dtype=np.float32) % 1000
    t = backend.tensor(host)
    t[1:] = t[:-1]
    assert_tensor(t, np.r_[host[:1], host[:-1]], "float32", backend)
    for alpha in (1, 2):
        t = backend.tensor(host)
        tail = t[1:].add_(t[:-1], alpha=alpha)
        assert_tensor(tail, host[1:] + alpha * host[:-1], "float32", backend)
    t = backend.tensor(host)
    t[rawt.arange(size - 1, -1, -1)] = t
    assert_tensor(t, host[::-1], "float32", backend)
    assert_tensor(t.subtract_(t[0]), host[::-1] - host[-1], "float32", backend)


def test_large_twins_run_in_blocks_with_broadcasting(backend, native_kernels):
    rng = np.random.default_rng(0)
    host, row, column = (rng.normal(size=s).astype(np.float32) for s in [(900, 700), 700, (900, 1)])
    t = backend.tensor(host)
    t.add_(backend.array(row), alpha=3).clip_(min=backend.array(column)).sigmoid_()
    assert_values(t, 1 / (1 + np.exp(-np.maximum(host + 3 * row, column))))


def test_what_a_write_may_store(backend):
    t = backend.tensor([1, 2], "int8")
    t += backend.tensor([255, 0], "uint8")
    t[1] = 3.0
    assert_tensor(t, [0, 3], "int8", backend)
    t[:] = [4.0, 5]
    assert_tensor(t.less_(5), [1, 0], "int8", backend)
    assert_tensor(rawt.zeros(1, dtype=rawt.bool).fill_(1), [True], "bool", backend)


@pytest.mark.parametrize(
    ("write", "error"),
    [
        (lambda t: t.fill_(0.5), rawt.DTypeError),
        (lambda t: t.fill_(2**40), OverflowError),
        (lambda t: t.add_(0.5), rawt.DTypeError),
        (lambda t: t.__itruediv__(1), rawt.DTypeError),
        (lambda t: t.copy_(rawt.ones(3)), rawt.DTypeError),
        (lambda t: t.__setitem__(slice(0, 2), [1, 2.5]), rawt.DTypeError),
        (lambda t: t.add_(rawt.ones((2, t.size), like=t)), rawt.ShapeError),
        (lambda t: t.copy_(t[:2]), rawt.ShapeError),
        (lambda t: t.__setitem__([0, 1], t[:3]), rawt.ShapeError),
        (lambda t: t.__setitem__([0, t.size], 7), IndexError),
        (lambda t: t.scatter_into_(rawt.asarray([0, t.size]), 7), IndexError),
        (lambda t: t.pow_(rawt.arange(t.size - 2, -2, -1, like=t)), ValueError),
        (lambda t: t.uniform_(), rawt.DTypeError),
    ],
)
@pytest.mark.parametrize("size", [3, 400_000])
@pytest.mark.rawt_backends(skip=["dask"])  # there, checks on values wait for compute
def test_a_write_that_raises_changes_nothing(write, error, size, backend, native_kernels):
    t = rawt.full(size, 2, dtype=rawt.int32)
    with pytest.raises(error):
        write(t)
    assert_tensor(t, np.full(size, 2), "int32", backend)


@pytest.mark.rawt_backends("jax", "dask")
def test_without_shared_storage_only_the_written_tensor_changes(backend):
    array = backend.array([1, 2, 3], "int32")
    t = rawt.wrap(array, mutable=True)
    t[0] = 9
    t += 1
    assert (t.tolist(), np.asarray(array).tolist()) == ([10, 3, 4], [1, 2, 3])


@pytest.mark.rawt_backends("jax", "dask")
def test_without_shared_storage_copies_are_still_copies_and_numpy_cannot_write(backend):
    array = backend.array([1, 2, 3], "int32")
    for result in (rawt.clone(array), rawt.concat([array]), rawt.roll(array, 0)):
        assert result.unwrap() is not array
        with pytest.raises(rawt.BackendError, match="scatter_into_"):
            np.bitwise_or.at(result, [0], 5)


def test_a_tensor_from_inference_mode_is_read_only_outside_it():
    with torch.inference_mode():
        sealed = rawt.zeros(2, backend="torch").add_(1).unwrap()
    with pytest.raises(rawt.ImmutableError):
        rawt.wrap(sealed, mutable=True)
