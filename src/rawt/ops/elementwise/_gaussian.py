"""The error function, its complement and its inverse, which the standard lacks.

Each is one polynomial, with no branches. The coefficients come lowest first.
"""

from __future__ import annotations

from math import inf, pi, sqrt

from rawt import _dtypes
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.series import polynomial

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
# A Chebyshev fit to `(1 + 2a) * exp(a * a) * erfc(a)` up to 28, in `(9a - 28) / (7a + 28)`.
_SCALED_TAIL = {
    _dtypes.float32: (
        1.2505272632390394, -0.12193842849073554, -0.016635537668597374, 0.09126481826813554,
        -0.10434944160547728, 0.0807192830621437, -0.047898588460539473, 0.02240354964515667,
        -0.007741527045998849, 0.0014497282055433668, -3.336117025477714e-06,
    ),
    _dtypes.float64: (
        1.2505272632390394, -0.1219373665164773, -0.0166358231788119, 0.09124356129721917,
        -0.10434370398575696, 0.08083857072938279, -0.04793111598779491, 0.0221297896730434,
        -0.007665324256262707, 0.0017257044981422187, -8.368053143253863e-05,
        -0.0001024636609935956, 3.41453173189188e-05, 6.698800558931685e-07,
        -3.1238180357911046e-06, 4.5233481525448705e-07, 2.3520446087380366e-07,
        -6.9327096161221e-08, -1.698617820223424e-08, 7.611354372188805e-09, 9.635607585392392e-10,
        -5.393391911359716e-10,
    ),
}
# A Chebyshev fit to `erfinv(x) / x`, in `log1p(-log(1 - x * x) / 4)` from 0 to the first number,
# which lies beyond the last float below 1.
_INVERSE = {
    _dtypes.float32: (5 / 3, (
        2.1230866143366702, 1.616497656433969, 0.25159866133355496, -0.08812375298637087,
        0.11129576941635462, 0.012218229600161983, -0.0801194144173748, 0.023742023703494968,
        0.04451852371156601, -0.02343314392665611, -0.019288409688947177, 0.01122631172530936,
        0.005816284716878366, -0.002335373831475442, -0.0008890999463101885,
    )),
    _dtypes.float64: (7 / 3, (
        2.8070081299892222, 2.522379265930445, 0.4668720435242485, 0.1191671852860751,
        0.1423732823410057, -0.21848535499008553, 0.16545404683756876, 0.08589217538563423,
        -0.3171930124331753, 0.21279007811833628, 0.1810948241902703, -0.38711424678005346,
        0.1178605731729867, 0.2817480105188545, -0.31569819571305585, 0.00767602468897859,
        0.24273283898647827, -0.22564312297053155, 0.0314304696082144, 0.17765780999628653,
        -0.2606448908568595, 0.11038671823834177, 0.2353199498035104, -0.42898832416918187,
        0.042432259170305346, 0.5722677934230623, -0.3738209299854262, -0.4947912943170892,
        0.543743217545209, 0.30431441843803625, -0.48958448402680477, -0.13370526318962633,
        0.30973667849994346, 0.040117293664822216, -0.13952050826800566, -0.0073287125228489545,
        0.043026147766362474, 0.0005851258343072221, -0.008186927417386261, 9.941308000249801e-06,
        0.0007269346099094122,
    )),
}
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


def erfc(spec: Spec, x: Array) -> Array:
    xp, (sign, size) = spec.xp, _sign_and_size(spec, x, 28)
    scaled = polynomial(_SCALED_TAIL[spec.dtype], (size * 9 - 28) / (size * 7 + 28))
    # `exp` would magnify the rounding of a square, so take one that is exact, and then the rest.
    head = xp.round(spec.tracing.detach(size) * 64) * (1 / 64)
    tail = scaled / (size * 2 + 1) * xp.exp((head - size) * (head + size)) * xp.exp(head * -head)
    return xp.where(size < 2.0**-30, 1 - x * (2 / sqrt(pi)), tail * sign + (1 - sign))


def erfinv(spec: Spec, x: Array) -> Array:
    xp, (reach, coefficients) = spec.xp, _INVERSE[spec.dtype]
    depth = xp.log1p(xp.log((1 - x) * (1 + x)) * -0.25)
    ratio = polynomial(coefficients, depth * (2 / reach) - 1)
    return xp.where(depth == inf, depth, ratio) * x
