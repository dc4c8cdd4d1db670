"""`custom_vjp` and `checkpoint`, and rawt's transforms among PyTorch's and JAX's own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import torch
from differences import assert_near, host

import rawt

X = np.array([0.5, 1.0, 2.0], np.float32)


@rawt.custom_vjp
def cube(x, scale):
    return x**3 * scale


# Ten times the true slope by `x`, so that a test can tell which was used.
cube.defvjp(
    lambda x, scale: (cube(x, scale), (x, scale)),
    lambda kept, g: (30 * kept[0] ** 2 * kept[1] * g, (kept[0] ** 3 * g).sum()),
)


@rawt.portable
def loss(x):
    return cube(2 * x, x[0] * 0 + 0.5).sum()


SLOPE, CURVATURE = 120 * X**2, 240 * X


def test_the_rule_is_used_under_each_transform(backend):
    x = backend.array(X)

    def in_a_loop(x):
        return rawt.scan(lambda total, v: (total + loss(v[None]), None), 0.0, x)[0]

    assert_near(host(loss(x)), 4 * (X**3).sum(), 1e-6)
    for function in (
        rawt.grad(loss),
        rawt.jit(rawt.grad(rawt.checkpoint(loss))),
        rawt.grad(in_a_loop),
        rawt.jacobian(loss),
        rawt.grad(lambda x: rawt.vmap(loss)(x[:, None]).sum()),
        lambda x: rawt.vmap(rawt.grad(lambda v: loss(v[None])))(x),
    ):
        assert_near(host(function(x)), SLOPE, 1e-5)
    assert_near(host(rawt.jvp(loss, (x,), (x,))[1]), SLOPE @ X, 1e-5)
    assert_near(host(rawt.hessian(loss)(x)), np.diag(CURVATURE), 1e-5)


def test_a_shared_argument_gets_the_sum_over_a_batch():
    found = rawt.grad(lambda s, x: rawt.vmap(cube, (0, None))(x, s).sum())(np.float32(2), X)
    assert_near(found, (X**3).sum(), 1e-6)


def by_backward(function, x, order=1):
    x = torch.tensor(x, requires_grad=True)
    y = function(x)
    for _ in range(order):
        (y,) = torch.autograd.grad(y.sum(), x, create_graph=order > 1)
    return y.detach().numpy()


LIBRARY_GRADIENTS = {
    "backward": by_backward,
    "torch.func": lambda f, x: torch.func.grad(f)(torch.tensor(x)).numpy(),
    "torch.func.vmap": lambda f, x: torch.vmap(torch.func.grad(f))(torch.tensor(x[None]))[
        0
    ].numpy(),
    "jax.grad": lambda f, x: jax.grad(f)(jnp.asarray(x)),
    "jax.jit": lambda f, x: jax.jit(jax.vmap(jax.grad(f)))(jnp.asarray(x[None]))[0],
}
each_library = pytest.mark.parametrize("way", LIBRARY_GRADIENTS)


@each_library
@pytest.mark.parametrize("wrapper", [rawt.portable, rawt.jit, rawt.checkpoint, rawt.fuse])
def test_the_rule_holds_under_the_librarys_gradient(way, wrapper):
    assert_near(LIBRARY_GRADIENTS[way](rawt.portable(wrapper(loss)), X), SLOPE, 1e-5)


def test_the_librarys_second_derivative_follows_the_rule():
    assert_near(by_backward(loss, X, order=2), CURVATURE, 1e-5)
    assert_near(jax.jacrev(jax.grad(loss))(jnp.asarray(X)), np.diag(CURVATURE), 1e-5)


@each_library
def test_the_library_differentiates_rawts_transforms(way):
    def energy(x):
        return rawt.fori_loop(0, 2, lambda i, h: rawt.sin(h), x).sum()

    def oracle(x):
        return (torch.func.grad(lambda x: x.sin().sin().sum())(x) ** 2).sum() + x.cos() @ x

    @rawt.portable
    def function(x):
        tangents = rawt.vmap(lambda v: rawt.jvp(rawt.sin, (v,), (v,))[1])(x)
        return (rawt.grad(energy)(x) ** 2).sum() + tangents.sum()

    assert_near(LIBRARY_GRADIENTS[way](function, X), by_backward(oracle, X), 1e-5)


def test_under_torch_compile(fresh_compiler):
    def step(x):
        slopes = rawt.vmap(rawt.grad(lambda v, *, by: rawt.sin(v) * by))(x, by=x)
        return slopes + rawt.checkpoint(lambda v: v * v)(x) + rawt.jvp(rawt.exp, (x,), (x,))[1]

    def oracle(x):
        return x.cos() * x + x * x + x.exp() * x

    compiled = torch.compile(step, backend="aot_eager", fullgraph=True)
    assert_near(compiled(torch.tensor(X)).numpy(), oracle(torch.tensor(X)).numpy(), 1e-5)
    assert_near(by_backward(compiled, X), by_backward(oracle, X), 1e-5)


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf")
def test_torch_compile_leaves_a_rule_and_vjp_uncompiled(fresh_compiler):
    def step(x):
        return loss(x + 0) + rawt.vjp(rawt.sum, x)[1](1.0)[0] @ x

    assert_near(by_backward(torch.compile(step, backend="aot_eager"), X), SLOPE + 1, 1e-5)


def test_a_complex_rule_has_one_convention():
    @rawt.custom_vjp
    def turned(z):
        return z * (1 + 2j)

    turned.defvjp(lambda z: (turned(z), None), lambda _, g: (g * (1 - 2j),))
    z = np.array([1 + 1j, 2 - 3j], np.complex64)
    ruled, plain = (
        rawt.portable(lambda z, f=f: (f(z) ** 2).real.sum()) for f in (turned, turned.__wrapped__)
    )
    assert_near(rawt.grad(ruled)(z), by_backward(plain, z), 1e-6)
    assert_near(by_backward(ruled, z), by_backward(plain, z), 1e-6)
    assert_near(jax.grad(ruled)(jnp.asarray(z)), jax.grad(plain)(jnp.asarray(z)), 1e-6)


@rawt.custom_vjp
def bessel(x):
    return rawt.native(lambda array: scipy.special.j0(np.asarray(array)))(x)


bessel.defvjp(
    lambda x: (bessel(x), x),
    lambda x, g: (-g * rawt.native(lambda array: scipy.special.j1(np.asarray(array)))(x),),
)


@pytest.mark.rawt_backends("numpy", "torch", "jax", "dask")
def test_native_with_a_rule(backend):
    x, expected = backend.array(X), -scipy.special.j1(X)
    total = rawt.portable(lambda x: bessel(x).sum())
    for function in (rawt.grad(total), rawt.jit(rawt.grad(total)), rawt.vmap(rawt.grad(bessel))):
        assert_near(host(function(x)), expected, 1e-5)
    assert_near(host(rawt.jvp(bessel, (x,), (x,))[1]), expected * X, 1e-5)
    with pytest.raises(rawt.TraceError, match="custom_vjp"):
        rawt.hessian(total)(x)


@pytest.mark.parametrize("way", ["backward", "jax.grad"])
def test_native_with_a_rule_under_the_librarys_gradient(way):
    total = rawt.portable(lambda x: bessel(x).sum())
    assert_near(LIBRARY_GRADIENTS[way](total, X), -scipy.special.j1(X), 1e-5)


def test_containers_static_arguments_and_none():
    @rawt.custom_vjp(nondiff_argnums=(0,))
    def scaled(name, params, count=2):
        return {"y": params["w"] * count, "top": params["w"].argmax()}

    def backward(name, kept, g):
        assert (name, kept, g["top"]) == ("first", "note", None)
        return {"b": None, "w": g["y"] * 7}, None

    scaled.defvjp(lambda *given: (scaled(*given), "note"), backward)
    found = rawt.grad(lambda p: scaled("first", params=p)["y"].sum())({"w": X, "b": X})
    assert (found["w"].tolist(), found["b"].tolist()) == ([7] * 3, [0] * 3)


def with_rule(backward, forward=lambda x: (x * 1, None)):
    function = rawt.custom_vjp(lambda x: x * 1)
    function.defvjp(forward, backward)
    return lambda x: function(x).sum()


@pytest.mark.parametrize(
    "bend", [lambda g: g.clip(-1, 1), rawt.sign, rawt.tanh, rawt.native(np.negative)]
)
def test_forward_mode_refuses_a_rule_that_is_not_linear(bend):
    function = with_rule(lambda _, g: (bend(g),))
    assert_near(rawt.grad(lambda x: 3 * function(x))(X), host(bend(rawt.full(3, 3.0))), 1e-6)
    with pytest.raises(rawt.TraceError, match="linear"):
        rawt.jvp(function, (X,), (X,))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (rawt.custom_vjp(rawt.sum), TypeError, "defvjp"),
        (with_rule(lambda _, g: g), TypeError, "must give a tuple of 1"),
        (with_rule(lambda _, g: (g, g)), TypeError, "must give a tuple of 1"),
        (with_rule(lambda _, g: (g[:1],)), rawt.ShapeError, r"bwd.*\(1,\)|\(1,\).*bwd"),
        (with_rule(lambda _, g: (g,), lambda x: x), TypeError, "pair"),
        (with_rule(lambda _, g: (g if g[0] > 0 else -g,)), rawt.TraceError, r"rawt\.cond"),
    ],
)
def test_a_bad_rule_is_refused(function, error, message):
    with pytest.raises(error, match=message):
        rawt.grad(function)(X)


@pytest.mark.parametrize("way", ["rawt", "backward", "jax.grad"])
def test_a_gradient_through_a_closure_is_not_dropped(way):
    @rawt.portable
    def function(x):
        scaled = rawt.custom_vjp(lambda y: y * x)
        scaled.defvjp(lambda y: (y * x, None), lambda _, g: (g * x,))
        return scaled(x * 2).sum()

    with pytest.raises(rawt.TraceError, match="pass it as an argument"):
        LIBRARY_GRADIENTS.get(way, lambda f, x: rawt.grad(f)(x))(function, X)


def test_pytorch_keeps_only_what_a_checkpoint_takes():
    def chain(x):
        for _ in range(8):
            x = rawt.sin(x)
        return x

    def kept_by(function):
        saved, x = [], torch.tensor(X, requires_grad=True)
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
            function(x)
        return sum(t.numel() for t in saved)

    assert (kept_by(rawt.checkpoint(chain)), kept_by(rawt.portable(chain))) == (3, 24)


def test_no_grad_stops_a_gradient_only_within_the_function():
    def function(x):
        with torch.no_grad():
            factor = rawt.sin(x)
        y = x.clone()
        y[0] = x[1]
        return (y * factor).sum()

    x = torch.tensor(X)
    assert_near(rawt.grad(function)(x).numpy(), [0, np.sin(X[:2]).sum(), np.sin(X[2])], 1e-6)

    def update(x):
        with torch.no_grad():
            return rawt.grad(lambda x: (x[:] * x.clone().multiply_(2)).sum())(x)

    for run in (rawt.portable(update), rawt.jit(update)):
        assert_near(run(x).numpy(), 4 * X, 1e-6)


@pytest.mark.parametrize("wrapper", [rawt.portable, rawt.jit])
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_library_that_cannot_follow_a_rule_further_raises(library, wrapper):
    @rawt.custom_vjp
    def exp(x):
        return x.detach().exp()

    def by_torch(f):
        return lambda x: torch.autograd.grad(f(x), x, create_graph=True)[0]

    exp.defvjp(lambda x: (exp(x), x), lambda x, g: (g * exp(x),))
    slope = by_torch if library == "torch" else jax.grad
    x = torch.tensor(0.5, requires_grad=True) if library == "torch" else jnp.asarray(0.5)
    function = wrapper(lambda x: exp(x))
    assert_near(slope(slope(function))(x).item(), np.exp(0.5), 1e-6)
    with pytest.raises(rawt.TraceError, match="third derivative"):
        slope(slope(slope(function)))(x)
    assert_near(rawt.grad(rawt.grad(rawt.grad(function)))(x).item(), np.exp(0.5), 1e-6)
