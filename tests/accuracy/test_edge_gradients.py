"""Gradients at zeros, ties, infinities and the ends of the range, against PyTorch's own ops."""

import itertools
from functools import partial

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import rawt

pytestmark = pytest.mark.rawt_backends("torch", "jax")

inf = float("inf")
POINTS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -3.0, 1e-30, 89.0, -100.0, 1e25, -1e25, inf, -inf]
CELLS = np.array(POINTS, np.float32)
PAIRS = np.array(list(itertools.product(POINTS, repeat=2)), np.float32).T
COMPLEX = np.array(list(itertools.product([0, 1, -1, 0.3, 2, 80, -1e25], repeat=2)), np.float32).T
LANES = np.array(
    [
        [0, 0, 0, 0],
        [2, 2, 2, 2],
        [0.1, 0.1, 0.1, 0.1],
        [0, 1, 1, -1],
        [3, 0, 0, 2],
        [1e30, 1e30, 1e30, 1e30],
        [1e-30, 0, 2e-30, 0],
        [3e18, 4e18, 0, 1],
        [-inf, 0, 1, 1],
        [-inf, -inf, -inf, 5],
        [-200, 200, 0, 200],
    ],
    np.float32,
)
MATRICES = np.array(
    [np.zeros((3, 3)), np.ones((3, 3)), np.eye(3), np.diag([1, 2, 0]), np.diag([1e10, 1, 1e-10])],
    "f4",
)

UNARY = """exp expm1 log log1p log2 log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh
    atanh abs square reciprocal negative""".split()
BINARY = """add subtract multiply divide pow atan2 hypot logaddexp copysign remainder maximum
    minimum fmax fmin""".split()


def of_complex(function, join):
    def call(real, imag):
        result = function(join(real, imag))
        return result.real + 2 * result.imag if "complex" in str(result.dtype) else result

    return call


def complex_row(ours, theirs):
    return of_complex(ours, lambda x, y: x + y * 1j), of_complex(theirs, torch.complex), COMPLEX


def norm_row(order):
    return (
        lambda t: rawt.linalg.vector_norm(t, axis=1, ord=order),
        lambda x: torch.linalg.vector_norm(x, order, 1),
        [LANES],
    )


def lane_row(name, own=None, weights=1):
    return (
        lambda t: getattr(t, name)(axis=1) * rawt.asarray(weights, like=t),
        lambda x: (
            getattr(torch, own or name)(x, 1, *[False] * (name in ("var", "std")))
            * torch.tensor(weights)
        ),
        [LANES],
    )


ROWS = {
    **{
        n: (getattr(rawt, n), getattr(torch, n), [CELLS])
        for n in (*UNARY, "sigmoid", "relu", "sign")
    },
    **{n: (getattr(rawt, n), getattr(torch, n), PAIRS) for n in BINARY},
    **{f"complex {n}": complex_row(getattr(rawt, n), getattr(torch, n)) for n in UNARY},
    "complex sign": complex_row(rawt.sign, torch.sgn),
    **{
        f"complex ** {n}": complex_row(lambda z, n=n: z**n, lambda z, n=n: z**n)
        for n in (0, 2, 2.5)
    },
    "complex /": complex_row(lambda z: (2 + 1j) / z, lambda z: (2 + 1j) / z),
    **{
        f"** {n}": (lambda t, n=n: t**n, lambda x, n=n: x**n, [CELLS])
        for n in (0, 0.5, 1, 2, 3, -1)
    },
    **{f"{n} **": (lambda t, n=n: n**t, lambda x, n=n: n**x, [CELLS]) for n in (0, 2)},
    "floor_divide": (rawt.floor_divide, lambda a, b: a.div(b, rounding_mode="floor"), PAIRS),
    "softplus": (rawt.softplus, F.softplus, [CELLS]),
    **{n: (getattr(rawt, n), getattr(torch, n), [CELLS]) for n in ("erf", "rsqrt")},
    **{n: (getattr(rawt, n), getattr(F, n), [CELLS]) for n in "silu gelu elu leaky_relu".split()},
    "tanh gelu": (
        partial(rawt.gelu, approximate=True),
        partial(F.gelu, approximate="tanh"),
        [CELLS],
    ),
    "layer_norm": (
        lambda t: t.layer_norm()[:, 0],
        lambda x: F.layer_norm(x, (4,))[:, 0],
        [LANES[:5]],
    ),
    "rms_norm": (rawt.rms_norm, lambda x: F.rms_norm(x, (4,), eps=1e-6), [LANES[:8]]),
    "cross_entropy": (
        lambda t: t.cross_entropy(rawt.full(len(t), 3, like=t, dtype="int32")),
        lambda x: F.cross_entropy(x, torch.full((len(x),), 3), reduction="none"),
        [LANES],
    ),
    "attention with a blind row": (
        lambda t: t.attention(t, t, mask=t[:, :1] > 1),
        lambda x: F.scaled_dot_product_attention(x, x, x, x[:, :1] > 1),
        [LANES[:5]],
    ),
    "clip": (lambda t: t.clip(0, 1), lambda x: x.clip(0, 1), [CELLS]),
    **{name: lane_row(name) for name in "sum mean var std prod logsumexp".split()},
    "max": lane_row("max", "amax"),
    "min": lane_row("min", "amin"),
    **{name: lane_row(name, weights=[1.0, 2, 3, 4]) for name in ("softmax", "log_softmax")},
    "cumulative_prod": (*lane_row("cumulative_prod", "cumprod")[:2], [LANES[:8]]),  # no inf * 0
    **{f"norm {order}": norm_row(order) for order in (2, 1, 3, 1.5, 0.5, inf, -inf)},
    "complex std": (
        lambda t: (t * (1 + 2j)).std(axis=1),
        lambda x: (x * (1 + 2j)).std(1, False),
        [LANES[:5]],
    ),
    "matrix_norm": (rawt.linalg.matrix_norm, torch.linalg.matrix_norm, [MATRICES]),
    "nuclear norm": (
        lambda t: rawt.linalg.matrix_norm(t, ord="nuc"),
        lambda x: torch.linalg.matrix_norm(x, "nuc"),
        [MATRICES],
    ),
    "det": (rawt.linalg.det, torch.linalg.det, [MATRICES]),
    "max_pool": (lambda t: t.max_pool1d(3, 1, 1), lambda x: F.max_pool1d(x, 3, 1, 1), [LANES]),
    "avg_pool": (lambda t: t.avg_pool1d(3, 1, 1), lambda x: F.avg_pool1d(x, 3, 1, 1), [LANES]),
}


def torch_gradients(function, arrays):
    inputs = [torch.tensor(x, requires_grad=True) for x in arrays]
    result = function(*inputs)
    found = torch.autograd.grad(result, inputs, torch.ones_like(result), materialize_grads=True)
    return np.stack(found)


def gradients(backend, function, *arrays):
    function = rawt.portable(function)
    if backend.name == "torch":
        return torch_gradients(function, arrays)
    result, pull_back = jax.vjp(function, *map(backend.array, arrays))
    return np.stack(pull_back(jax.numpy.ones_like(result)))


@pytest.mark.thorough(on="jax")
@pytest.mark.parametrize("name", ROWS)
def test_finite_wherever_pytorchs_is(name, backend, native_kernels):
    ours, theirs, arrays = ROWS[name]
    expected, found = torch_gradients(theirs, arrays), gradients(backend, ours, *arrays)
    lost = np.isfinite(expected) & ~np.isfinite(found)
    assert [
        (i, *place, np.stack(arrays)[:, *place]) for i, *place in np.argwhere(lost).tolist()
    ] == []


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (lambda t: rawt.linalg.vector_norm(t) ** 2, [0, 0], [0, 0]),
        (lambda t: rawt.linalg.vector_norm(t, ord=3), [0, 0], [0, 0]),
        (lambda t: rawt.linalg.vector_norm(t * 1j), [0, 0], [0, 0]),
        (lambda t: rawt.linalg.matrix_norm(t[None]), [0, 0], [0, 0]),
        (rawt.linalg.vector_norm, [3e20, 4e20], [0.6, 0.8]),
        (rawt.linalg.vector_norm, [3e-30, 4e-30], [0.6, 0.8]),
        (rawt.std, [0.1, 0.1, 0.1], [0, 0, 0]),
        (rawt.std, [1e7, 1e7 + 2], [-0.5, 0.5]),
        (rawt.std, [-3e30, 3e30], [-0.5, 0.5]),
        (rawt.mean, [3e38, 3e38], [0.5, 0.5]),
        (rawt.logsumexp, [-inf, 2, 2], [0, 0.5, 0.5]),
        (rawt.logsumexp, [-inf, -inf], [0, 0]),
        (lambda t: t[0].logaddexp(t[1]), [-inf, 2], [0, 1]),
        (lambda t: t[0].logaddexp(t[1]), [2, -inf], [1, 0]),
        (lambda t: t[0].logaddexp(t[1]), [np.log(0.25), np.log(0.75)], [0.25, 0.75]),
        (lambda t: t[0].logaddexp(t[1]), [1e25, 1e25], [0.5, 0.5]),
        (lambda t: t[0].logaddexp(t[1]).logaddexp(t[2]), [-inf, -inf, 0.5], [0, 0, 1]),
        (lambda t: t[0].logaddexp(t[1]), [-inf, -inf], [0, 0]),
        (lambda t: t[0].logaddexp(t[1]), [inf, inf], [0.5, 0.5]),
        (lambda t: t[:2].logaddexp(t[2:]), [inf, -0.7, 1, -0.7], [1, 0.5, 0, 0.5]),
        (lambda t: t[0].hypot(t[1]), [0, 0], [0, 0]),
        (rawt.relu, [-1, 0, 1], [0, 0, 1]),
        (rawt.abs, [-1, 0, 1], [-1, 0, 1]),
        (lambda t: t.clip(0, 1), [-1, 0, 1, 2], [0, 1, 1, 0]),
        (lambda t: t[:2].clip(t[2:]), [1, 0, 1, 1], [1, 0, 0, 1]),
        (lambda t: t[None].max_pool1d(4), [1, np.nan, np.nan, 2], [0, 1, 0, 0]),
        (lambda t: t.reshape((1, 2, 2)).max_pool2d(2), [np.nan, 1, 2, np.nan], [1, 0, 0, 0]),
        (lambda t: t.reshape((1, 3, 1, 1)).max_pool3d((3, 1, 1)), [np.nan] * 3, [1, 0, 0]),
        (lambda t: t[None].max_pool1d(2), [1, 2, -inf, -inf], [0, 1, 1, 0]),
        (lambda t: t.relu().sqrt(), [-1, 0, 4], [0, 0, 0.25]),
        (lambda t: t.max().sqrt(), [-1, 0], [0, inf]),
        (lambda t: rawt.linalg.vector_norm(t, ord=-inf).sqrt(), [9, 4], [0, 0.25]),
        (lambda t: t[0].leaky_relu(t[1]), [inf, 0.5], [1, 0]),
        (lambda t: rawt.linalg.pinv(t.reshape((2, 2))), [1, 0, 0, 1], [-1, -1, -1, -1]),
        (lambda t: t[0] % t[1], [4, -2], [1, 2]),
        (lambda t: t[0] / t[1], [1e-30, 1e-30], [1e30, -1e30]),
        (lambda t: t[0].hypot(t[1]), [3e-30, 4e-30], [0.6, 0.8]),
        (lambda t: t[0].atan2(t[1]), [3e-10, 4e-10], [1.6e9, -1.2e9]),
        (rawt.sqrt, [4, 16], [0.25, 0.125]),
        (rawt.cosh, [89, 1], np.sinh([89, 1])),
        (lambda t: t * t.detach(), [2, 3], [2, 3]),
        (rawt.fuse(lambda t: t * t.detach()), [2, 3], [2, 3]),
    ],
)
def test_worked_gradient(function, point, expected, backend, native_kernels):
    (found,) = gradients(backend, function, np.array(point, np.float32))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.rawt_backends("torch")
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(
    "name",
    ["sqrt", "cosh", "mean", "std", "norm 2", "det", "avg_pool", "logaddexp", "complex ** 2.5"],
)
def test_shortcuts_that_read_values_stand_aside_for_transforms(name, backend):
    ours, theirs, arrays = ROWS[name]
    generator = torch.Generator().manual_seed(0)
    batches = [torch.rand(2, *x.shape, generator=generator, dtype=torch.float64) for x in arrays]
    ours, point = rawt.portable(ours), [batch[0] for batch in batches]
    torch.testing.assert_close(torch.vmap(ours)(*batches), torch.vmap(theirs)(*batches))
    with torch.autograd.forward_ad.dual_level():
        duals = [torch.autograd.forward_ad.make_dual(*batch.clone()) for batch in batches]
        found, expected = (torch.autograd.forward_ad.unpack_dual(f(*duals)) for f in (ours, theirs))
        torch.testing.assert_close(tuple(found), tuple(expected))
    assert ours(*(x.to("meta") for x in point)).shape == theirs(*point).shape
