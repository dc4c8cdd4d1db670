"""Sliding windows and the convolution of vectors, against NumPy."""

import numpy as np
import pytest
import scipy.signal
from peaks import MIB, numpy_peak, torch_peak
from support import assert_values, values

import rawt

windows = np.lib.stride_tricks.sliding_window_view
MODES = ("full", "same", "valid")
KEYS = [
    np.s_[::3],
    np.s_[1:, 2::4],
    np.s_[-1],
    np.s_[:, 1::2, 1:],
    np.s_[2, None, 5, :, ::2],
    np.s_[..., 1],
    np.s_[4:2],
    np.s_[..., 3:3],
    np.s_[::-2, 1],
    np.s_[[0, 3], 1:],
]


def normal(*shape, dtype="float32"):
    rng = np.random.default_rng(shape)
    x = rng.normal(size=shape)
    return (x + 1j * rng.normal(size=shape) if "complex" in dtype else x).astype(dtype)


@pytest.mark.parametrize("transform", [lambda f: f, rawt.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(("sizes", "axes"), [((3, 4), None), ((2, 5), (1, 1))])
@pytest.mark.thorough(on="jax")
def test_slices_of_windows(sizes, axes, transform, backend):
    def slices(x, view):
        return [view(x, sizes, axes)[key] for key in KEYS] + [
            view(x, sizes, axes)[1::2][:, ::3][1:]
        ]

    host = np.arange(117, dtype="int32").reshape(9, 13)
    found = transform(lambda x: slices(x, rawt.sliding_window_view))(backend.tensor(host))
    for got, wanted in zip(found, slices(host, windows), strict=True):
        assert_values(got, wanted)


def test_windows_see_later_writes_and_take_none(backend):
    x = backend.tensor([0, 1, 2, 3, 4], "int32")
    every = x.sliding_window_view(2)
    frames, turned = every[::2], every.T
    assert frames.tolist() == [[0, 1], [2, 3]]
    x[2] = 9
    assert frames.tolist() == every[::2].tolist() == [[0, 1], [9, 3]]
    assert turned.tolist() == [[0, 1, 9, 3], [1, 9, 3, 4]]
    for view in (every, frames, x.sliding_window_view((), ())):
        with pytest.raises(rawt.ImmutableError):
            view[0] = 1


@pytest.mark.parametrize("transform", [lambda f: f, rawt.jit], ids=["eager", "jit"])
def test_only_the_frames_that_are_used_take_memory(transform, backend):
    """All of the windows would take 360 GB."""

    def totals(x):
        every = x.sliding_window_view(10**5)
        assert (len(every), every.shape, every.ndim) == (900_001, (900_001, 10**5), 2)
        return every[:: 10**5].sum(axis=1)

    x = rawt.asarray(np.ones(10**6, "float32"), backend=backend.name, device=backend.device)
    assert transform(totals)(x).tolist() == [10**5] * 10
    assert_values(rawt.grad(lambda x: totals(x).sum())(x), np.ones(10**6))


@pytest.mark.rawt_backends("torch")
def test_pytorchs_gradient_of_frames_is_as_small(backend):
    x = rawt.ones(2**16).unwrap().requires_grad_()
    frames = rawt.sliding_window_view(x, 512)[::128]
    assert torch_peak(frames.square().sum().unwrap().backward)[1] < 8 * MIB  # of 127
    assert x.grad[[0, 128, 1000]].tolist() == [2, 4, 8]


@pytest.mark.rawt_backends("numpy", "torch")
def test_the_gradient_of_moving_sums_copies_no_windows(backend):
    x, peak = rawt.ones(2**16), torch_peak if backend.name == "torch" else numpy_peak
    slope = rawt.grad(lambda x: x.sliding_window_view(512).mean(axis=1).sum())
    slope(x)
    found, held = peak(lambda: slope(x))
    assert held < 8 * MIB  # of 127
    assert_values(found, np.convolve(np.ones(2**16 - 511), np.ones(512)) / 512)


@pytest.mark.rawt_backends("jax")
@pytest.mark.parametrize(("name", "axis"), [("sum", 0), ("max", 1), ("mean", 0), ("std", 1)])
def test_a_reduction_copies_few_windows_at_a_time(name, axis, backend):
    import jax

    def reduced(x):
        return getattr(x.sliding_window_view(500)[::2], name)(axis=axis)

    host = normal(2**16)
    x, wanted = backend.array(host), getattr(windows(host.astype(float), 500)[::2], name)(axis)
    assert_values(reduced(rawt.wrap(x)), wanted)
    for function in (rawt.portable(reduced), rawt.jit(reduced)):
        compiled = jax.jit(function).lower(x).compile()
        assert compiled.memory_analysis().temp_size_in_bytes < 24 * MIB  # of 62
    assert_values(rawt.wrap(compiled(x)), wanted)


@pytest.mark.thorough(on="jax")
@pytest.mark.parametrize(("size", "hop"), [(5, 1), (5, 2), (3, 7), (20, 1), (18, 4), (23, 50)])
@pytest.mark.thorough(on="jax")
def test_the_gradient_adds_the_overlaps(size, hop, backend, native_kernels):
    weights, wanted = normal(*windows(np.empty((23, 2)), size, 0)[::hop].shape), np.zeros((23, 2))
    for place, frame in enumerate(weights):
        wanted[place * hop : place * hop + size] += frame.T
    slope = rawt.grad(lambda x, w: (x.sliding_window_view(size, 0)[::hop] * w).sum())
    assert_values(slope(backend.tensor(normal(23, 2)), backend.tensor(weights)), wanted)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: x.sliding_window_view(2), rawt.ShapeError, "one size for each axis"),
        (lambda x: x.sliding_window_view((3, 3), (1, 1)), rawt.ShapeError, "does not fit"),
        (lambda x: x.sliding_window_view(-1, 0), rawt.ShapeError, "window_shape"),
        (lambda x: x.sliding_window_view(1.5, 0), ValueError, "must be an int"),
        (lambda x: x.sliding_window_view(1, 2), IndexError, "axis 2"),
        (lambda x: x.sliding_window_view(2, 1)[2], IndexError, "index 2"),
        (lambda x: x.convolve(x[0]), rawt.ShapeError, r"convolve: a has shape \(2, 4\)"),
        (lambda x: x[0].convolve(x[0, :0]), rawt.ShapeError, "convolve: v .* at least one"),
        (lambda x: x[0].convolve(x[0], "wrap"), ValueError, "convolve: mode"),
    ],
)
def test_bad_arguments(call, error, words, backend):
    with pytest.raises(error, match=words):
        call(rawt.ones((2, 4)))


def whole(backend, host):
    """On Dask, in few chunks."""
    t = rawt.asarray(host, backend=backend.name, device=backend.device)
    return rawt.wrap(t.unwrap().rechunk(2500)) if backend.name == "dask" else t


@pytest.mark.thorough(on="jax")
@pytest.mark.thorough(on=("dask", "strict"), mode="valid")
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("n", "m", "dtype"),
    [
        (9000, 200, "float32"),
        (1200, 1201, "complex64"),
        (100, 9000, "float32"),
        (5000, 300, "int32"),
    ],
)
def test_long_vectors(n, m, dtype, mode, backend, native_kernels):
    a, v = (
        (normal(size) * 2**28).astype(dtype) if dtype == "int32" else normal(size, dtype=dtype)
        for size in (n, m)
    )
    wide = dtype if dtype == "int32" else np.result_type(dtype, float)
    for function in (np.convolve, np.correlate):
        found = function(whole(backend, a), whole(backend, v), mode)
        assert found.dtype == dtype
        assert_values(found, function(a.astype(wide), v.astype(wide), mode))


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("taps", [33, 300])
@pytest.mark.parametrize("mode", MODES)
def test_the_pieces_of_a_very_long_vector_join(taps, mode, backend):
    a, v = normal(2**18 + 777, dtype="float64"), normal(taps, dtype="float64")
    a[[5, 2**17 - 1, -1]] = np.inf, np.nan, -np.inf
    with np.errstate(all="ignore"):
        assert_values(backend.tensor(a).convolve(backend.tensor(v), mode), np.convolve(a, v, mode))


@pytest.mark.parametrize("spoilt", ["a", "v", "av"])
@pytest.mark.parametrize("odd", [[np.inf, np.inf], [np.inf, -np.inf], [np.nan, -np.inf]])
@pytest.mark.thorough(on="jax")
def test_an_inf_or_nan_reaches_only_its_own_sums_in_a_transform(odd, spoilt, backend):
    a, v = abs(normal(6000)), abs(normal(200))
    a[3000], a[4000], v[150] = 0, -1, -1
    if "a" in spoilt:
        a[[1000, 1100]] = odd
    if "v" in spoilt:
        v[[30, 100]] = odd
    with np.errstate(all="ignore"):
        wanted = np.convolve(a.astype(float), v)
    assert np.isfinite(wanted).any() and np.isinf(wanted).any()
    for function in (rawt.convolve, rawt.jit(rawt.convolve)):
        assert_values(function(whole(backend, a), whole(backend, v)), wanted)


@pytest.mark.parametrize(("first", "second"), [(1e37, 1e-3), (1e-3, 1e37), (1e17, 1e18)])
@pytest.mark.thorough(on="jax")
def test_a_transform_does_not_overflow(first, second, backend):
    a, v = np.full(6000, first, "float32"), np.full(200, second, "float32")
    assert_values(whole(backend, a).convolve(whole(backend, v)), np.convolve(a.astype(float), v))


@pytest.mark.thorough(on="jax")
@pytest.mark.thorough(on=("dask", "strict"), mode="valid")
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("taps", [6, 200])
def test_gradients_and_batches_of_long_vectors(taps, mode, backend):
    a, v = normal(2, 6000), normal(taps)
    g = normal(len(np.convolve(a[0], v, mode)))
    start = {"full": 0, "same": (taps - 1) // 2, "valid": taps - 1}[mode]
    padded = np.pad(g.astype(float), (start, 5999 + taps - start - len(g)))
    slopes = rawt.grad(lambda a, v, g: (a.convolve(v, mode) * g).sum(), (0, 1))
    for got, other in zip(slopes(*(whole(backend, x) for x in (a[0], v, g))), (v, a[0])):
        assert_values(got, np.correlate(padded, other))
    mapped = rawt.vmap(lambda a, v: a.convolve(v, mode), (0, None))
    found = mapped(whole(backend, a), whole(backend, v))
    assert_values(found, scipy.signal.convolve(a.astype(float), v[None], mode))


@pytest.mark.rawt_backends("torch", "jax")
def test_the_libraries_own_transforms_follow_a_long_convolution(backend):
    a, v = normal(2, 6000), normal(200)
    total = rawt.portable(lambda a, v: a.convolve(v, "valid").sum())
    if backend.name == "jax":
        import jax

        slopes = jax.jit(jax.vmap(jax.grad(total, 1), (0, None)))
    else:
        import torch

        slopes = torch.vmap(torch.func.grad(total, 1), (0, None))
    found = rawt.wrap(slopes(backend.array(a), backend.array(v)))
    assert_values(values(found), windows(a.astype(float), 200, 1).sum(1)[:, ::-1])


@pytest.mark.rawt_backends("torch")
def test_a_long_float64_filter_is_not_unfolded_whole(backend):
    """PyTorch's own kernel would take 101 times the input, and several times as long."""
    x, kernel = rawt.ones((1, 2**17), dtype="float64"), rawt.ones((1, 1, 101), dtype="float64")
    found, held = torch_peak(lambda: x.conv1d(kernel))
    assert held < 32 * MIB
    assert (found == 101).all()
