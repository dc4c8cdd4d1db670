"""Each special function as a kernel, with its partial derivatives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf, pi, sqrt

from rawt._core.elementwise import REAL_FLOATING, Elementwise
from rawt._core.kernel import Slope, Sloped
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.hosting import in_double
from rawt.ops._shared.series import polynomial
from rawt.ops.special import (
    bessel,
    gamma,
    gaussian,
    incomplete_beta,
    incomplete_gamma,
    logarithms,
    polygamma,
)
from rawt.ops.special.pieces import choose, roundoff


class Special(Elementwise, Sloped):
    """A slope is a function of the spec, the result and the operands."""

    def __init__(self, op: str, definition: Callable[..., Array], *slopes: Slope | None) -> None:
        super().__init__(op, REAL_FLOATING, {"f": definition})
        self.slopes = slopes
        SPECIAL.append(self)


SPECIAL: list[Special] = []


def _wide(op: str, *functions: Callable[..., Array] | None) -> Special:
    """Its definition and its slopes work in float64, where the device has that."""
    definition, *slopes = (x and partial(in_double, x) for x in functions)
    assert definition is not None
    return Special(op, definition, *slopes)


def _abridged(op: str, definition: Callable[..., Array], slope: Slope) -> Special:
    """`_wide`, for a definition that is told when half of float64's digits will be rounded away."""

    def defined(spec: Spec, x: Array) -> Array:
        return in_double(lambda wide, x: definition(wide, x, wide.dtype is not spec.dtype), spec, x)

    return Special(op, defined, partial(in_double, slope))


def _bell(spec: Spec, x: Array, scale: float) -> Array:
    return spec.xp.exp(x * x * scale)


def _erfcx_slope(spec: Spec, y: Array, x: Array) -> Array:
    """Far out the two terms cancel, and a series takes over."""
    is_far = x > 30
    near, inverse = choose(spec, is_far, 0, x), 1 / choose(spec, is_far, x, 30)
    series = polynomial((0, -1, 3 / 2, -15 / 4, 105 / 8, -945 / 16, 10395 / 32), inverse * inverse)
    return spec.xp.where(is_far, series, near * ERFCX(spec, near) * (2 * sqrt(pi)) - 2) / sqrt(pi)


def _log_ndtr_slope(spec: Spec, y: Array, x: Array) -> Array:
    low, high = choose(spec, x < 0, x, 0), choose(spec, x < 0, 0, x)
    tail = sqrt(2 / pi) / ERFCX(spec, low * -sqrt(0.5))
    return spec.xp.where(x < 0, tail, _bell(spec, high, -0.5) / (NDTR(spec, high) * sqrt(2 * pi)))


ERF = Elementwise("erf", REAL_FLOATING, {"f": gaussian.erf})
ERFC = _wide("erfc", gaussian.erfc, lambda s, y, x: _bell(s, x, -1) * (-2 / sqrt(pi)))
ERFCX = _wide("erfcx", gaussian.erfcx, _erfcx_slope)
ERFINV = _wide("erfinv", gaussian.erfinv, lambda s, y, x: _bell(s, y, 1) * (sqrt(pi) / 2))
NDTR = _abridged("ndtr", gaussian.ndtr, lambda s, y, x: _bell(s, x, -0.5) / sqrt(2 * pi))
LOG_NDTR = _wide("log_ndtr", gaussian.log_ndtr, _log_ndtr_slope)
NDTRI = _wide("ndtri", gaussian.ndtri, lambda s, y, p: _bell(s, y, 0.5) * sqrt(2 * pi))


def _log_slope(spec: Spec, log: Callable[[Array], Array], x: Array, y: Array, least: int) -> Array:
    """As in PyTorch, it is 0 where the logarithm is left out."""
    return log(choose(spec, (x == 0) & (y <= least), least + 1, y))


def _share(spec: Spec, x: Array, y: Array) -> Array:
    return x / choose(spec, (x == 0) & (y == 0), 1, y)


def _rel_entr_slope(spec: Spec, total: Array, x: Array, y: Array) -> Array:
    is_left_out = (x == 0) & (y == 0)
    x, y = (choose(spec, is_left_out, 1, one) for one in (x, y))
    return choose(spec, is_left_out, 0, spec.xp.log(x) - spec.xp.log(y) + 1)


EXPIT: Special = Special("expit", logarithms.expit, lambda s, y, x: y * EXPIT(s, -x))
LOG_EXPIT = Special("log_expit", logarithms.log_expit, lambda s, y, x: EXPIT(s, -x))
LOGIT = Special("logit", logarithms.logit, lambda s, y, p: 1 / (p * (1 - p)))
XLOGY = Special(
    "xlogy",
    logarithms.xlogy,
    lambda s, _, x, y: _log_slope(s, s.xp.log, x, y, 0),
    lambda s, _, x, y: _share(s, x, y),
)
XLOG1PY = Special(
    "xlog1py",
    logarithms.xlog1py,
    lambda s, _, x, y: _log_slope(s, s.xp.log1p, x, y, -1),
    lambda s, _, x, y: _share(s, x, y + 1),
)
ENTR = Special("entr", logarithms.entr, lambda s, y, x: -1 - s.xp.log(x))
REL_ENTR = Special(
    "rel_entr", logarithms.rel_entr, _rel_entr_slope, lambda s, _, x, y: -_share(s, x, y)
)


def _digamma_fall(spec: Spec, a: Array, b: Array) -> Array:
    """`digamma(a) - digamma(a + b)`, whose terms cancel where `a` is large or `b` is slight."""
    is_far = (a >= gamma.FAR) & (a + b >= gamma.FAR)
    start, rise = choose(spec, is_far, a, gamma.FAR), choose(spec, is_far, b, 0)
    far = gamma.digamma_rest(start + rise) - gamma.digamma_rest(start) - spec.xp.log1p(rise / start)
    is_slight = spec.xp.abs(b) < a * 1e-5
    slight = -b * TRIGAMMA(spec, choose(spec, is_slight, a + b * 0.5, 1))
    plain = DIGAMMA(spec, a) - DIGAMMA(spec, a + b)
    return spec.xp.where(is_far, far, spec.xp.where(is_slight, slight, plain))


LGAMMA = _wide("lgamma", gamma.lgamma, lambda s, y, x: DIGAMMA(s, x))
DIGAMMA: Special = _wide("digamma", gamma.digamma, lambda s, y, x: TRIGAMMA(s, x))
TRIGAMMA: Special = _wide(
    "trigamma", polygamma.trigamma, lambda s, y, x: POLYGAMMA(s, s.constant(2), x)
)
POLYGAMMA: Special = _wide(
    "polygamma", polygamma.polygamma, None, lambda s, y, n, x: POLYGAMMA(s, n + 1, x)
)
GAMMA = _wide("gamma", gamma.gamma, lambda s, y, x: y * DIGAMMA(s, x))
BETALN = _wide(
    "betaln",
    gamma.betaln,
    lambda s, y, a, b: _digamma_fall(s, a, b),
    lambda s, y, a, b: _digamma_fall(s, b, a),
)


def _gamma_score(spec: Spec, a: Array, x: Array) -> Array:
    """The slope in `a` of the density's logarithm."""
    return spec.xp.log(x) - DIGAMMA(spec, a)


def _gamma_fall(spec: Spec, a: Array, x: Array) -> Array:
    """Its slope in `x`."""
    return _share(spec, a - 1, x) - 1


def _gammaincc_slope(spec: Spec, y: Array, a: Array, x: Array) -> Array:
    x = choose(spec, is_end := (x == 0) | (x == inf), 1, x)
    return choose(spec, is_end, 0, TAIL_SLOPE(spec, a, x))


def _tail_slope(spec: Spec, a: Array, x: Array) -> Array:
    return incomplete_gamma.quantile_slope(spec, a, x) * incomplete_gamma.density(spec, a, x)


def _tail_bend(spec: Spec, y: Array, a: Array, x: Array) -> Array:
    """The product rule's two terms cancel at a small shape. There it takes forward differences."""
    xp, is_small = spec.xp, a < 0.01
    step = roundoff(spec) ** (1 / 7) / (xp.abs(xp.log(spec.tracing.detach(x))) + 2)
    weights = 6, -15 / 2, 20 / 3, -15 / 4, 6 / 5, -1 / 6
    rises = [(TAIL_SLOPE(spec, a + step * k, x) - y) * w for k, w in enumerate(weights, 1)]
    a = choose(spec, is_small, 1, a)
    usual = _quantile_bend(spec, y, a, x) * GAMMA_DENSITY(spec, a, x) + y * _gamma_score(spec, a, x)
    return xp.where(is_small, sum(rises[1:], rises[0]) / step, usual)


def _quantile_bend(spec: Spec, y: Array, a: Array, x: Array) -> Array:
    """By differences of the fourth order. The slope is so smooth that they leave ten digits."""
    step = spec.tracing.detach(a) * roundoff(spec) ** 0.2

    def rise(width: Array) -> Array:
        return gamma_quantile_slope(spec, a + width, x) - gamma_quantile_slope(spec, a - width, x)

    return (rise(step) * 8 - rise(step * 2)) / (step * 12)


GAMMA_DENSITY = _wide(
    "gamma_density",
    incomplete_gamma.density,
    lambda s, y, a, x: y * _gamma_score(s, a, x),
    lambda s, y, a, x: y * _gamma_fall(s, a, x),
)
gamma_quantile_slope: Special = _wide(
    "gamma_quantile_slope",
    incomplete_gamma.quantile_slope,
    _quantile_bend,
    lambda s, y, a, x: -_gamma_score(s, a, x) - y * _gamma_fall(s, a, x),
)
TAIL_SLOPE: Special = _wide(
    "gamma_tail_slope",
    _tail_slope,
    _tail_bend,
    lambda s, y, a, x: -GAMMA_DENSITY(s, a, x) * _gamma_score(s, a, x),
)
GAMMAINC = _wide(
    "gammainc",
    partial(incomplete_gamma.probability, False),
    lambda s, y, a, x: -_gammaincc_slope(s, y, a, x),
    lambda s, y, a, x: GAMMA_DENSITY(s, a, x),
)
GAMMAINCC = _wide(
    "gammaincc",
    partial(incomplete_gamma.probability, True),
    _gammaincc_slope,
    lambda s, y, a, x: -GAMMA_DENSITY(s, a, x),
)
BETA_DENSITY = _wide(
    "beta_density",
    incomplete_beta.density,
    None,
    None,
    lambda s, y, a, b, x: y * (_share(s, a - 1, x) - _share(s, b - 1, 1 - x)),
)
BETAINC = _wide(
    "betainc",
    lambda s, a, b, x: incomplete_beta.lower(s, a, b, x, 1 - x),
    None,
    None,
    lambda s, y, *operands: BETA_DENSITY(s, *operands),
)
BETAINCC = _wide(
    "betaincc",
    lambda s, a, b, x: incomplete_beta.lower(s, b, a, 1 - x, x),
    None,
    None,
    lambda s, y, *operands: -BETA_DENSITY(s, *operands),
)


def _over_x(spec: Spec, first: Special, x: Array, scale: Array | float) -> Array:
    """`first(x) / x`, for a function of order 1 that is `scale` times `i1`."""
    is_near = spec.xp.abs(x) < 1e-2
    near, far = choose(spec, is_near, x, 0), choose(spec, is_near, 1, x)
    series = polynomial((1 / 2, 1 / 16, 1 / 384, 1 / 18432), near * near) * scale
    return spec.xp.where(is_near, series, first(spec, far) / far)


def _i1e_slope(spec: Spec, y: Array, x: Array) -> Array:
    xp = spec.xp
    return I0E(spec, x) - _over_x(spec, I1E, x, xp.exp(-xp.abs(x))) - xp.sign(x) * I1E(spec, x)


I0: Special = _abridged("i0", partial(bessel.bessel, 0, False), lambda s, y, x: I1(s, x))
I1: Special = _abridged(
    "i1", partial(bessel.bessel, 1, False), lambda s, y, x: I0(s, x) - _over_x(s, I1, x, 1)
)
I0E: Special = _abridged(
    "i0e", partial(bessel.bessel, 0, True), lambda s, y, x: I1E(s, x) - s.xp.sign(x) * I0E(s, x)
)
I1E: Special = _abridged("i1e", partial(bessel.bessel, 1, True), _i1e_slope)

WITH_LOOPS = {
    *(GAMMA_DENSITY, GAMMAINC, GAMMAINCC, gamma_quantile_slope),
    *(BETA_DENSITY, BETAINC, BETAINCC, POLYGAMMA),
}
