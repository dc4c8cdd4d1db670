"""The error function and the normal distribution, with their tails and inverses.

The coefficients come lowest first.
"""

from __future__ import annotations

from math import inf, pi, sqrt

from rawt import _dtypes
from rawt._core.iterating import wherever
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.series import polynomial
from rawt.ops.special.pieces import choose, is_double

REACH = 6.0  # beyond it erf rounds to 1, in float64 too

# fmt: off
# A minimax fit to `log(erfc(a)) / a`, which leaves erf within one unit. It gives erfc to that much
# absolutely, but not relatively in its far tail.
COEFFICIENTS = {
    _dtypes.float32: (  # fitted up to 4, and falling from there on
        -1.1283792281005267, -0.6366149719816157, -0.10283129918537733, 0.019387942185985874,
        -0.00032325627332747476, -0.0011494239084185451, 0.00033861803964611083,
        -3.406740890357778e-05,
    ),
    _dtypes.float64: (
        -1.1283791670955123, -0.6366197723676531, -0.10277260329767313, 0.019128446909243705,
        0.00020919586512741244, -0.0016962150600228622, 0.0005901681499325717,
        -2.602544490967781e-05, -6.412188080289243e-05, 2.902248620718648e-05,
        -2.3843238195967935e-06, -4.000428511476507e-06, 2.7906312278614947e-06,
        -1.088708504066412e-06, 2.9465066527608063e-07, -5.6974592792935376e-08,
        7.507033223715245e-09, -5.510868544409666e-10, -4.665940633493136e-12,
        5.57447735543917e-12, -5.237694572380587e-13, 1.7628353715583994e-14,
    ),
}
# A Chebyshev fit to `(a + 1/2) * erfcx(a)` for every `a` from 0, in `(a - 4) / (a + 4)`.
_SCALED_TAIL = {
    _dtypes.float32: (
        0.616497558719891, -0.06981054323951916, 0.007689884361652481, 0.03404808745541246,
        -0.05052047038546953, 0.04687010274781074, -0.03315952204448985, 0.01857022934707943,
        -0.008115195991691972, 0.0025411347889882094, -0.0003545663936239302,
        -0.0001242183651453416, 5.710408642120045e-05,
    ),
    _dtypes.float64: (
        0.6164975593127763, -0.06981055842028115, 0.007689826051309802, 0.03404852712733454,
        -0.05051953301815028, 0.0468664174995472, -0.033165182906093486, 0.018583757763277836,
        -0.008098867029899632, 0.0025159850338287446, -0.0003788866306865478,
        -9.962857330545594e-05, 7.531074500620235e-05, -1.2198873211218208e-05,
        -5.610643506176743e-06, 2.853302207447867e-06, 1.459866688981506e-07,
        -4.105469521280284e-07, 3.873496363508971e-08, 5.316927809297442e-08, -1.02803246378496e-08,
        -6.173433021911765e-09, 1.5847940957824086e-09, 4.655872489116286e-10,
        -1.3297998451213446e-10,
    ),
}
# Chebyshev fits to the `x` at which erf is `y`. The first is `x / y` in `w / 3 - 1`, where `w` is
# `-log(1 - y * y)` and at most 6. The second is `x / s` in `0.8 * log(s) - 1.7`, where `s` is the
# root of `-log(1 - y)`.
_NEAR_INVERSE = (
    1.6235420064648298, 0.7248912124984749, -0.05164321698905351, -0.02257690797655647,
    0.015799967277504073, -0.003090090701080893, -0.0012742935283739122, 0.0009841181239339128,
    -0.00015542173400125983, -0.00010761047365987123, 6.559148158762431e-05, -5.566984073222506e-06,
    -9.209109135698596e-06, 4.3031321386016135e-06, 2.963488183520968e-08, -7.596720096329073e-07,
    2.72843854984716e-07, 3.560275732652815e-08, -6.295229449811262e-08, 1.4815482668103312e-08,
    7.10778474129052e-09, -4.0372191375261565e-09, -3.1868752540774684e-10, 3.9795055220256047e-10,
)
_FAR_INVERSE = (
    0.9806624293015999, 0.03957046288921874, -0.038578238425791146, 0.023167075702474754,
    -0.008937209498385255, 0.0017462352553369153, 0.0003711602870753345, -0.0004947538897384994,
    0.00024188623252023125, -7.192912399986656e-05, 6.989350774907303e-06, 7.036139275396152e-06,
    -5.6156389433000745e-06, 2.442522845285315e-06, -6.436324962489449e-07, 1.4962753371629366e-08,
    9.097565524181206e-08, -5.6301301331127714e-08, 2.038460003574869e-08, -6.3251666339394874e-09,
    1.9668101568249264e-09, 5.084746079449759e-10, -9.52760885560828e-10, 2.8424646046102387e-10,
)
# fmt: on


def log_erfc(spec: Spec, a: Array) -> Array:
    """For `a` from 0 to `REACH`."""
    return polynomial(COEFFICIENTS[spec.dtype], a) * a


def _sign_and_size(spec: Spec, x: Array, limit: float) -> tuple[Array, Array]:
    sign = spec.xp.copysign(spec.constant(1), spec.tracing.detach(x))  # `abs` has no gradient at 0
    return sign, spec.xp.minimum(x * sign, spec.constant(limit))


def erf(spec: Spec, x: Array) -> Array:
    sign, size = _sign_and_size(spec, x, REACH)
    return spec.xp.expm1(log_erfc(spec, size)) * -sign


def scaled_tail(spec: Spec, a: Array, is_rough: bool = False) -> Array:
    """`erfcx(a)`, from 0."""
    held = spec.xp.minimum(a, spec.constant(1e30))
    fit = _SCALED_TAIL[_dtypes.float32 if is_rough else spec.dtype]
    return polynomial(fit, held / (held + 4) * 2 - 1) / (a + 0.5)


def times_gaussian(spec: Spec, factor: Array, x: Array, scale: float) -> Array:
    """`factor * exp(scale * x * x)`, where `x` is within 40 and `scale` is a power of two.

    `exp` would magnify the rounding of a square, so it takes one that is exact, and then the rest.
    """
    xp, unit = spec.xp, 2.0 ** (20 if is_double(spec) else 6)
    head = xp.round(spec.tracing.detach(x) * unit) * (1 / unit)
    rest = (x - head) * (x + head) * scale
    growth = polynomial((1, 1 / 2, 1 / 6), rest) * rest if is_double(spec) else xp.expm1(rest)
    return (factor * growth + factor) * xp.exp(head * head * scale)


def erfc(spec: Spec, x: Array) -> Array:
    sign, size = _sign_and_size(spec, x, 28)
    tail = times_gaussian(spec, scaled_tail(spec, size), size, -1)
    return spec.xp.where(size < 2.0**-30, 1 - x * (2 / sqrt(pi)), tail * sign + (1 - sign))


def _scaled_head(spec: Spec, x: Array, tail: Array) -> Array:
    return times_gaussian(spec, spec.constant(2), _sign_and_size(spec, x, 28)[1], 1) - tail


def erfcx(spec: Spec, x: Array) -> Array:
    tail = choose(spec, x == 0, 1, scaled_tail(spec, spec.xp.abs(x)))
    return wherever(spec, x < 0, _scaled_head, [x, tail], tail)


def _normal_tail(spec: Spec, x: Array, is_rough: bool = False) -> tuple[Array, Array]:
    """The probability beyond `abs(x)`, with and without its factor `exp(-x * x / 2)`."""
    scaled = choose(
        spec, x == 0, 0.5, scaled_tail(spec, spec.xp.abs(x) * sqrt(0.5), is_rough) * 0.5
    )
    if is_rough:  # the square of a float32 is exact
        return scaled * spec.xp.exp(x * x * -0.5), scaled
    return times_gaussian(spec, scaled, _sign_and_size(spec, x, 40)[1], -0.5), scaled


def ndtr(spec: Spec, x: Array, is_rough: bool) -> Array:
    tail, _ = _normal_tail(spec, x, is_rough)
    return spec.xp.where(x > 0, 1 - tail, tail)


def log_ndtr(spec: Spec, x: Array) -> Array:
    xp, (tail, scaled) = spec.xp, _normal_tail(spec, x)
    return xp.where(x > 0, xp.log1p(-tail), xp.log(scaled) - x * 0.5 * x)


def _far_inverse(spec: Spec, rest: Array, y: Array) -> Array:
    xp, depth = spec.xp, -spec.xp.log(rest)
    size = xp.sqrt(depth) * polynomial(_FAR_INVERSE, xp.log(depth) * 0.4 - 1.7)
    return xp.copysign(xp.where(depth == inf, depth, size), y)


def _inverse(spec: Spec, y: Array, rest: Array) -> Array:
    """`erfinv(y)`, given `1 - abs(y)` with all its digits."""
    depth = -spec.xp.log(rest * (2 - rest))
    near = polynomial(_NEAR_INVERSE, depth * (1 / 3) - 1) * y
    return wherever(spec, depth > 6, _far_inverse, [rest, y], near)


def erfinv(spec: Spec, x: Array) -> Array:
    return _inverse(spec, x, 1 - spec.xp.abs(x))


def ndtri(spec: Spec, p: Array) -> Array:
    return _inverse(spec, p * 2 - 1, spec.xp.minimum(p, 1 - p) * 2) * sqrt(2)
