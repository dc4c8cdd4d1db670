"""The modified Bessel functions of the first kind, of orders 0 and 1.

Up to 10 each is its Taylor series, whose terms are all positive.
"""

from __future__ import annotations

from math import factorial

from rawt._core.iterating import wherever
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.series import polynomial

_NEAR = 10
_ROUGH_TERMS = 17, 8  # of the series and of the fit, that a float32 result needs
# In `(x / 8) ** 2`, so that float32 can hold them.
_SERIES = [[16**k / (factorial(k) * factorial(k + order)) for k in range(24)] for order in (0, 1)]

# fmt: off
# For each order, a Chebyshev fit to `sqrt(x) * exp(-x) * I(x)` in `20 / x - 1`, lowest first.
_FAR = (
    (
        0.4015097608312065, 0.0026458859671862067, 8.311327263907932e-05, 5.152033951115746e-06,
        5.041256845280643e-07, 7.078400543122324e-08, 1.3636073590057126e-08, 3.55945128887591e-09,
        1.2744082613096962e-09, 6.336578247222871e-10, 3.933574672376228e-10, 1.513520394748074e-10,
        -1.5322367107874446e-10, -2.4215294661511267e-10, -3.682560647719601e-11,
        1.0151801399103754e-10, 3.2207846948214554e-11, -2.4081328837183918e-11,
        -6.47038909595339e-12, 2.7372888173202832e-12,
    ),
    (
        0.39133972251206706, -0.007730905126755941, -0.00013480146633982313,
        -7.0123613133259905e-06, -6.294295684820004e-07, -8.389643138859345e-08,
        -1.559911963861666e-08, -3.9650059217730535e-09, -1.3896232258654052e-09,
        -6.795173486156294e-10, -4.1850166841328457e-10, -1.6470635001490716e-10,
        1.540210546923113e-10, 2.5217244698011405e-10, 4.274984462992724e-11,
        -1.0342422052770092e-10, -3.476276748971717e-11, 2.4030952296521092e-11,
        6.883851824645091e-12, -2.675397970909128e-12,
    ),
)
# fmt: on


def _grown(spec: Spec, size: Array, scaled: Array) -> Array:
    """`exp` would overflow before the result does."""
    half = spec.xp.exp(size * 0.5)
    return scaled * half * half


def bessel(order: int, is_scaled: bool, spec: Spec, x: Array, is_rough: bool) -> Array:
    xp, size = spec.xp, spec.xp.abs(x)
    size = size if is_scaled else xp.minimum(size, spec.constant(1000))
    square, (near_terms, far_terms) = x * x, _ROUGH_TERMS if is_rough else (None, None)
    near = polynomial(_SERIES[order][:near_terms], square * (1 / 64))
    if not is_rough:
        head = xp.round(x * 2.0**20) * 2.0**-20
        lost = (head * head - square) + (x - head) * (x + head)  # which the series would magnify
        near = near * (lost / (size * 2 + (1 + 3 * order))) + near
    near = near * (size * 0.5) if order else near
    far = polynomial(_FAR[order][:far_terms], 20 / size - 1) / xp.sqrt(size)
    if is_scaled:
        values = xp.where(size <= _NEAR, near * xp.exp(-size), far)
    else:
        values = wherever(spec, size > _NEAR, _grown, [size, far], near)
    return xp.copysign(values, x) if order else values
