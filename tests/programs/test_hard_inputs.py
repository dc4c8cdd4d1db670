"""A compiled program tries plain formulas first. Input that defeats them must still be right."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.special

import rawt

NORMAL = np.random.default_rng(0).normal(size=(3, 5000))
INPUTS = {
    "ordinary": NORMAL,
    "offset": NORMAL + 1e5,
    "huge": (np.abs(NORMAL) + 1) * 1e36,
    "tiny": NORMAL * 1e-25,
    "constant": np.full((3, 5000), 0.1),
    "peaked": np.where(np.arange(5000) == 7, 0, NORMAL - 25),
    "nan": np.where(np.arange(15000).reshape(3, -1) == 4321, np.nan, NORMAL),
}
OPS = {
    "centred": (lambda x: x - x.mean(axis=1, keepdims=True), lambda x: x - x.mean(1)[:, None]),
    "mean": (lambda x: x.abs().mean(axis=1), lambda x: np.abs(x).mean(1)),
    "std": (lambda x: x.std(axis=1, correction=1), lambda x: x.std(1, ddof=1)),
    "norm": (
        lambda x: rawt.linalg.vector_norm(x / 16, axis=1),
        lambda x: np.hypot.reduce(x / 16, 1),
    ),
    "layer_norm": (
        rawt.layer_norm,
        lambda x: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5),
    ),
    "softmax": (rawt.softmax, lambda x: scipy.special.softmax(x, 1)),
    "log_softmax": (
        lambda x: x.log_softmax()[:, 7],
        lambda x: scipy.special.log_softmax(x, 1)[:, 7],
    ),
    "logsumexp": (lambda x: x.logsumexp(axis=1), lambda x: scipy.special.logsumexp(x, 1)),
}


@pytest.mark.rawt_backends("numpy", "jax")
@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("name", OPS)
def test_in_a_loop(name, kind, backend):
    """The hard input is the second step's. Each length gives a program with no doubt yet."""
    (function, oracle), length = OPS[name], 2 + list(INPUTS).index(kind)
    xs = np.stack([NORMAL, INPUTS[kind], *[NORMAL] * (length - 2)]).astype("f4")
    _, ys = rawt.scan(lambda _, x: (None, function(x)), None, backend.tensor(xs))
    wanted = oracle(xs[1].astype("f8"))
    reach = xs[1] - xs[1, 0, 0] * (kind == "constant") if name == "centred" else wanted
    bound = 2e-5 * np.abs(reach[np.isfinite(reach)]).max()
    np.testing.assert_allclose(ys[1].to_numpy(), wanted, rtol=0, atol=bound)


def test_on_jax_a_number_over_an_equal_constant_is_one():
    """In float32, 41 times its reciprocal is below 1. XLA's default emitter is the one meant."""
    script = """
import rawt, jax.numpy as jnp
for divide in (
    lambda x: x / rawt.asarray(41.0),
    lambda x: x / (rawt.ones(()) * 41),
    lambda x: rawt.fori_loop(0, 1, lambda _, y: y / rawt.asarray([41.0])[0], x),
):
    print(rawt.jit(divide)(jnp.float32(41)).item())
"""
    variables = os.environ | {"XLA_FLAGS": ""}
    done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True)
    assert done.stdout.split() == [b"1.0"] * 3, done.stderr
