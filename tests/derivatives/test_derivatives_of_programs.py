"""Derivatives and `vmap` of loops, branches, writes and views, in every order of nesting."""

import numpy as np
import pytest
from differences import assert_near, curvature, host, inner, random_like, slope
from support import on_backend

import rawt

RNG = np.random.default_rng(0)
X, W = RNG.uniform(0.5, 1.5, 4), RNG.uniform(-1, 1, (4, 4))


def recurrence(x, w):
    def step(h, row):
        h = rawt.tanh(w @ h + row)
        return h, h.sum()

    last, sums = rawt.scan(step, x, w * x)
    return (last * x).sum() + (sums**2).sum()


def backwards_with_a_counter(x, w):
    def step(carry, row):
        count, total, idle = carry
        return (count + 1, rawt.sin(total + row * count), idle), (total, count)

    (_, total, idle), (totals, _) = rawt.scan(step, (0, rawt.zeros_like(x), x), w, reverse=True)
    return total @ idle + totals[1] @ x


def nested_loops(x, w):
    def outer(i, h):
        return rawt.fori_loop(1, 3, lambda j, h: rawt.sin(h + w[i, j] * x[j]), h)

    return rawt.fori_loop(2, 4, outer, x).prod()


def writes_in_a_loop(x, w):
    u = x.clone()

    def body(i, total):
        u[i] = rawt.sin(u[i - 1] * u[i]) + w[i, i]
        return total + u[i] ** 2

    return rawt.fori_loop(1, 4, body, 0.0) + u @ x


def until_small(x, w):
    def step(state):
        h, total = state
        return 0.45 * h + 0.01 * rawt.sin(w @ h), total + (h**2).sum()

    h, total = rawt.while_loop(lambda s: s[0].sum() > x[0] ** 4 / 8, step, (x, 0.0), max_steps=20)
    return total + h @ x


def cut_short(x, w):
    return rawt.while_loop(lambda h: h[0] < 99, lambda h: rawt.cos(w @ h), x, max_steps=3).sum()


def no_steps(x, w):
    h = rawt.while_loop(lambda h: h[0] < -9, lambda h: w @ h, x * x, max_steps=0)
    return rawt.scan(lambda h, row: (h * row, None), h, w[:0])[0] @ w[0]


def branches(x, w):
    def step(h, row):
        gap = row[0] * x[1]
        h = rawt.cond(
            gap > 0, lambda: h * rawt.sqrt(gap), lambda: rawt.tanh(w @ h) * rawt.log(-gap)
        )
        return h, None

    return (rawt.scan(step, x, w)[0] ** 2).sum()


def index_from_values(x, w):
    top, m = x.argmax(), w.clone()
    m[top, 1:] = x[:3] * w[top, top]
    return (m**2).sum() + x[top] ** 3 + m[:, top].prod()


def views(x, w):
    m = w * 2
    row, corner = m[1], m.mT[1:, :2]
    row *= x
    corner[...] = rawt.sin(corner)
    m[rawt.asarray([0, 0, 3])] += x
    m[m > 1.7] = 0.5
    return (m**3).sum() + row @ x


def running(x, w):
    def compose(first, second):
        return first[0] * second[0], first[1] * second[0] + second[1]

    return (rawt.associative_scan(compose, (w[0], x))[1] ** 2).sum()


def checkpointed(x, w):
    layer = rawt.checkpoint(lambda h, row: (rawt.tanh(w @ h + row), None))
    return rawt.checkpoint(lambda h: rawt.scan(layer, h, w)[0])(x * x) @ x


def with_inner_transforms(x, w):
    energy = rawt.jit(lambda h, row: rawt.sin(h @ row) * h[0])
    forces = rawt.vmap(rawt.grad(energy), (None, 0))(x, w)
    return (forces**2).sum() + rawt.jvp(lambda h: energy(h, w[0]), (x,), (w[1],))[1]


def through_complex(x, w):
    z = rawt.fft.fft(x * (1 + 0.5j)) * rawt.exp(1j * w[0])
    z.imag[1] = w[1, 1] * x[0]
    return (abs(z) * rawt.sign(z).real).sum() + rawt.log(z + 9).imag.sum()


PROGRAMS = [
    *(recurrence, backwards_with_a_counter, nested_loops, writes_in_a_loop, until_small, cut_short),
    *(no_steps, branches, index_from_values, views, running, checkpointed, with_inner_transforms),
    through_complex,
]
each_program = pytest.mark.parametrize("program", PROGRAMS)


def point_on(backend):
    is_double = backend.supports("float64")
    point = [x.astype("float64" if is_double else "float32") for x in (X, W)]
    return point, 1e-5 if is_double else 2e-3


@each_program
@pytest.mark.thorough(on="dask")
def test_first_derivatives(program, backend):
    point, tolerance = point_on(backend)
    direction = random_like(point, 1)
    expected = slope(rawt.portable(program), point, direction)
    primals, tangents = on_backend(backend, (point, direction))
    gradient = rawt.value_and_grad(program, (0, 1))
    for function in (gradient, rawt.jit(gradient)):
        value, found = function(*primals)
        assert_near(host(value), rawt.portable(program)(X, W), tolerance)
        assert_near(inner(found, direction), expected, tolerance)
    assert_near(host(rawt.jvp(rawt.jit(program), primals, tangents)[1]), expected, tolerance)


@each_program
@pytest.mark.thorough(on=("dask", "jax", "strict", "torch"))
def test_second_derivatives(program, backend):
    point, tolerance = point_on(backend)
    direction = random_like(point, 1)
    expected = curvature(rawt.portable(program), point, direction)
    primals, tangents = on_backend(backend, (point, direction))
    gradient = rawt.grad(program, (0, 1))

    def along(x, w, tangents):
        return rawt.jvp(program, (x, w), tangents)[1]

    for found in (
        inner(rawt.jvp(gradient, primals, tangents)[1], direction),
        inner(rawt.vjp(gradient, *primals)[1](tuple(tangents)), direction),
        inner(rawt.grad(along, (0, 1))(*primals, tangents), direction),
        host(rawt.jit(lambda p, t: rawt.jvp(lambda *x: along(*x, t), p, t)[1])(primals, tangents)),
    ):
        assert_near(found, expected, 10 * tolerance)


@each_program
@pytest.mark.parametrize("in_axes", [(0, 0), (0, None), (None, 0)], ids=str)
@pytest.mark.thorough(on=("dask", "jax", "strict", "torch"))
def test_mapped(program, backend, in_axes):
    """The members take other branches, and other numbers of steps."""
    point, tolerance = point_on(backend)
    members = [
        [x if axis is None else np.roll(x, k) * (1 + k / 5) for x, axis in zip(point, in_axes)]
        for k in range(3)
    ]
    given = [x[0] if axis is None else np.stack(x) for x, axis in zip(zip(*members), in_axes)]
    given, direction, plain = (
        on_backend(backend, given),
        random_like(point, 1),
        rawt.portable(program),
    )
    slopes = np.array([slope(plain, member, direction) for member in members])
    values, each = rawt.vmap(rawt.value_and_grad(program, (0, 1)), in_axes)(*given)
    assert_near(host(values), [plain(*member) for member in members], tolerance)
    found = sum((host(g) * step).reshape(3, -1).sum(1) for g, step in zip(each, direction))
    assert_near(found, slopes, tolerance)
    total = rawt.jit(rawt.grad(lambda *x: rawt.vmap(program, in_axes)(*x).sum(), (0, 1)))(*given)
    assert_near(sum((host(g) * s).sum() for g, s in zip(total, direction)), slopes.sum(), tolerance)


@each_program
def test_jacobians_and_hessians(program):
    plain, basis = rawt.portable(program), np.eye(4)

    def second(i, j):
        plus, minus = (curvature(plain, (X, W), (basis[i] + s * basis[j], 0 * W)) for s in (1, -1))
        return (plus - minus) / 4

    assert_near(rawt.hessian(program)(X, W), np.vectorize(second)(*np.indices((4, 4))), 1e-4)
    expected = [slope(plain, (X, W), (row, 0 * W)) for row in basis]
    assert_near(rawt.jacobian(program)(X, W), expected, 1e-6)


@pytest.mark.parametrize("program", [recurrence, until_small, branches, writes_in_a_loop])
@pytest.mark.thorough(program=writes_in_a_loop)
def test_gradient_of_a_loop_on_dask(program):
    import dask.array as da

    direction = random_like((X, W), 1)
    found = rawt.grad(program, (0, 1))(da.from_array(X, chunks=2), da.from_array(W, chunks=3))
    assert all(isinstance(x, da.Array) for x in found)
    assert_near(inner(found, direction), slope(rawt.portable(program), (X, W), direction), 1e-6)


@pytest.mark.parametrize("order", range(1, 6))
def test_any_order(order):
    """The two modes alternate."""
    function = lambda x: rawt.exp(2 * x) + rawt.sin(x)  # noqa: E731
    for turn in range(order):
        forward = lambda x, f=function: rawt.jvp(f, (x,), (1.0,))[1]  # noqa: E731
        function = forward if turn % 2 else rawt.grad(function)
    expected = 2**order * np.exp(0.6) + np.sin(0.3 + order * np.pi / 2)
    assert_near(function(np.array(0.3)), expected, 1e-12)


def test_inner_and_outer_derivatives_are_not_confused():
    assert rawt.grad(lambda x: x * rawt.grad(lambda y: x + y)(1.0))(1.0).item() == 1
    assert rawt.grad(lambda x: x * rawt.grad(lambda y: x * y)(x))(3.0).item() == 6
    assert rawt.grad(lambda x: rawt.jvp(lambda y: x * y, (x,), (x,))[1])(3.0).item() == 6


def test_forward_mode_needs_no_bound_on_the_steps(backend):
    def root(a):
        return rawt.while_loop(lambda x: abs(x * x - a) > 1e-5, lambda x: (x + a / x) / 2, a)

    a = backend.array(4.0, "float32")
    assert_near(host(rawt.jvp(root, (a,), (1.0,))[1]), 0.25, 1e-4)
    assert_near(host(rawt.jacobian(root)(a)), 0.25, 1e-4)
    with pytest.raises(rawt.TraceError, match=r"grad: .* pass max_steps"):
        rawt.grad(root)(a)


def test_a_loop_that_is_not_differentiated_needs_no_bound():
    def scaled(x):
        return x * rawt.while_loop(lambda n: n < 9, lambda n: n * 2, x.detach())

    assert rawt.grad(scaled)(3.0).item() == 12


UNCHOSEN = {
    "where": (lambda x: rawt.where(x > 0, rawt.sqrt(x), 0), [0, 0, 0.25]),
    "chain": (lambda x: rawt.where(x > 0, x * rawt.log(x), x), [1, 1, np.log(4) + 1]),
    "two": (lambda x: rawt.where(x == 0, 1, rawt.where(x < 0, 1 / x, x**0.5)), [-1, 0, 0.25]),
    "maximum": (lambda x: rawt.maximum(rawt.sqrt(abs(x)), 1.5), [0, 0, 0.25]),
    "max": (lambda x: rawt.sqrt(abs(x)).max(), [0, 0, 0.25]),
    "clip": (lambda x: rawt.log(abs(x)).clip(-2, 9), [-1, 0, 0.25]),
    "moved": (lambda x: rawt.where(x[:, None] > 0, rawt.sqrt(x).reshape((3, 1)), 0), [0, 0, 0.25]),
    "sliced": (lambda x: rawt.where(x[1:] > 0, rawt.sqrt(x)[1:], 0), [0, 0, 0.25]),
    "spread": (lambda x: rawt.where(x > 0, rawt.sqrt(x) * rawt.ones((2, 3)), 0), [0, 0, 0.5]),
    "summed": (
        lambda x: rawt.where(x > 0, rawt.sqrt(rawt.stack([x, x])).sum(axis=0), 0),
        [0, 0, 0.5],
    ),
    "product": (
        lambda x: rawt.where(x > 0, rawt.sqrt(x)[:, None] @ x[2:], 0),
        [0, 0, 3],
    ),
    "softmax": (
        lambda x: rawt.where(x > 0, rawt.softmax(rawt.log(x[:, None] * rawt.ones(2)))[:, 0], 0),
        [0, 0, 0],
    ),
    "whole": (
        lambda x: rawt.where(x[0] > 0, rawt.sqrt(x).cumulative_prod().sum(), x[0]),
        [1, 0, 0],
    ),
    "cond": (lambda x: rawt.vmap(lambda v: rawt.cond(v > 0, rawt.sqrt, abs, v))(x), [-1, 0, 0.25]),
}


@pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")
@pytest.mark.parametrize("name", UNCHOSEN)
@pytest.mark.thorough(on=("dask", "jax"))
def test_a_branch_that_was_not_chosen_gives_no_nan(backend, name):
    (function, expected), x = UNCHOSEN[name], backend.array([-1, 0, 4], "float32")
    assert_near(host(rawt.grad(lambda x: function(x).sum())(x)), expected, 1e-5)
    tangent = rawt.jvp(lambda x: function(x).sum(), (x,), (backend.array([1, 2, 3], "float32"),))[1]
    assert_near(host(tangent), np.dot(expected, [1, 2, 3]), 1e-5)


@pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")
def test_a_chosen_branch_keeps_its_nan_and_its_curvature():
    assert np.isnan(rawt.grad(lambda x: rawt.sqrt(x) ** 2)(np.array(0.0)))
    entropy = lambda x: rawt.where(x > 0, x * rawt.log(x), 0).sum()  # noqa: E731
    assert_near(rawt.hessian(entropy)(np.array([0.0, 2.0])), [[0, 0], [0, 0.5]], 1e-12)


@pytest.mark.parametrize("size", [2, 300])
def test_rows_with_gaps_can_be_masked_after_a_product(backend, size):
    data = np.tile(np.array([[1, 2], [np.nan, 3]], np.float32), (size, 1))

    def loss(w, data):
        return rawt.where(data.isfinite().all(axis=1), (data @ w) ** 2, 0).sum()

    found = rawt.grad(loss)(*on_backend(backend, (np.ones(2, np.float32), data)))
    assert_near(host(found), [6 * size, 12 * size], 1e-6)
