"""The error function, which the standard lacks, from a polynomial for `log(erfc(a)) / a`.

The coefficients, lowest first, are a minimax fit to the relative error of erf, which they leave
below one unit. So they give erfc to that much absolutely, but not relatively in its far tail.
"""

from __future__ import annotations

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._typing import Array

REACH = 6.0  # beyond it erf rounds to 1, in float64 too

# fmt: off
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
# fmt: on


def log_erfc(spec: Spec, a: Array) -> Array:
    """For `a` from 0 to `REACH`."""
    *lower, highest = COEFFICIENTS[spec.dtype]
    total = a * highest
    for coefficient in reversed(lower):
        total = (total + coefficient) * a
    return total


def erf(spec: Spec, x: Array) -> Array:
    xp = spec.xp
    sign = xp.copysign(spec.constant(1), spec.backend.detach(x))  # `abs` has no gradient at 0
    return xp.expm1(log_erfc(spec, xp.minimum(x * sign, spec.constant(REACH)))) * -sign
