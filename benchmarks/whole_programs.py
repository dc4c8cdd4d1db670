"""Whole programs, each as a user of rawt, of bare NumPy and of JAX would write it.

Where the three differ only in their names, one function takes the library as `xp` and its loops
as `loops`. NumPy's loops are Python's own.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax import lax

import rawt

_ON_LARGE_ARRAYS = "Heat", "Forces", "Kernel", "Black", "Haversine", "Layer", "Sinkhorn", "Kepler"


class Program(NamedTuple):
    name: str
    arguments: Callable  # from a function that draws normal values of a shape
    on_rawt: Callable
    on_numpy: Callable
    on_jax: Callable
    tolerance: float = 1e-4

    @property
    def has_small_steps(self):
        """Whether it is a loop whose steps take NumPy some microseconds each."""
        return not self.name.startswith(_ON_LARGE_ARRAYS)


def _scan(step, carry, xs):
    ys = []
    for x in xs:
        carry, y = step(carry, x)
        ys.append(y)
    return carry, None if y is None else np.array(ys)


def _fori_loop(lower, upper, body, carry):
    for i in range(lower, upper):
        carry = body(i, carry)
    return carry


def _while_loop(goes_on, body, carry):
    while goes_on(carry):
        carry = body(carry)
    return carry


PYTHON = SimpleNamespace(scan=_scan, fori_loop=_fori_loop, while_loop=_while_loop)


def in_each(function):
    return partial(function, rawt, rawt), partial(function, np, PYTHON), partial(function, jnp, lax)


# Stencils


def _diffused(u):
    inner = u[1:-1, 1:-1]
    return inner + 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * inner)


def heat(u):
    def step(_, u):
        u[1:-1, 1:-1] = _diffused(u)
        return u

    return rawt.fori_loop(0, 40, step, u)


def heat_on_numpy(u):
    u = u.copy()
    for _ in range(40):
        u[1:-1, 1:-1] = _diffused(u)
    return u


def heat_on_jax(u):
    return lax.fori_loop(0, 40, lambda _, u: u.at[1:-1, 1:-1].set(_diffused(u)), u)


def wave(xp, loops, u):
    def step(_, state):
        before, u = state
        return u, 2 * u - before + 0.25 * (xp.roll(u, 1) - 2 * u + xp.roll(u, -1))

    return loops.fori_loop(0, 500, step, (u, u))[1]


# Sums over all pairs


def forces(xp, loops, places, masses):
    gaps = places[None] - places[:, None]
    squares = xp.sum(gaps * gaps, axis=-1) + 0.01
    pulls = masses / (squares * xp.sqrt(squares))
    return xp.sum(gaps * pulls[..., None], axis=1)


def density(xp, loops, samples, points):
    return xp.mean(xp.exp(-0.5 * ((points[:, None] - samples) / 0.2) ** 2), axis=1) / 0.5013


# Elementwise formulas


def call_price(xp, erf, spot, strike, years):
    spread = 0.3 * xp.sqrt(years)
    upper = (xp.log(spot / strike) + 0.065 * years) / spread
    odds = [0.5 + 0.5 * erf(d * 0.70710678) for d in (upper, upper - spread)]
    return spot * odds[0] - strike * xp.exp(-0.02 * years) * odds[1]


def haversine(xp, loops, north, east):
    across = xp.cos(north) * 0.62 * xp.sin((east - 0.1) / 2) ** 2
    return 12742 * xp.asin(xp.sqrt(xp.sin((north - 0.9) / 2) ** 2 + across))


# Normalisation


def residual_block(xp, loops, x, gain, bias):
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    y = centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5) * gain + bias
    return x + 0.5 * y * (1 + xp.tanh(0.7978846 * (y + 0.044715 * y * y * y)))


def sinkhorn(xp, loops, scores):
    def step(_, plan):
        plan = plan / xp.sum(plan, axis=1, keepdims=True)
        return plan / xp.sum(plan, axis=0, keepdims=True)

    return loops.fori_loop(0, 20, step, xp.exp(scores))


# Iterative solvers


def conjugate_gradients(xp, loops, matrix, b):
    def step(state):
        x, residual, direction, size = state
        image = matrix @ direction
        length = size / (direction @ image)
        residual = residual - length * image
        new_size = residual @ residual
        return x + length * direction, residual, residual + new_size / size * direction, new_size

    return loops.while_loop(lambda s: s[3] > 1e-8, step, (xp.zeros_like(b), b, b, b @ b))[0]


def kepler(xp, loops, mean):
    """Newton's method, for many orbits at once."""

    def step(state):
        angle = state[0]
        change = (angle - 0.6 * xp.sin(angle) - mean) / (1 - 0.6 * xp.cos(angle))
        return angle - change, xp.max(xp.abs(change))

    return loops.while_loop(lambda state: state[1] > 1e-4, step, (mean, xp.max(xp.abs(mean))))[0]


# ODE steps


def oscillator(xp, loops, start):
    """Van der Pol's, by Runge-Kutta."""
    pair = np.array if xp is np else xp.stack

    def slope(s):
        return pair([s[1], (1 - s[0] * s[0]) * s[1] - s[0]])

    def step(_, s):
        a = slope(s)
        b = slope(s + 0.005 * a)
        c = slope(s + 0.005 * b)
        return s + 0.01 / 6 * (a + 2 * b + 2 * c + slope(s + 0.01 * c))

    return loops.fori_loop(0, 2000, step, start)


def pendulums(xp, loops, angles):
    def leapfrog(_, state):
        angle, speed = state
        angle = angle + 0.005 * speed
        speed = speed - 0.01 * xp.sin(angle)
        return angle + 0.005 * speed, speed

    return loops.fori_loop(0, 200, leapfrog, (angles, xp.zeros_like(angles)))[0]


# Filters with tiny matrices


def kalman(xp, loops, moves, sees, readings):
    drift, noise = 0.01 * xp.eye(4, dtype=xp.float32), 0.5 * xp.eye(2, dtype=xp.float32)

    def step(state, reading):
        mean, spread = moves @ state[0], moves @ state[1] @ moves.T + drift
        gain = xp.linalg.solve(sees @ spread @ sees.T + noise, sees @ spread).T
        mean = mean + gain @ (reading - sees @ mean)
        return (mean, spread - gain @ sees @ spread), mean

    return loops.scan(step, (xp.zeros_like(moves[0]), 100 * drift), readings)[1]


def hidden_states(xp, loops, moves, likelihoods):
    """The forward pass of a hidden Markov model."""

    def step(belief, likelihood):
        belief = belief @ moves * likelihood
        total = belief.sum()
        return belief / total, xp.log(total)

    return loops.scan(step, moves[0], likelihoods)[1].sum()


# Scalar recurrences


def garch(xp, loops, returns):
    def step(variance, change):
        return 0.05 + 0.1 * change * change + 0.85 * variance, variance

    return loops.scan(step, xp.var(returns), returns)[1]


def tridiagonal(b):
    """Thomas's algorithm, for a matrix with 4 on its diagonal and 1 beside it."""

    def down(i, state):
        c, x = state
        pivot = 4 - c[i - 1]
        c[i], x[i] = 1 / pivot, (x[i] - x[i - 1]) / pivot
        return state

    def up(k, x):
        i = len(b) - 2 - k
        x[i] -= c[i] * x[i + 1]
        return x

    c, x = rawt.full_like(b, 0.25), b.clone()
    x[0] /= 4
    c, x = rawt.fori_loop(1, len(b), down, (c, x))
    return rawt.fori_loop(0, len(b) - 1, up, x)


def tridiagonal_on_numpy(b):
    c, x = np.full_like(b, 0.25), b.copy()
    x[0] /= 4
    for i in range(1, len(b)):
        pivot = 4 - c[i - 1]
        c[i], x[i] = 1 / pivot, (x[i] - x[i - 1]) / pivot
    for i in range(len(b) - 2, -1, -1):
        x[i] -= c[i] * x[i + 1]
    return x


def tridiagonal_on_jax(b):
    def down(i, state):
        c, x = state
        pivot = 4 - c[i - 1]
        return c.at[i].set(1 / pivot), x.at[i].set((x[i] - x[i - 1]) / pivot)

    def up(k, x):
        i = len(b) - 2 - k
        return x.at[i].set(x[i] - c[i] * x[i + 1])

    c, x = lax.fori_loop(1, len(b), down, (jnp.full_like(b, 0.25), b.at[0].divide(4)))
    return lax.fori_loop(0, len(b) - 1, up, x)


# A recurrent network


def lstm(xp, loops, sigmoid, inputs, from_input, from_state):
    size = len(from_state)

    def step(state, x):
        gates = x @ from_input + state[0] @ from_state
        keep, add, show, new = (gates[:, k * size : (k + 1) * size] for k in range(4))
        memory = sigmoid(keep) * state[1] + sigmoid(add) * xp.tanh(new)
        hidden = sigmoid(show) * xp.tanh(memory)
        return (hidden, memory), hidden

    zeros = xp.zeros((inputs.shape[1], size), dtype=xp.float32)
    return loops.scan(step, (zeros, zeros), inputs)[1]


def _positive_definite(x):
    return x @ x.T / len(x) + 0.01 * np.eye(len(x), dtype=x.dtype)


def _stochastic(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


PROGRAMS = [
    Program("Heat, 512 x 512, 40 steps", lambda r: [r(512, 512)], heat, heat_on_numpy, heat_on_jax),
    Program("A wave on 4,096 points, 500 steps", lambda r: [r(4096)], *in_each(wave), 1e-3),
    Program("Forces among 1,000 bodies", lambda r: [r(1000, 3), r(1000) ** 2], *in_each(forces)),
    Program("Kernel density, 2,000 x 2,000", lambda r: [r(2000), r(2000)], *in_each(density)),
    Program(
        "Black-Scholes, 1M options",
        lambda r: [np.exp(r(2**20) / 4) for _ in range(3)],
        partial(call_price, rawt, rawt.erf),
        partial(call_price, np, scipy.special.erf),
        partial(call_price, jnp, lax.erf),
    ),
    Program("Haversine, 2M points", lambda r: [r(2**21) / 4, r(2**21) / 2], *in_each(haversine)),
    Program(
        "Layer norm, GELU and a residual, 4,096 x 768",
        lambda r: [r(4096, 768), r(768), r(768)],
        *in_each(residual_block),
    ),
    Program("Sinkhorn, 600 x 600, 20 steps", lambda r: [r(600, 600)], *in_each(sinkhorn)),
    Program(
        "Conjugate gradients, 300 equations",
        lambda r: [_positive_definite(r(300, 300)), r(300)],
        *in_each(conjugate_gradients),
        1e-3,
    ),
    Program("Kepler's equation, 500,000 orbits", lambda r: [r(500_000)], *in_each(kepler)),
    Program("Runge-Kutta, a state of 2, 2,000 steps", lambda r: [r(2)], *in_each(oscillator), 1e-3),
    Program("10,000 pendulums, 200 steps", lambda r: [r(10_000) / 2], *in_each(pendulums)),
    Program(
        "Kalman filter, 4 states, 1,000 steps",
        lambda r: [r(4, 4) / 4, r(2, 4), r(1000, 2)],
        *in_each(kalman),
    ),
    Program(
        "Hidden Markov model, 5 states, 5,000 steps",
        lambda r: [_stochastic(r(5, 5)), _stochastic(r(5000, 5))],
        *in_each(hidden_states),
    ),
    Program("GARCH, 20,000 steps", lambda r: [r(20_000)], *in_each(garch)),
    Program(
        "Tridiagonal solve, 10,000 equations",
        lambda r: [r(10_000)],
        *(tridiagonal, tridiagonal_on_numpy, tridiagonal_on_jax),
    ),
    Program(
        "LSTM, batch 16, width 128, 200 steps",
        lambda r: [r(200, 16, 64), r(64, 512) / 8, r(128, 512) / 12],
        partial(lstm, rawt, rawt, rawt.sigmoid),
        partial(lstm, np, PYTHON, lambda x: 1 / (1 + np.exp(-x))),
        partial(lstm, jnp, lax, jax.nn.sigmoid),
    ),
]
