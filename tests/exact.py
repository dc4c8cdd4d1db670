"""Inputs that cover a float's whole range, their true results, and errors in last-place units."""

import math
from functools import cache

import ml_dtypes
import mpmath
import numpy as np
from cases.table import numpy_dtype


def info_of(dtype):
    return ml_dtypes.finfo(numpy_dtype(dtype))


def reals(dtype, count, rng):
    """Normal numbers and zeros: in every binade, of everyday size, and beside each landmark."""
    info = info_of(dtype)
    tiny, top, eps = float(info.tiny), float(info.max), float(info.eps)
    landmarks = [1, 1, 2, 0.5, 2**0.5 - 1, math.pi / 2, math.pi, 2 * math.pi, 20, 40]
    landmarks += [math.log(top), math.log(top) + math.log(2), -math.log(tiny)]
    landmarks += [top**0.5, tiny**0.5, top / 2, top / 4, 2 * tiny]
    share = count // 6
    nudges = rng.choice([-1, 1], 2 * share) * np.exp2(rng.uniform(math.log2(eps), 0, 2 * share))
    parts = [
        np.exp2(rng.uniform(math.log2(tiny), math.log2(top) - 1e-9, share)),
        np.exp2(rng.uniform(-30, 6, share)),
        rng.uniform(0, 2, share),
        rng.choice(landmarks, 2 * share) * (1 + nudges),
        [0, tiny, top, *landmarks],
    ]
    parts.append(rng.uniform(0, math.log(top) + 1, count - sum(map(len, parts))))
    sizes = np.minimum(np.concatenate(parts), top)
    values = np.where(sizes < tiny, 0, sizes) * rng.choice([-1, 1], count)
    return rng.permutation(values).astype(info.dtype)


def samples(dtype, count, seed=0):
    rng = np.random.default_rng(seed)
    if "complex" not in dtype:
        return reals(dtype, count, rng)
    z = np.empty(count, dtype)
    z.real, z.imag = reals(dtype, count, rng), reals(dtype, count, rng)
    return z


def _split(part):
    high = float(part)
    return high, float(part - high) if math.isfinite(high) else 0.0


def true_values(function, *arrays, bits=200):
    """`function` by mpmath, as a float64 or complex128 array and what that leaves over.

    NaN marks a point with no value: a pole, or a complex result for real input.
    """
    is_complex = arrays[0].dtype.kind == "c"
    number, pairs = mpmath.mpc if is_complex else mpmath.mpf, []
    with mpmath.workprec(bits):
        for point in zip(*(x.astype(complex if is_complex else float).tolist() for x in arrays)):
            try:
                value = function(*map(number, point))
            except ZeroDivisionError:
                value = mpmath.nan
            if value.imag and not is_complex:
                value = mpmath.nan
            pairs.append([complex(*two) for two in zip(_split(value.real), _split(value.imag))])
    high, low = np.array(pairs).T
    return (high, low) if is_complex else (high.real, low.real)


def errors(got, truth, dtype, slack=0.0):
    """Each cell's distance from the truth, less `slack`, in units in the last place of its modulus.

    It is inf for a wrong NaN, a needless overflow, or a finite result far beyond the range.
    """
    info, (high, low) = info_of(dtype), truth
    top, eps = float(info.max), float(info.eps)
    got = got.astype(high.dtype)
    with np.errstate(all="ignore"):
        size = np.abs(high)
        unit = np.ldexp(eps, np.frexp(np.maximum(size, float(info.tiny)))[1] - 1)
        found = np.maximum(np.abs((got - high) - low) - slack, 0) / unit
        overflows = size >= top * (1 - 2 * eps)
        if high.dtype.kind == "c":  # the parts of an overflow are unspecified
            is_right = overflows | np.isnan(high)
        else:
            is_right = np.isnan(high) & np.isnan(got) | overflows & (got * np.sign(high) >= top)
    return np.where(is_right, 0, np.where(np.isnan(found), np.inf, found))


def assert_within(bound, got, truth, dtype, inputs, slack=0.0):
    found = errors(got, truth, dtype, slack)
    worst = found.argmax()
    assert found[worst] <= bound, (
        f"{dtype}: {np.sum(found > bound)} of {found.size} cells are off; at "
        f"{[x[worst].item() for x in inputs]} it is {got[worst]}, not {truth[0][worst]}: "
        f"{found[worst]:.3g} units"
    )


@cache
def every_half(dtype):
    """All of the dtype's finite values that are not subnormal."""
    values = np.arange(2**16, dtype=np.uint16).view(numpy_dtype(dtype))
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values.astype(float))
    return values[(sizes < np.inf) & ((sizes >= float(info_of(dtype).tiny)) | (sizes == 0))]
