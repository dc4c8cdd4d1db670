"""What the compiler has its own way for: sums, products, solvers, convolutions and attention."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cases.table import numpy_dtype
from compiling import as_if
from peaks import MIB, numpy_peak, torch_peak

import rawt

pytestmark = pytest.mark.usefixtures("machine_code")


def normal(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(numpy_dtype(dtype))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((2**24 + 5,), 0),
        ((2**21 + 1, 3), 0),
        ((3, 2**21), 1),
        ((9001, 700), 0),
        ((40, 5, 30_000), (0, 2)),
    ],
)
def test_long_sums_keep_their_digits(shape, axis, machine_code):
    x = np.full(shape, 0.1, np.float32)
    count = x.size // x.sum(axis).size
    total, mean, spread = rawt.jit(
        lambda x: (x.sum(axis=axis), x.mean(axis=axis), x.var(axis=axis))
    )(x)
    np.testing.assert_allclose(total, count * float(x.flat[0]), 1e-6)
    assert (mean == x.flat[0]).all() and not spread.any()
    if isinstance(axis, int):
        last = rawt.jit(lambda x: x.cumulative_sum(axis=axis))(x).take(-1, axis)
        np.testing.assert_allclose(last, count * float(x.flat[0]), 1e-6)
    assert machine_code


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_offsets_and_scales_spoil_no_statistic(dtype):
    huge = float(np.finfo(dtype).max) / 8
    rows = np.array([[1e4], [0], [0]]) + normal(3, 5000, dtype="float64") * [
        [1],
        [huge / 8],
        [8 / huge],
    ]
    rows, scales = rows.astype(dtype), np.array([[1], [8 / huge], [huge / 8]])
    tame = rows.astype(np.longdouble) * scales
    spread, normed = rawt.jit(lambda x: (x.std(axis=1), x.layer_norm(eps=0)))(rows)
    np.testing.assert_allclose(spread * scales[:, 0], tame.std(1).astype(float), 1e-5)
    wanted = (tame - tame.mean(1, keepdims=True)) / tame.std(1, keepdims=True)
    np.testing.assert_allclose(normed, wanted.astype(float), atol=1e-5)


def test_temporaries_in_several_pieces_of_memory(machine_code):
    def function(xp, x):
        first, second, third = (xp.cumulative_sum(x * n, axis=0) for n in (1, 2, 3))
        return first[::-1] * second + third[::-1]

    x = (np.arange(3_000_000) % 3 - 1).reshape(3, -1)
    np.testing.assert_array_equal(rawt.jit(partial(function, rawt))(x), function(np, x))
    assert len(machine_code[0].pieces) > 1


def test_a_large_eager_batch_norm(machine_code):
    x, mean, var = normal(3, 5, 400, 400), normal(5), np.arange(1, 6, dtype=np.float32)
    wanted = F.batch_norm(*map(torch.tensor, (x, mean, var)))
    np.testing.assert_allclose(rawt.batch_norm(x, mean, var).to_numpy(), wanted, atol=1e-5)
    assert machine_code


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "made",
    [
        lambda x: x.sin(),
        lambda x: x.gelu(),
        lambda x: x.erf(),
        lambda x: x.reshape((-1, 2)) @ x[:2],
        lambda x: x[:, None] @ x[:1],
    ],
)
def test_an_element_is_the_same_wherever_it_is_used(made, dtype):
    """Vectors and scalars take different ways to a function, and a product may skip a rounding."""

    def uses(x):
        part = made(x)[:12]
        return part[:, None] + -part, part.argsort()

    run = rawt.jit(uses)
    for seed in range(10):
        gaps, order = run(x := normal(5000, dtype=dtype, seed=seed))
        assert not gaps.diagonal().any()
        wanted = made(rawt.wrap(x)).to_numpy()[:12].ravel()
        assert order.tolist() == wanted.argsort().tolist()


def test_a_product_of_floats_is_taken_in_order():
    x = np.tile(np.float32([2.0**100, 2.0**-100]), 40_000)
    assert rawt.jit(lambda x: (x * 1).prod())(x) == 1


@pytest.mark.parametrize("processor", ["own", "avx2"])
@pytest.mark.parametrize("order", ["CC", "CF", "FC"])
def test_products(order, processor, machine_code, monkeypatch):
    as_if(monkeypatch, processor)
    sizes = [
        (1, 300, 301),
        (3, 2100, 1030),
        (67, 33, 131),
        (50, 300, 7),
        (5000, 9, 1),
        (2, 70_000, 3),
    ]
    for m, k, n in sizes:
        a, b = (np.asarray(x, order=own) for x, own in zip((normal(m, k), normal(k, n)), order))
        got = rawt.jit(lambda a, b: (a @ b).relu())(a, b)
        np.testing.assert_allclose(got, np.maximum(a.astype(float) @ b, 0), atol=2e-6 * k)
    assert len(machine_code) == len(sizes)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (50, 3, 3), (5, 5), (2, 13, 13)])
def test_small_factorisations(shape, machine_code):
    a, b = normal(*shape, dtype="float64"), normal(*shape[:-1], 2, dtype="float64", seed=1)
    a[..., 0, 0] *= 1e-14 if shape[-1] > 1 else 1  # which needs an exchange of rows
    definite = a @ a.mT + np.eye(shape[-1])

    def all_of(linalg, a, b, definite):
        found = linalg.solve(a, b), linalg.inv(a), linalg.det(a), linalg.cholesky(definite)
        return *found, *linalg.slogdet(a)

    got = rawt.jit(lambda *x: all_of(rawt.linalg, *x))(a, b, definite)
    for one, wanted in zip(got, all_of(np.linalg, a, b, definite)):
        np.testing.assert_allclose(one, wanted, 1e-9, 1e-12)
    assert machine_code
    for name, arguments in [("solve", (b,)), ("inv", ()), ("cholesky", ())]:
        definite[..., -1, :] = definite[..., -1] = 0
        with pytest.raises(rawt.LinAlgError, match=f"{name}: a matrix"):
            rawt.jit(getattr(rawt.linalg, name))(definite, *arguments)
    assert not rawt.jit(rawt.linalg.det)(definite).any()


@pytest.mark.parametrize("powers", [(0, 0, 0), (600, 600, -900), (-600, -600, 900), (-1050, 9, 9)])
def test_a_determinant_whose_pivots_overflow_or_underflow_together(powers, machine_code):
    a = np.array([[4.0, 2, 0], [2, 5, 2], [0, 2, 5]]) * np.ones((20, 1, 1))
    a[7] = np.ldexp(a[7], np.array(powers))
    wanted = np.where(np.arange(20) == 7, sum(powers), 0) + 6
    det, (sign, size) = rawt.jit(lambda a: (rawt.linalg.det(a), rawt.linalg.slogdet(a)))(a)
    np.testing.assert_allclose(det, np.ldexp(1.0, wanted), 1e-12)
    np.testing.assert_allclose(sign * size, wanted * np.log(2), 1e-12)
    assert machine_code


@pytest.mark.rawt_backends("numpy", "torch")
def test_the_library_judges_a_matrix_that_is_nearly_singular(backend, machine_code):
    def outcome(function, a):
        try:
            return function(a).to_numpy()
        except rawt.LinAlgError as error:
            return str(error)

    rows = np.random.default_rng(0).integers(1, 9, (25, 2, 3)).astype(float)
    singular = [np.arange(1.0, 10).reshape(3, 3), *(np.stack([a, b, a + b]) for a, b in rows)]
    for op in (rawt.linalg.inv, rawt.linalg.det, lambda a: rawt.linalg.cholesky(a @ a.T)):
        jitted = rawt.jit(function := lambda a, op=op: op(a + 0) * 2)
        for a in map(backend.tensor, singular):
            np.testing.assert_equal(outcome(jitted, a), outcome(function, a))
    assert machine_code


def test_a_complex_exponential_whose_modulus_alone_overflows():
    z = np.full(9, 89 + 0.8j, np.complex64)
    np.testing.assert_allclose(rawt.jit(rawt.exp)(z), np.exp(z.astype(complex)), 1e-6)


CONVOLUTIONS = [
    ((2, 3, 17, 19), (64, 3, 3, 3), {"padding": 1}),
    ((1, 8, 21, 20), (12, 4, 2, 3), {"stride": 2, "groups": 2, "dilation": (2, 1)}),
    ((2, 20, 9, 40), (20, 1, 3, 3), {"padding": 1, "groups": 20, "stride": (1, 2)}),
    ((3, 2, 700), (3, 2, 31), {"padding": 40}),
    ((1, 16, 4, 5, 6), (32, 16, 1, 1, 1), {"stride": 2}),
    ((2, 1, 5, 5), (9, 1, 1, 1), {}),
]


@pytest.mark.parametrize(("shape", "kernel", "options"), CONVOLUTIONS)
@pytest.mark.parametrize("channels_last", [False, True])
def test_convolutions_and_their_gradients(shape, kernel, options, channels_last, machine_code):
    given, name = (
        [normal(*shape), normal(*kernel, seed=1), normal(kernel[0])],
        f"conv{len(shape) - 2}d",
    )
    if channels_last:
        given[0] = np.moveaxis(np.moveaxis(given[0], 1, -1).copy(), -1, 1)

    def loss(x, kernel, bias):
        y = getattr(rawt, name)(x, kernel, bias=bias, **options)
        return y.sin().sum(), y

    slopes, y = rawt.jit(rawt.grad(loss, (0, 1, 2), has_aux=True))(*given)
    tensors = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in given]
    wanted = getattr(F, name)(*tensors, **options)
    for got, true in zip((y, *slopes), (wanted, *torch.autograd.grad(wanted.sin().sum(), tensors))):
        np.testing.assert_allclose(got, true.detach(), atol=1e-4 * true.abs().max().item())
    assert y.flags.c_contiguous and machine_code


def test_long_sums_of_products_keep_their_digits():
    x, kernel = np.full((40, 1, 300, 300), 0.1, np.float32), np.ones((8, 1, 1, 2), np.float32)
    slopes = rawt.jit(rawt.grad(lambda kernel, x: x.conv2d(kernel).sum()))(kernel, x)
    np.testing.assert_allclose(slopes, 40 * 300 * 299 * 0.1, 1e-4)
    rows = x.reshape(9, -1)
    np.testing.assert_allclose(rawt.jit(lambda x: x @ x[0] + 1)(rows), 4001, 1e-4)


def test_the_first_maximum_of_a_window_gets_its_gradient():
    x = normal(2, 3, 8, 18).round()
    x[0, 0, 1, 1] = np.nan
    t = torch.tensor(x, requires_grad=True)
    F.max_pool2d(t, (2, 3)).sum().backward()
    got = rawt.jit(rawt.grad(lambda x: x.max_pool2d((2, 3)).sum()))(x)
    np.testing.assert_array_equal(got, t.grad)


@pytest.mark.parametrize(
    ("batch", "heads", "length", "keys", "causal"),
    [(3, 4, 70, 300, False), (1, 4, 300, 333, True), (2, 2, 1, 40, False), (1, 2, 90, 70, True)],
)
def test_attention(batch, heads, length, keys, causal, machine_code):
    q, k, v = (
        normal(batch, n, size, 24, seed=size)
        for n, size in [(heads, length), (2, keys), (2, keys + 1)]
    )
    v, mask = v[..., 1:, :], normal(batch, 1, 1, keys) > -1
    mask[..., -1] = False
    allowed = mask & (np.tri(length, keys, keys - length, bool) | (not causal))
    tensors = [torch.tensor(x, dtype=torch.float64) for x in (q, k, v)]
    wanted = F.scaled_dot_product_attention(*tensors, torch.tensor(allowed), enable_gqa=True)
    attend = rawt.jit(lambda *x: rawt.attention(*x[:3], mask=x[3], causal=causal))
    np.testing.assert_allclose(attend(q, k, v, mask), wanted, atol=1e-5)
    assert machine_code
    k[..., -1, :], v[..., -1, :] = np.nan, np.inf  # which are hidden
    np.testing.assert_allclose(attend(q, k, v, mask), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("heads", "length", "keys", "hiding"),
    [
        (4, 30, 50, "padding"),
        (2, 260, 270, "causal"),
        (2, 140, 70, "causal"),
        (4, 130, 150, "triangle"),
        (2, 130, 130, "bias"),
    ],
)
def test_attention_and_its_gradient(heads, length, keys, hiding, machine_code, monkeypatch):
    from rawt._backends.numpy.kernels import attending

    q, k, v, g = (
        normal(2, n, size, 8, seed=seed)
        for seed, (n, size) in enumerate([(heads, length), (2, keys), (2, keys), (heads, length)])
    )
    triangle, is_token = np.tri(length, keys, keys - length, bool), np.arange(keys) != 3
    leaky = triangle.copy()
    leaky[1, -1] = True
    masks = (
        [is_token] if hiding in ("padding", "causal") else [triangle & is_token, leaky & is_token]
    )

    def loss(arrays, mask):
        mixed = rawt.attention(*arrays, mask=mask, causal=hiding == "causal")
        return (mixed * g).sum()

    def assert_right(mask, arrays):
        tensors = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (q, k, v)]
        allowed = torch.tensor(mask & (triangle | (hiding != "causal")))
        total = (F.scaled_dot_product_attention(*tensors, allowed, enable_gqa=True) * g64).sum()
        given = np.where(mask, 0, -np.inf).astype("float32") if hiding == "bias" else mask
        value, grads = run(arrays, given)
        np.testing.assert_allclose(value, total.item(), atol=1e-3)
        for got, wanted in zip(grads, torch.autograd.grad(total, tensors), strict=True):
            np.testing.assert_allclose(got, wanted, atol=2e-5)

    run, g64 = rawt.jit(rawt.value_and_grad(loss)), torch.tensor(g)
    with monkeypatch.context() as patch:
        patch.delattr(attending, "_weighed_blocks")  # which NumPy's kernels need
        for mask in masks:
            assert_right(mask, [q, k, v])
    spoilt = [np.where(is_token[:, None], x, odd) for x, odd in ((k, np.nan), (v, np.inf))]
    assert_right(masks[0], [q, *spoilt])


def test_attention_holds_few_scores():
    q = normal(2, 4096, 16)
    attend = rawt.jit(rawt.attention)
    attend(q, q, q)
    assert numpy_peak(lambda: attend(q, q, q))[1] < 8 * MIB


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "int8"])
@pytest.mark.parametrize("rows", [(), (3,), (2, 20), (70,)])
def test_narrow_weights_are_not_widened_whole(backend, dtype, rows):
    weight = (normal(3000, 1000) * 20).astype(numpy_dtype(dtype))
    x, bias = normal(*rows, 1000), normal(3000)
    wanted = x.astype(float) @ weight.astype(float).T + bias
    given = list(map(backend.tensor, (x, weight, bias)))
    for function in (rawt.linear, rawt.jit(rawt.linear), lambda x, w, b: x @ w.T + b):
        function(*given)
        got, peak = (numpy_peak if backend.name == "numpy" else torch_peak)(
            lambda f=function: f(*given)
        )
        assert got.dtype == "float32" and peak < weight.size
        np.testing.assert_allclose(got.to_numpy(), wanted, atol=0.01)


def test_halves_by_narrow_weights_are_rounded_once():
    x, weight = normal(2, 512, dtype="bfloat16"), normal(300, 512, dtype="bfloat16", seed=1)
    got = rawt.linear(x, weight, weight[:, 0]).to_numpy()
    wanted = x.astype(float) @ weight.astype(float).T + weight[:, 0].astype(float)
    assert got.dtype == x.dtype
    np.testing.assert_allclose(got.astype(float), wanted, 2**-8, 1e-4)


def test_gradients_pass_through_narrow_weights():
    x, weight = normal(5, 400), (normal(100, 400) * 20).astype("int8")
    got = rawt.vmap(rawt.grad(lambda x: x.linear(weight).sum()))(x)
    np.testing.assert_array_equal(got, np.broadcast_to(weight.sum(0), x.shape))


@pytest.mark.parametrize("count", [2**16, 2**16 + 7, 300_001])
def test_large_eager_calls(count, machine_code):
    x, weight = normal(count), normal(7, seed=1)
    rows, t = x[: count // 7 * 7].reshape(-1, 7), torch.tensor(x, dtype=torch.float64)
    rows = np.concatenate([rows, rows[:1]])
    wide = torch.tensor(rows, dtype=torch.float64)
    for call, wanted in [
        (lambda: rawt.gelu(x), F.gelu(t)),
        (lambda: rawt.elu(rows.T, 0.5), F.elu(wide.T, 0.5)),
        (
            lambda: rawt.layer_norm(rows, weight),
            F.layer_norm(wide, (7,), torch.tensor(weight).double()),
        ),
    ]:
        machine_code.clear()
        np.testing.assert_allclose(call().to_numpy(), wanted, 1e-5, 1e-6)
        assert machine_code


@pytest.mark.parametrize("name", ["uniform", "normal", "exponential", "bernoulli", "integers"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_draws_follow_the_streams(name, dtype, machine_code):
    """The generic definitions are held to the specification in `randomness/`."""

    def draw():
        extras = {"bernoulli": (0.3,), "integers": (-5, 1000)}.get(name, ())
        options = {} if extras else {"dtype": dtype}
        return getattr(rawt.random, name)(100_001, *extras, seed=3, **options)

    with rawt.config(native_kernels=False):
        wanted = draw().to_numpy()
    assert not machine_code
    slack = 8 * np.finfo(dtype).eps * (name == "normal")
    for got in (draw(), rawt.jit(draw)()):
        np.testing.assert_allclose(np.asarray(got) * 1, wanted * 1, slack, slack / 100, strict=True)
    assert machine_code
