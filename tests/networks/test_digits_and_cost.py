"""Network ops keep the digits of their input, and take no more memory than they should."""

import numpy as np
import pytest
import scipy.special
import torch
from cases import networks as oracles
from support import assert_values, values
from torch.utils._python_dispatch import TorchDispatchMode

import rawt

STEPS = np.array([[[0, 10, 20], [7, 3, 5]]])


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("dtype", "offset"), [("int32", 1_700_000_000), ("uint32", 2**32 - 30), ("int64", -(2**62))]
)
def test_integers_lose_their_offset_first(dtype, offset, backend, native_kernels):
    if not backend.supports(dtype):
        pytest.skip(f"no {dtype}")
    t, labels = backend.tensor(STEPS + offset, dtype), backend.tensor([[0, 0]], "int32")
    ones, logs = backend.tensor([1, 1, 1], "float32"), scipy.special.log_softmax(STEPS, -1)
    whole = backend.tensor([offset + 1, offset + 2], dtype)
    rounded = np.float32(offset)
    with rawt.config(default_float=rawt.float32):
        pairs = [
            (t.layer_norm(), standardised(STEPS, 2)),
            (t.layer_norm(ones), standardised(STEPS, 2)),
            (t.group_norm(1), standardised(STEPS, (1, 2))),
            (t.batch_norm(whole, ones[:2], eps=0), STEPS - [[1], [2]]),
            (t.softmax(), np.exp(logs)),
            (t.log_softmax(), logs),
            (t.cross_entropy(labels), -logs[..., 0]),
        ]
        if int(rounded) == offset:
            pairs.append((t.batch_norm(ones[:2] * float(rounded), ones[:2], eps=0), STEPS))
    for got, expected in pairs:
        assert got.dtype == rawt.float32
        assert_values(got, expected)


def test_a_softmax_of_integers_takes_off_the_peak_and_not_the_first(backend):
    t = backend.tensor([-(2**31), 2**31 - 2, 2**31 - 1], "int32")
    assert_values(t.softmax(), [0, *scipy.special.softmax([0, 1])], "float32")


@pytest.mark.parametrize(
    "call",
    [
        "whole[None] @ half",
        "whole[None].linear(half[None])",
        "rawt.vecdot(whole, half)",
        "rawt.tensordot(whole, half, axes=1)",
        "rawt.einsum('i,i', whole, half)",
        "rawt.einsum(',', 3 * 2**15, half[0] / 2**11)",
        "whole[None].conv1d(half[None, None])",
        "rawt.linalg.outer(whole, half)[1, 0] - 4368 - 1",
    ],
)
def test_an_integer_is_not_rounded_to_half_first(call, backend, native_kernels):
    if not backend.supports("float16"):
        pytest.skip("no float16")
    whole, half = backend.tensor([70_000, 69_952], "int32"), backend.tensor([1, -1], "float16") / 16
    result = eval(call, {"rawt": rawt, "whole": whole, "half": half})
    assert (result.dtype, result.item()) == (rawt.float16, 3)


@pytest.mark.parametrize("value", [54321.7, 1e20])
def test_the_norm_of_a_constant_is_zero(value, backend, native_kernels):
    t = backend.tensor(np.full((1, 3, 105), value), "float32")
    assert not values(t.layer_norm()).any()
    assert not values(t.group_norm(1)).any()


@pytest.mark.rawt_backends("torch")
@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((1, 1, 4000), (4093,), {}),
        ((1, 1, 1000), (1023,), {"align_corners": True}),
        ((1, 1, 3, 1080), (3, 224), {}),
        ((1, 1, 3, 1920), (5, 1001), {"mode": "cubic"}),
        ((1, 1, 3, 3001), (2, 1777), {"antialias": True}),
    ],
)
def test_resizing_finds_exact_positions(shape, size, options, requires_grad, backend):
    x = np.random.default_rng(0).uniform(0, 1, shape).astype("f4")
    result = rawt.interpolate(torch.tensor(x, requires_grad=requires_grad), size, **options)
    expected = oracles.interpolate(torch.tensor(x).double(), size, **options)
    assert result.unwrap().requires_grad == requires_grad
    np.testing.assert_allclose(values(result), expected, rtol=0, atol=1e-6)


def test_a_long_axis_is_resized_in_runs(backend):
    x = np.random.default_rng(0).uniform(0, 1, (2, 150_001)).astype("f4")
    with rawt.config(native_kernels=False):
        result = backend.tensor(x).interpolate(300_000, mode="cubic")
    # PyTorch rounds positions to float32 to choose their elements, which the smooth kernel hides.
    expected = oracles.interpolate(torch.tensor(x).double(), (300_000,), "cubic")
    is_clear = np.abs(((np.arange(300_000) + 0.5) * 150_001 / 300_000) % 1 - 0.5) > 0.02
    assert_values(values(result)[:, is_clear], expected.numpy()[:, is_clear])


class Largest(TorchDispatchMode):
    """The bytes of the largest result of any of PyTorch's operators."""

    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.size = max(self.size, getattr(result, "nbytes", 0))
        return result


def test_resizing_makes_nothing_larger_than_its_result():
    x = torch.zeros(2**19)
    with Largest() as largest:
        result = rawt.interpolate(x, 2**20, mode="cubic")
    assert largest.size == result.unwrap().nbytes


@pytest.mark.parametrize(
    "call",
    [
        "rawt.einsum('i,j,k->ijk', *[v[: 10**5]] * 3)",
        "rawt.einsum('i,j,k->ijk', *[v[: 10**5]] * 3, optimize=False)",
        "rawt.einsum('i,j->ij', v, v)",
        "rawt.linalg.outer(v, v)",
        "rawt.tensordot(v, v, axes=0)",
        "v[:, None] @ v[None, :]",
        "v[:, None].linear(v[:, None])",
        "rawt.vecdot(v[:, None, None], v[None, :, None])",
    ],
)
@pytest.mark.rawt_backends("numpy", "torch", "jax")
def test_a_product_that_cannot_fit_is_refused(call, backend):
    with pytest.raises(rawt.ShapeError, match="GiB"):
        eval(call, {"rawt": rawt, "v": backend.tensor(np.ones(10**6, "f4"))})


@pytest.mark.parametrize(
    ("shape", "kernel"), [((1, 1, 30_000), (1, 1, 101)), ((1, 8, 200, 200), (2, 8, 3, 3))]
)
def test_a_large_float64_convolution_is_not_unfolded_whole(shape, kernel, monkeypatch):
    x, kernel = (torch.rand(sizes, dtype=torch.float64) for sizes in (shape, kernel))
    op = f"conv{len(shape) - 2}d"
    expected = getattr(torch.nn.functional, op)(x, kernel)
    monkeypatch.setattr("rawt._backends.torch.cuda.convolution", None)
    assert_values(getattr(rawt, op)(x, kernel), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"causal": True},
        {"mask": np.arange(4) < 3},
        {"mask": np.float32([0, 1, 0, -np.inf]), "causal": True},
        {"mask": np.tri(4, dtype=bool) & ~np.tri(4, k=-2, dtype=bool)},
    ],
)
def test_attention_is_not_reached_by_what_is_hidden(options, backend, native_kernels):
    rng = np.random.default_rng(0)
    q, k, v = (rng.normal(size=(heads, 4, 4)).astype("f4") for heads in (4, 2, 2))
    expected = oracles.in_torch(oracles.attention)(q, k, v, **options)
    k[0, 3, 0], v[1, 3, 2] = np.nan, np.inf
    if "mask" not in options or options["mask"].ndim == 2:  # the last query sees the last key
        expected[:2, 3], expected[2:, 3, 2] = np.nan, np.inf
    placed = {name: backend.tensor(x) if name == "mask" else x for name, x in options.items()}
    assert_values(rawt.attention(*map(backend.tensor, (q, k, v)), **placed), expected)


def test_resizing_on_a_device_without_float64(monkeypatch):
    x = rawt.arange(64.0, backend="torch").reshape((8, 8))
    monkeypatch.setattr("rawt.ops.networks._taps.has_double", lambda spec: False)
    with rawt.config(native_kernels=False):
        assert_values(x.interpolate((1, 1), antialias=True), [[31.5]])
