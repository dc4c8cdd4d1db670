"""Inputs that cover each special function's range, a stretch at a time, and its true values."""

from functools import cache

import mpmath as mp
import numpy as np
from exact import true_values

TINY, HUGE = 1e-307, 1e307  # which stand for the ends of the dtype's range


def near(centre, low=1e-15, high=0.1):
    return lambda rng, n: centre + rng.choice([-1, 1], n) * logs(low, high)(rng, n)


def even(low, high):
    return lambda rng, n: rng.uniform(low, high, n)


def logs(low, high, sign=1, start=0):
    """Spread over the binades."""
    return lambda rng, n: start + sign * np.exp(rng.uniform(np.log(low), np.log(high), n))


def whole(low, high):
    return lambda rng, n: rng.integers(low, high + 1, n).astype(float)


def each(*parts):
    return lambda rng, n: [part(rng, n) for part in parts]


def gamma_at(shapes, scores):
    """So many standard deviations from the mean."""
    return lambda rng, n: [a := shapes(rng, n), np.abs(a + np.sqrt(a) * scores(rng, n))]


def beta_at(firsts, seconds, scores):
    def make(rng, n):
        a, b = firsts(rng, n), seconds(rng, n)
        x = (a + np.sqrt(a * b / (a + b + 1)) * scores(rng, n)) / (a + b)
        return [a, b, 1 - np.abs(1 - np.abs(x))]

    return make


def beside(first, factors):
    return lambda rng, n: [x := first(rng, n), x * factors(rng, n)]


def erfcx(x):
    return mp.exp(x * x) * mp.erfc(x) if x < 1e6 else (1 - 1 / (2 * x * x + 3)) / x / mp.sqrt(mp.pi)


def log_ndtr(x):
    if x > 0:
        return mp.log1p(-mp.ncdf(-min(x, 50)))
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def ndtri(p):
    if 1e-9 < p < 1 - 1e-9:
        return mp.erfinv(2 * p - 1) * mp.sqrt(2)
    tail = mp.log(min(p, 1 - p))
    return mp.findroot(lambda x: log_ndtr(x) - tail, -mp.sqrt(-2 * tail)) * mp.sign(0.5 - p)


def betaln(a, b):
    with mp.extraprec(int(abs(mp.log(abs(a / b), 2)))):
        return (mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)).real


def tail_of(log_density, x, end, width):
    """The integral from `x` to `end`, of a density that falls on the way."""
    top = log_density(x)
    slope = abs(mp.diff(log_density, x, h=width * 1e-12))
    step = mp.sign(end - x) / (slope + 1 / width)
    cuts = [k for k in (0, 4, 16, 48, 128) if k < (end - x) / step]
    total = mp.quad(
        lambda k: mp.exp(log_density(x + k * step) - top), cuts, method="gauss-legendre"
    )
    return total * abs(step) * mp.exp(top)


def gamma_tails(a, x):
    if a < 2000:
        return mp.gammainc(a, 0, x, regularized=True), mp.gammainc(a, x, mp.inf, regularized=True)
    scale = mp.loggamma(a)
    tail = tail_of(lambda t: (a - 1) * mp.log(t) - t - scale, x, 0 if x < a else mp.inf, mp.sqrt(a))
    return (tail, 1 - tail) if x < a else (1 - tail, tail)


def betainc(a, b, x):
    """By a series of positive terms, or by quadrature where that would be long."""
    is_low, scale = x < (a + 1) / (a + b + 2), betaln(a, b)
    if min(a, b) > 2000 or (a + b) * min(x, 1 - x) > 20_000:
        tail = tail_of(
            lambda t: (a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t) - scale,
            x,
            0 if is_low else 1,
            mp.sqrt(a * b / (a + b) ** 3),
        )
        return tail if is_low else 1 - tail
    with mp.extraprec(1100 if x > 0.5 else 0):
        is_turned = x > 0.5
        a, b, x = (b, a, 1 - x) if is_turned else (a, b, x)
        series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**5)
        tail = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - scale) / a * series
        return 1 - tail if is_turned else tail


def polygamma(n, x):
    n = int(n)
    if x > 0 or not n:
        return mp.psi(n, x)
    return (-1) ** n * mp.psi(n, 1 - x) - mp.pi * mp.diff(lambda t: mp.cot(mp.pi * t), x, n)


def signed(*parts):
    return [*parts, *(lambda rng, n, part=part: -part(rng, n) for part in parts)]


REALS = signed(logs(TINY, 1e-3), even(0, 1), even(1, 5), even(5, 14), even(14, 40), logs(40, HUGE))
UNIT = [logs(TINY, 1e-20), logs(1e-20, 0.01), even(0, 1), near(0.5), logs(1e-16, 0.1, -1, 1)]
POSITIVE = [logs(TINY, 1e-3), even(0, 0.5), even(0.5, 3), even(3, 12), even(12, 35), even(35, 172)]
NEGATIVE = [logs(TINY, 1e-3, -1), even(-1, 0), even(-6, -1), even(-35, -6), even(-180, -35)]
NEGATIVE += [near(-3, 1e-6), near(-40, 1e-5)]
BESSEL = signed(logs(TINY, 1), even(1, 8), even(8, 12), even(12, 88), even(88, 714), logs(1, HUGE))
ANY, EVERYDAY, SCORES = logs(TINY, HUGE), even(0, 5), even(-4, 4)
PAIRS = [each(ANY, ANY), each(even(-5, 5), EVERYDAY), each(EVERYDAY, near(1))]
GAMMAS = [
    *(each(a, x) for a in (logs(TINY, 1e-9), logs(1e-9, 1)) for x in (logs(1e-30, 1), even(0, 9))),
    *(each(even(*a), x) for a in ((0, 3), (3, 30)) for x in (even(0, 40), logs(1e-9, 800))),
    *(gamma_at(logs(*a), SCORES) for a in ((0.3, 3), (3, 24), (24, 300), (300, 1e5), (1e5, 1e14))),
    gamma_at(logs(24, 1e5), even(-30, 30)),
]
SHAPES = logs(1e-12, 0.1), even(0.1, 3), even(3, 30), logs(30, 1000), logs(1000, 1e12)
BETAS = [
    *(each(a, b, x) for a in SHAPES[:3] for b in SHAPES[:3] for x in UNIT[1:3] + UNIT[4:]),
    *(beta_at(a, b, SCORES) for a in SHAPES[1:] for b in SHAPES[1:]),
    *(beta_at(a, a, even(-25, 25)) for a in SHAPES[3:]),
    beta_at(SHAPES[4], SHAPES[0], logs(1e-3, 1e6)),
    each(logs(TINY, 1), logs(TINY, 1), logs(TINY, 1)),
]

# Each function's true value, and its stretches.
FUNCTIONS = {
    "erf": (mp.erf, REALS),
    "erfc": (lambda x: mp.erfc(min(max(x, -50), 50)), REALS),
    "erfcx": (lambda x: erfcx(max(x, -50)), REALS),
    "erfinv": (mp.erfinv, signed(*UNIT)),
    "ndtr": (lambda x: mp.ncdf(min(max(x, -50), 50)), REALS),
    "log_ndtr": (log_ndtr, REALS),
    "ndtri": (ndtri, UNIT),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), [*REALS, *signed(even(40, 750))]),
    "log_expit": (lambda x: -mp.log1p(mp.exp(-x)), [*REALS, *signed(even(40, 750))]),
    "logit": (lambda p: mp.log(p / (1 - p)), UNIT),
    "xlogy": (lambda x, y: x * mp.log(y), PAIRS),
    "xlog1py": (lambda x, y: x * mp.log1p(y), [*PAIRS, each(EVERYDAY, even(-1, 0))]),
    "entr": (lambda x: -x * mp.log(x), [ANY, EVERYDAY, near(1)]),
    "rel_entr": (
        lambda x, y: x * mp.log(x / y),
        [each(ANY, ANY), each(EVERYDAY, EVERYDAY), beside(ANY, near(1))],
    ),
    "gamma": (mp.gamma, [*POSITIVE, *NEGATIVE, whole(1, 171)]),
    "gammaln": (
        lambda x: mp.loggamma(x).real,
        [*POSITIVE, *NEGATIVE, ANY, *map(near, (1, 2, -2.4570247382208006, -3.14358088834998))],
    ),
    "digamma": (
        mp.digamma,
        [*POSITIVE, *NEGATIVE, ANY, *map(near, (1.4616321449683622, -0.5040830082644554))],
    ),
    "betaln": (
        betaln,
        [
            *(each(a, b) for k, a in enumerate(SHAPES) for b in SHAPES[k:]),
            *(each(even(-9, 0), b) for b in (even(-9, 9), logs(9, 1e9))),
            each(logs(10, 1e6, -1), even(0, 9)),
            each(ANY, ANY),
        ],
    ),
    "polygamma": (
        polygamma,
        [
            *(
                each(whole(*n), x)
                for n in ((1, 1), (2, 6), (7, 60))
                for x in (logs(1e-9, 1), even(1, 80), logs(80, 1e30))
            ),
            *(each(whole(*n), x) for n in ((1, 1), (2, 5)) for x in NEGATIVE[1:4]),
            each(whole(100, 300), even(30, 400)),
        ],
    ),
    "gammainc": (lambda a, x: gamma_tails(a, x)[0], GAMMAS),
    "gammaincc": (lambda a, x: gamma_tails(a, x)[1], GAMMAS),
    "betainc": (betainc, BETAS),
    "i0": (lambda x: mp.besseli(0, min(abs(x), 800)), BESSEL),
    "i1": (lambda x: mp.besseli(1, min(abs(x), 800)) * mp.sign(x), BESSEL),
    "i0e": (lambda x: mp.besseli(0, abs(x)) * mp.exp(-abs(x)), BESSEL),
    "i1e": (lambda x: mp.besseli(1, abs(x)) * mp.exp(-abs(x)) * mp.sign(x), BESSEL),
}


def _held(x, dtype):
    """Sizes that the dtype cannot hold are folded into its range."""
    if dtype == "float32":
        x = np.where((abs(x) < 1e-37) | (abs(x) > 1e37), np.sign(x) * abs(x) ** 0.12, x)
    return x.astype(dtype)


@cache
def points(name, dtype, count):
    """The operands and the two parts of the true values, with a row for each stretch."""
    function, stretches = FUNCTIONS[name]
    rng = np.random.default_rng(0)
    operands = _held(np.stack([np.atleast_2d(make(rng, count)) for make in stretches], 1), dtype)

    def value(*numbers):
        try:
            return function(*numbers)
        except ValueError:  # a pole
            return mp.nan

    truth = true_values(value, *(x.ravel() for x in operands), bits=140)
    return list(operands), [part.reshape(-1, count) for part in truth]
