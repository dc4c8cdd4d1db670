"""Some of the whole programs as loops for Numba, and as code for `torch.compile`.

The loops allow fast-math, as their author would. They are keyed by the first word of the name.
"""

import math
from functools import partial

import numba
import numpy as np
import torch

from . import whole_programs

f32 = np.float32
serial = numba.njit(fastmath=True, error_model="numpy")
parallel = numba.njit(fastmath=True, error_model="numpy", parallel=True)


@parallel
def heat(u):
    u, new = u.copy(), u.copy()
    for _ in range(40):
        for i in numba.prange(1, len(u) - 1):
            for j in range(u.shape[1] - 2):
                around = u[i - 1, j + 1] + u[i + 1, j + 1] + u[i, j] + u[i, j + 2]
                new[i, j + 1] = u[i, j + 1] + f32(0.2) * (around - f32(4) * u[i, j + 1])
        u, new = new, u
    return u


@parallel
def forces(places, masses):
    result = np.empty_like(places)
    xs, ys, zs = places[:, 0].copy(), places[:, 1].copy(), places[:, 2].copy()
    for i in numba.prange(len(places)):
        along_x = along_y = along_z = f32(0)
        for j in range(len(places)):
            x, y, z = xs[j] - xs[i], ys[j] - ys[i], zs[j] - zs[i]
            square = x * x + y * y + z * z + f32(0.01)
            pull = masses[j] / (square * np.sqrt(square))
            along_x, along_y, along_z = along_x + x * pull, along_y + y * pull, along_z + z * pull
        result[i, 0], result[i, 1], result[i, 2] = along_x, along_y, along_z
    return result


@parallel
def call_price(spot, strike, years):
    result = np.empty_like(spot)
    for i in numba.prange(len(spot)):
        spread = f32(0.3) * np.sqrt(years[i])
        upper = (np.log(spot[i] / strike[i]) + f32(0.065) * years[i]) / spread
        first = f32(0.5) + f32(0.5) * math.erf(upper * f32(0.70710678))
        second = f32(0.5) + f32(0.5) * math.erf((upper - spread) * f32(0.70710678))
        result[i] = spot[i] * first - strike[i] * np.exp(f32(-0.02) * years[i]) * second
    return result


@serial
def _tanh(x):
    """The C library's would keep the loop from being vectorised."""
    x = min(max(x, f32(-9)), f32(9)) * f32(1 / 16)
    rise = x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * (f32(1 / 24) + x * f32(1 / 120)))))
    for _ in range(5):
        rise *= rise + f32(2)
    return rise / (rise + f32(2))


@parallel
def residual_block(x, gain, bias):
    result, width = np.empty_like(x), x.shape[1]
    for i in numba.prange(len(x)):
        mean = squares = f32(0)
        for j in range(width):
            mean += x[i, j]
        mean /= f32(width)
        for j in range(width):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        factor = f32(1) / np.sqrt(squares / f32(width) + f32(1e-5))
        for j in range(width):
            y = (x[i, j] - mean) * factor * gain[j] + bias[j]
            gate = _tanh(f32(0.7978846) * (y + f32(0.044715) * y * y * y))
            result[i, j] = x[i, j] + f32(0.5) * y * (f32(1) + gate)
    return result


@serial
def _slope(x, v):
    return v, (f32(1) - x * x) * v - x


@serial
def oscillator(start):
    x, v = start
    for _ in range(2000):
        a = _slope(x, v)
        b = _slope(x + f32(0.005) * a[0], v + f32(0.005) * a[1])
        c = _slope(x + f32(0.005) * b[0], v + f32(0.005) * b[1])
        d = _slope(x + f32(0.01) * c[0], v + f32(0.01) * c[1])
        x += f32(0.01 / 6) * (a[0] + f32(2) * (b[0] + c[0]) + d[0])
        v += f32(0.01 / 6) * (a[1] + f32(2) * (b[1] + c[1]) + d[1])
    return np.array([x, v])


@serial
def garch(returns):
    result, variance = np.empty_like(returns), f32(returns.var())
    for i, change in enumerate(returns):
        result[i] = variance
        variance = f32(0.05) + f32(0.1) * change * change + f32(0.85) * variance
    return result


IN_NUMBA = {
    "Heat": heat,
    "Forces": forces,
    "Black-Scholes": call_price,
    "Layer": residual_block,
    "Runge-Kutta": oscillator,
    "GARCH": garch,
}
IN_TORCH = {
    "Black-Scholes": partial(whole_programs.call_price, torch, torch.erf),
    **{
        name: partial(getattr(whole_programs, function), torch, whole_programs.PYTHON)
        for name, function in [
            ("Forces", "forces"),
            ("Kernel", "density"),
            ("Haversine", "haversine"),
            ("Layer", "residual_block"),
            ("Sinkhorn", "sinkhorn"),
        ]
    },
}
