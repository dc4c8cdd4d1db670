"""What the transforms take and give, what they refuse, and what a function may do under them."""

from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from differences import assert_near, host

import rawt

X = np.array([1.0, 2.0, 3.0])
Pair = namedtuple("Pair", "first second")


@dataclass(frozen=True)
class Layer:
    weight: object
    bias: object = None


def square(x):
    return (x * x).sum()


def test_results_are_of_the_arguments_kind(backend):
    bare = backend.array(X, "float32")
    for transform in (rawt.grad, rawt.jacobian, rawt.hessian, rawt.vmap, rawt.checkpoint):
        assert type(transform(square)(bare)) is type(bare)
        wrapped = transform(square)(rawt.wrap(bare))
        assert (type(wrapped), wrapped.backend, wrapped.dtype) == (
            rawt.RawTensor,
            backend.name,
            "float32",
        )
    value, pull_back = rawt.vjp(square, bare)
    assert type(value) is type(pull_back(1.0)[0]) is type(bare)


def test_containers_and_argnums():
    def loss(label, model, scale, *, shift):
        layer, pair = model["layer"], model["rest"][0]
        return (layer.weight * pair.first).sum() * scale + shift * len(label)

    model = {"layer": Layer(X), "rest": [Pair(2.0, X.astype(np.float32))]}
    of_scale, found = rawt.grad(loss, (-1, 1))("ab", model, 3.0, shift=1)
    assert of_scale == 12 and found["layer"].weight.tolist() == [6, 6, 6]
    assert found["layer"].bias is None and found["rest"][0].first == 18
    unused = found["rest"][0].second
    assert (unused.tolist(), unused.dtype) == ([0, 0, 0], np.float32)


def test_aux_is_handed_on():
    def loss(x):
        return square(x), {"best": x.argmax(), "twice": 2 * x, "name": "loss", "none": None}

    (value, aux), gradient = rawt.value_and_grad(loss, has_aux=True)(X)
    assert (value, gradient.tolist(), aux["best"], aux["name"]) == (14, [2, 4, 6], 2, "loss")
    for transform in (rawt.grad, rawt.jacobian, rawt.hessian):
        assert transform(loss, has_aux=True)(X)[1]["twice"].tolist() == [2, 4, 6]
    assert rawt.jvp(loss, (X,), (X,), has_aux=True)[2]["best"] == 2
    assert rawt.vjp(loss, X, has_aux=True)[2]["best"] == 2


def test_each_gradient_has_memory_of_its_own():
    first, second = rawt.grad(lambda a, b: (a + b).sum(), (0, 1))(X, X)
    first += 1
    assert (first.tolist(), second.tolist()) == ([2, 2, 2], [1, 1, 1])
    tangent = X.copy()
    assert not np.shares_memory(rawt.jvp(lambda x: x, (X,), (tangent,))[1], tangent)


def test_vjp_keeps_its_point_and_can_be_called_again():
    x = X.copy()
    _, pull_back = rawt.vjp(lambda x: {"y": x * x, "where": x.argmax()}, x)
    x[:] = 0
    for scale in (1, 2):
        assert (
            pull_back({"where": 0, "y": np.full(3, scale * 1.0)})[0].tolist()
            == (2 * scale * X).tolist()
        )
    rows = rawt.vmap(lambda g: pull_back({"y": g, "where": 0})[0])(np.eye(3))
    assert rows.tolist() == np.diag(2 * X).tolist()


@pytest.mark.parametrize("outputs", [1, 2, 7])
def test_jacobian_has_the_results_shape_and_then_the_arguments(backend, outputs):
    rng = np.random.default_rng(0)
    a, x, b = (rng.normal(size=s).astype(np.float32) for s in ((outputs, 2), (2, 2), ()))

    def function(x, b):
        return {"y": rawt.asarray(a, like=x) @ x * b, "total": x.sum()}

    found = rawt.jacobian(function, (0, 1))(backend.array(x), backend.array(b))
    assert_near(host(found["y"][0]), np.einsum("ik,jl->ijkl", a, np.eye(2)) * b, 1e-5)
    assert_near(host(found["y"][1]), a @ x, 1e-5)
    assert [host(block).tolist() for block in found["total"]] == [[[1, 1], [1, 1]], 0]


def test_jacobian_takes_the_cheaper_mode():
    """The other would need a basis of 10**12 elements."""
    many = np.ones(10**6)
    assert rawt.jacobian(lambda x: rawt.stack([x.sum(), x[0]]))(many).shape == (2, 10**6)
    assert rawt.jacobian(lambda x, y: x[0] * y)(X, many).shape == (10**6, 3)
    assert rawt.jacobian(rawt.sin)(X[:0]).shape == (0, 0)


def test_complex_gradients_are_pytorchs():
    import torch

    z = torch.tensor([1 + 2j, -0.5j], dtype=torch.complex128, requires_grad=True)
    loss = rawt.portable(lambda z: (z * z).imag.sum() + abs(z).sum())
    (expected,) = torch.autograd.grad(loss(z), z)
    for transform in (rawt.grad, rawt.jacobian):
        assert_near(transform(loss)(z.detach().numpy()), expected.numpy(), 1e-12)
    assert_near(rawt.jacobian(lambda x: rawt.exp(1j * x))(X), np.diag(1j * np.exp(1j * X)), 1e-12)


def test_without_jit_a_function_may_branch_and_use_masks(backend):
    def loss(x):
        while x.max() > 1:
            x = x / 2
        if int(x.argmax()) == 2 and float(x[0].detach()) < 1:
            x = x * 3
        return square(x[x > 1]) + rawt.unique_values(x.detach()).size

    x = backend.array(X, "float32")
    assert_near(host(rawt.grad(loss)(x)), [0, 2.25, 3.375], 1e-6)
    assert_near(host(rawt.hessian(loss)(x)), np.diag([0, 1.125, 1.125]), 1e-6)
    with pytest.raises(rawt.TraceError, match=r"rawt\.cond"):
        rawt.jit(rawt.grad(loss))(x)


def test_gradient_of_unique_values():
    assert rawt.grad(lambda x: square(rawt.unique_values(x)))(X[[2, 0, 2]]).sum() == 8


@pytest.mark.parametrize(
    "read",
    [
        float,
        complex,
        np.asarray,
        lambda x: x.item(),
        lambda x: x.tolist(),
        lambda x: x.to_numpy(),
    ],
)
def test_reading_a_value_out_is_refused(read):
    with pytest.raises((rawt.RawtError, TypeError), match="detach"):
        rawt.grad(lambda x: x * read(x))(np.array(2.0))
    assert rawt.grad(lambda x: x * float(read(x.detach()).real))(np.array(2.0)) != 0


def test_a_value_can_be_printed(capsys):
    rawt.grad(lambda x: print(f"{x:.1f}") or x)(2.0)
    assert capsys.readouterr().out == "2.0\n"


def test_writes_land_as_they_would_without_the_gradient(backend):
    x, seen = backend.tensor(X, "float32"), backend.tensor(0, "float32")

    def loss(x):
        seen.add_(x.sum())
        x *= 2
        return square(x)

    assert rawt.grad(loss)(x).tolist() == [8, 16, 24]
    assert (x.tolist(), seen.item()) == ([2, 4, 6], 6)


def test_a_write_to_one_of_two_aliases_is_refused():
    x = rawt.asarray(X, copy=True)
    for loss in (lambda a, b: a.multiply_(2) @ b, lambda a, b: x.multiply_(2) @ a):
        with pytest.raises(rawt.TraceError, match="shares memory"):
            rawt.grad(loss, (0, 1))(x, x[:])
    assert x.tolist() == X.tolist()


def test_a_draw_is_the_same_in_both_passes():
    generator = rawt.random.Generator(0)
    noisy = rawt.checkpoint(lambda x: (x * generator.normal((3,), like=x)).sum())
    for function in (rawt.value_and_grad(noisy), rawt.jit(rawt.value_and_grad(noisy))):
        (value, gradient), (other, _) = function(X), function(X)
        assert value != other
        assert_near(gradient @ X, value, 1e-12)


def test_value_checks_hold_under_a_gradient(backend):
    def loss(x, at):
        return x[at].sum()

    with pytest.raises(IndexError, match="out of range"):
        host(rawt.grad(loss)(backend.array(X, "float32"), backend.array([0, 3])))


BAD = [
    (lambda: rawt.grad(rawt.sin)(X), rawt.ShapeError, r"grad: .*shape \(3,\).*sum"),
    (lambda: rawt.grad(lambda x: x[:1])(X), rawt.ShapeError, r"shape \(1,\)"),
    (lambda: rawt.grad(lambda x: x[0] * 1j)(X), rawt.DTypeError, "complex128; take its real"),
    (lambda: rawt.grad(rawt.argmax)(X), rawt.DTypeError, "int64; return a float"),
    (lambda: rawt.grad(lambda x: (x[0], x))(X), TypeError, "tuple of 2.*has_aux"),
    (lambda: rawt.grad(lambda x: None)(X), TypeError, "not None"),
    (lambda: rawt.grad(square, has_aux=True)(X), TypeError, "pair"),
    (lambda: rawt.grad(square)(np.arange(3)), rawt.DTypeError, "argument 0 is int64.*astype"),
    (lambda: rawt.grad(square)(3), rawt.DTypeError, "3.0 for 3"),
    (lambda: rawt.grad(square)({"a": X, "n": X > 0}), rawt.DTypeError, r"0\['n'\] is bool"),
    (lambda: rawt.grad(square)("x"), rawt.TraceError, "argument 0 is a str"),
    (lambda: rawt.grad(square)([]), ValueError, "holds no tensor"),
    (lambda: rawt.grad(square)(x=X), TypeError, "by position"),
    (lambda: rawt.grad(square, (0, 0))(X), ValueError, "twice"),
    (lambda: rawt.grad(square, ())(X), ValueError, "no argument"),
    (lambda: rawt.grad(square, "x"), (TypeError, ValueError), "argnums"),
    (lambda: rawt.grad(X), TypeError, "must be a function"),
    (lambda: rawt.jvp(square, X, X), TypeError, "primals must be a tuple"),
    (lambda: rawt.jvp(square, (X,), (X[:2],)), rawt.ShapeError, r"argument 0 .*\(2,\) in tangents"),
    (lambda: rawt.jvp(square, (X,), (X.astype("f"),)), rawt.DTypeError, "astype"),
    (lambda: rawt.jvp(square, (X,), (X, X)), rawt.TraceError, "tuple of 1.*tuple of 2"),
    (lambda: rawt.vjp(square, X)[1](X), rawt.ShapeError, "cotangent"),
    (lambda: rawt.jacobian(rawt.argmax)(X), rawt.DTypeError, "has_aux"),
    (lambda: rawt.jacobian(rawt.exp)(X * 1j), rawt.DTypeError, "real and imaginary"),
    (lambda: rawt.vmap(rawt.add)(X, X[:2]), rawt.ShapeError, r"args\[0\] has 3, args\[1\] has 2"),
    (lambda: rawt.vmap(rawt.add)(X, 2.0), rawt.ShapeError, r"args\[1\].*None"),
    (lambda: rawt.vmap(rawt.add, (0,))(X, X), ValueError, "tuple of 2"),
    (lambda: rawt.vmap(square, None)(X), ValueError, "no tensor is mapped"),
    (lambda: rawt.vmap(square, 1)(X), rawt.ShapeError, "in_axes is 1"),
    (lambda: rawt.vmap(square, 0, 1)(X), rawt.ShapeError, "out_axes is 1"),
    (lambda: rawt.vmap(square, 0, None)(X), ValueError, "give it an axis"),
    (lambda: rawt.vmap(square, 0.5), (TypeError, ValueError), "in_axes"),
    (lambda: rawt.vmap(lambda x: x if x > 1 else -x)(X), rawt.TraceError, r"vmap: .*rawt\.cond"),
    (lambda: rawt.vmap(lambda x: x + rawt.random.normal(()))(X), rawt.TraceError, "vmap.*step="),
    (lambda: rawt.vmap(lambda x: x + rawt.random.normal((), seed=1))(X), rawt.TraceError, "step="),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD, ids=[row[2] for row in BAD])
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_native_needs_a_rule_only_where_the_gradient_passes(backend):
    seen, x = [], backend.array(X, "float32")
    double, note = rawt.native(lambda array: array * 2), rawt.native(lambda array: seen.append(1))
    for differentiate in (lambda f: rawt.grad(f)(x), lambda f: rawt.jvp(f, (x,), (x,))):
        with pytest.raises(rawt.TraceError, match=r"<lambda>.*custom_vjp.*\.py, line \d+"):
            differentiate(lambda x: square(double(x)))

    def loss(x):
        note(x)
        return (x * double(x.detach())).sum(), double(x)

    assert host(rawt.grad(loss, has_aux=True)(x)[0]).tolist() == [2, 4, 6]
    assert seen == [1] or backend.name == "dask"  # whose arrays cannot be compared with the log


def test_vmap_axes_and_containers(backend):
    a, b = np.arange(24, dtype=np.float32).reshape(2, 3, 4), np.arange(2, dtype=np.float32)

    def function(pair, label, *, scale):
        return {"y": pair["a"] * pair["b"][:, None] * scale, "n": len(label), "b": pair["b"]}

    mapped = rawt.vmap(function, ({"b": None, "a": -2}, None), {"y": -1, "n": 0, "b": None})
    pair = {"a": backend.array(a), "b": backend.array(b)}
    found = mapped(pair, "ab", scale=backend.array(X, "float32"))
    assert_near(host(found["y"]), (a * b[:, None, None] * X[:, None]).transpose(0, 2, 1), 1e-6)
    assert (host(found["n"]).tolist(), host(found["b"]).tolist()) == ([2, 2, 2], [0, 1])


def test_nested_and_empty_vmap():
    outer = rawt.vmap(rawt.vmap(rawt.subtract, (None, 0)), (0, None))
    assert outer(X, X[:2]).tolist() == np.subtract.outer(X, X[:2]).tolist()
    assert rawt.vmap(rawt.grad(square))(np.ones((0, 2))).shape == (0, 2)


def test_vmap_does_not_loop():
    def function(x, at):
        return rawt.linalg.solve(x @ x.mT + rawt.eye(2), x[at]).sort()

    sizes = [
        len(rawt.jit(rawt.vmap(function)).program(np.ones((n, 2, 2)), np.zeros(n, int)).nodes)
        for n in (3, 300)
    ]
    assert sizes[0] == sizes[1]
    assert "scan" not in repr(
        rawt.jit(rawt.vmap(function)).program(np.ones((3, 2, 2)), np.zeros(3, int))
    )


def test_vmap_writes_to_mapped_tensors_only():
    rows, shared = rawt.zeros((2, 3)), rawt.zeros(2)
    rawt.vmap(lambda column, x: column.add_(x).sum(), (1, 0))(
        rows, rawt.asarray(X, dtype=rows.dtype)
    )
    assert rows.tolist() == [[1, 2, 3]] * 2
    with pytest.raises(rawt.TraceError, match="whole batch shares"):
        rawt.vmap(lambda column: shared.add_(column), 1)(rows)
    assert shared.tolist() == [0, 0]


@pytest.mark.parametrize("name", ["uniform", "normal", "exponential"])
def test_vmap_draws_what_each_step_draws(backend, name):
    def draw(step):
        return getattr(rawt.random, name)((2, 3), seed=5, step=step, like=rawt.zeros(()))

    found = host(rawt.vmap(draw)(backend.array([4, 0, 9])))
    assert_near(found, np.stack([draw(step).to_numpy() for step in (4, 0, 9)]), 1e-5)


def test_vmap_calls_native_for_each_member():
    assert rawt.vmap(rawt.native(np.polyval), (0, None))(np.eye(2), X).tolist() == [
        [1, 2, 3],
        [1] * 3,
    ]


def test_vmap_checks_only_the_branch_that_a_member_takes(backend):
    def read(table, at):
        return rawt.cond(at < 3, lambda: table[at], lambda: table.sum())

    found = rawt.vmap(read, (None, 0))(backend.array(X, "float32"), backend.array([7, 1, 2]))
    assert host(found).tolist() == [6, 2, 3]
