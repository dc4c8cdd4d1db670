"""The elementary functions of vectors of floats, each within 4 units in the last place.

Each lane's result depends on that lane alone. What is too rare to be worth vector code, such as the
sine of a huge angle, is left to the C library, which also serves scalars.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import inf, log, nan, pi, sqrt, tan
from types import SimpleNamespace

from rawt import _dtypes
from rawt._compiler.llvm.code import Code, Value, Variable, suffix_of
from rawt._compiler.llvm.series import series
from rawt._core.extended import LOG_2, logaddexp_in_pairs
from rawt._dtypes import float32, float64, int32

Pair = tuple[Value, Value]  # their unevaluated sum

_HALF_PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494") / 2
_LOG_10 = Fraction("2.30258509299404568401799145468436420760110148862877297603333")


def _format(x: Value) -> tuple[int, int]:
    """The bits of the fraction, and the bias of the exponent."""
    digits, top = _dtypes.FLOAT_FORMATS[x.dtype]
    return digits - 1, top


def _parts(number: Fraction, x: Value, count: int = 2) -> list[float]:
    """Floats of the dtype of `x` that add up to nearly `number`."""
    parts: list[float] = []
    for _ in range(count):
        parts.append(float(_dtypes.rounded(float(number - sum(map(Fraction, parts))), x.dtype)))
    return parts


def from_c(name: str, *operands: Value) -> Value:
    x = operands[0]
    return x.code.call(name + "f" * (x.dtype is float32), x.dtype, 1, *operands)


def unless_rare(is_rare: Value, usual: Value, name: str, *operands: Value) -> Value:
    """`usual`, but in the rare lanes the C library's function."""
    code, result = usual.code, Variable(usual)
    with (
        code.when(is_rare.any(), is_rare=True),
        code.loop(0, usual.lanes) as lane,
        code.when(is_rare.lane(lane)),
    ):
        own = from_c(name, *[x.lane(lane) for x in operands])
        result.set(
            code.pure(f"insertelement {result.get()}, {own}, {lane}", own.dtype, usual.lanes)
        )
    return result.get()


def _reduced(x: Value, unit: Fraction, count: int) -> tuple[Value, Value]:
    """The number of units that is nearest to `x`, as the low bits of an integer, and the rest."""
    magic = 1.5 * 2.0 ** _format(x)[0]  # beside it a float has no fraction
    shifted = x.fused(float(1 / unit), magic)
    for part in _parts(unit, x, count):
        x = (shifted - magic).fma(-part, x)
    return shifted.bits, x


def _power_of_two(exponent: Value, like: Value) -> Value:
    return ((exponent << _format(like)[0]) + like.like(1).bits).viewed(like.dtype)


def _scales(exponent: Value, like: Value) -> Pair:
    """Two factors of a power of two, which itself may not be a float."""
    fraction, one = _format(like)[0], like.like(1).bits
    whole = exponent << fraction
    half = whole >> 1 & -(2**fraction)
    return (half + one).viewed(like.dtype), (whole - half + one).viewed(like.dtype)


def _scaled(x: Value, exponent: Value) -> Value:
    first, second = _scales(exponent, x)
    return x * first * second


def _exp_parts(x: Value, digits: int = 0) -> tuple[Value, Value]:
    """`k` and `rest`, with `exp(x) = 2**k * (1 + rest)`."""
    exponent, small = _reduced(x, LOG_2, 2)
    return exponent, (small * small).fused(series("exp", small, digits), small)


def _within_exp(x: Value) -> Value:
    """Beyond these, `exp` and half of it are 0 or inf."""
    fraction, bias = _format(x)
    return x.at_least(-(bias + fraction + 2) * log(2)).at_most((bias + 3) * log(2))


def exp(x: Value, halvings: int = 0) -> Value:
    exponent, rest = _exp_parts(_within_exp(x))
    first, second = _scales(exponent - halvings if halvings else exponent, x)
    # Intel's processors take a hundred cycles over a product that underflows. Beside the least
    # normal number it rounds just the same, and that number is then taken off as an integer.
    least = 2.0 ** (1 - _format(x)[1])
    lift = (x < log(least) - 1e-3).choose(x.like(least), 0)
    return (rest.fused(first, first).fused(second, lift).bits - lift.bits).viewed(x.dtype)


def expm1(x: Value) -> Value:
    exponent, rest = _exp_parts(x.at_least(-40).at_most((_format(x)[1] + 1.4) * log(2)))
    half = _power_of_two(exponent - 1, x)
    return half.equals(0.5).choose(rest, half.fused(rest, half - 0.5) * 2).intrinsic("copysign", x)


def tanh(x: Value) -> Value:
    exponent, rest = _exp_parts((abs(x) * 2).at_most(40))
    scale = _power_of_two(exponent, x)
    rise = scale.fused(rest, scale - 1)
    return (rise / (rise + 2)).intrinsic("copysign", x)


def cosh(x: Value) -> Value:
    half = exp(abs(x), 1)
    return half + 0.25 / half


def sinh(x: Value) -> Value:
    size, square = abs(x), x * x
    half, near = exp(size, 1), (size * square).fused(series("sinh", square), size)
    return (size < 1).choose(near, half - 0.25 / half).intrinsic("copysign", x)


def _split(x: Value) -> tuple[Value, Value]:
    """`k` and `f`, with `x = 2**k * (1 + f)` and `1 + f` within a factor of root 2 of 1."""
    fraction, bias = _format(x)
    is_tiny = x < 2.0 ** (1 - bias)
    bits = is_tiny.choose(x * 2.0**fraction, x).bits
    biased = (bits + (x.like(1).bits - x.like(sqrt(0.5)).bits)).viewed(
        _dtypes.UNSIGNED[x.dtype.itemsize]
    )
    biased = (biased >> fraction).viewed(bits.dtype)
    near = (bits - (biased - bias << fraction)).viewed(x.dtype)
    whole = (biased if x.dtype is float32 else biased.converted("trunc", int32)).converted(
        "sitofp", x.dtype
    )
    return whole - is_tiny.choose(x.like(bias + fraction), bias), near - 1


def _log_near_one(rise: Value, digits: int = 0) -> Value:
    ratio = rise / (rise + 2)
    square = ratio * ratio
    return ratio.fused(square.fused(series("log", square, digits), -rise), rise)


def _log_at_ends(x: Value, usual: Value) -> Value:
    odd = x.equals(0).choose(-inf, (x < 0).choose(nan, x))
    return ((x > 0) & (x < inf)).choose(usual, odd)


def _logarithm(x: Value, excess: Value | None = None) -> Value:
    (exponent, rise), (high, low) = _split(x), _parts(LOG_2, x)
    near = _log_near_one(rise)
    return _log_at_ends(
        x, exponent.fused(high, exponent.fused(low, near + excess if excess else near))
    )


def log1p(x: Value) -> Value:
    total = x + 1
    return x.equals(0).choose(x, _logarithm(total, (x - (total - 1)) / total))


def log2(x: Value) -> Value:
    exponent, rise = _split(x)
    return _log_at_ends(x, _log_near_one(rise).fused(1 / log(2), exponent))


def _ordered_sum(larger: Value, smaller: Value) -> Pair:
    total = larger + smaller
    return total, smaller - (total - larger)


def _product(x: Value, y: Value | float) -> Pair:
    product = x * y
    return product, x.fma(y, -product)


def _times(x: Pair, high: Value | float, low: Value | float) -> Pair:
    product, error = _product(x[0], high)
    return product, x[0].fused(low, x[1].fused(high, error))


def _long_log(x: Value) -> Pair:
    """Of a positive double, to about 66 bits."""
    exponent, rise = _split(x)
    total, excess = _ordered_sum(rise.like(2), rise)
    ratio = rise / total
    low = (-ratio).fma(excess, (-ratio).fma(total, rise)) / total
    square = _product(ratio, ratio)
    cube = _times((square[0], (ratio * 2).fused(low, square[1])), ratio, low)
    third, tail = _parts(Fraction(2, 3), x)
    high, rest = _times(
        cube, *_ordered_sum(x.like(third), square[0].fused(series("log tail", square[0]), tail))
    )
    near, error = _ordered_sum(ratio * 2, high)
    whole, whole_error = _product(exponent, (unit := _parts(LOG_2, x))[0])
    total, excess = _ordered_sum(whole, near)
    return _ordered_sum(
        total, exponent.fused(unit[1], whole_error) + (low * 2 + rest + error + excess)
    )


def _long_exp(x: Pair) -> Value:
    """Nearly always the nearest double, so that a power that is a float is exact."""
    held = _within_exp(x[0])
    exponent, small = _reduced(held, LOG_2, 1)
    whole = exponent.converted("trunc", int32).converted("sitofp", float64)
    low = whole.fused(-_parts(LOG_2, held)[1], held.equals(x[0]).choose(x[1], 0))
    square = _product(small, small)
    rise, error = _ordered_sum(small, square[0] * 0.5)
    beyond = (square[0] * small).fused(series("exp tail", small), square[1].fused(0.5, error))
    total, excess = _ordered_sum(small.like(1), rise)
    return _scaled(total + (total + beyond).fused(low, beyond + excess), exponent)


def _wide(x: Value) -> Value:
    return x.converted("fpext", float64)


def _wide_log(x: Value) -> Value:
    """Of a positive float32, with enough digits for any power of it."""
    exponent, rise = map(_wide, _split(x))
    return exponent.fused(log(2), _log_near_one(rise, 38))


def log10(x: Value) -> Value:
    if x.dtype is float32:
        (exponent, rise), (unit, excess) = _split(x), _parts(LOG_2 / _LOG_10, x)
        near = _log_near_one(rise).fma(1 / log(10), exponent * excess)
        return _log_at_ends(x, exponent.fma(unit, near))
    high, low = _times(_long_log(x), *_parts(1 / _LOG_10, x))
    return _log_at_ends(x, high + low)


def pow(x: Value, y: Value) -> Value:
    size = abs(x)
    if x.dtype is float32:
        exponent, rest = _exp_parts((_wide_log(size) * _wide(y)).at_least(-200).at_most(200), 32)
        result = ((rest + 1) * _power_of_two(exponent, rest)).converted("fptrunc", float32)
    else:
        result = _long_exp(_times(_long_log(size), y, 0))
    is_rare, chosen = ~((size < inf) & (abs(y) < 2.0**60)), Variable(result)
    with x.code.when((is_rare | ~(x > 0)).any()):
        result = size.equals(0).choose((y > 0).choose(size, (y < 0).choose(y.like(inf), 1)), result)
        is_whole, half = y.intrinsic("trunc").equals(y), y * 0.5
        is_odd = is_whole & half.intrinsic("trunc").differs(half)
        result = is_odd.choose(
            result.intrinsic("copysign", x), ((x < 0) & ~is_whole).choose(nan, result)
        )
        chosen.set(unless_rare(is_rare, result, "pow", x, y))
    return chosen.get()


def _circular(name: str, x: Value) -> Value:
    quarters, small = _reduced(x, _HALF_PI, 3)
    square = small * small
    sine = (small * square).fused(series("sin", square), small)
    cosine = square.fused(series("cos", square), 1)
    quarters = quarters + 1 if name == "cos" else quarters
    is_odd = (quarters & 1).differs(0)
    result = is_odd.choose(cosine, sine)
    if name == "tan":
        result = result / is_odd.choose(-sine, cosine)
    else:
        result = (result.bits ^ (quarters & 2) << 8 * x.dtype.itemsize - 2).viewed(x.dtype)
    result = result if name == "cos" else x.equals(0).choose(x, result)
    return unless_rare(abs(x) > 2.0 ** (16 if x.dtype is float32 else 40), result, name, x)


def _arcsine(x: Value) -> tuple[Value, Value]:
    """Whether `abs(x)` is over 1/2; and its arcsine if not, or else half of its arccosine."""
    size = abs(x)
    is_far = size > 0.5
    square = is_far.choose(size.fused(-0.5, 0.5), x * x)
    root = is_far.choose(square.intrinsic("sqrt"), size)
    return is_far, (root * square).fused(series("asin", square), root)


def _from_right_angles(count: Value | float, angle: Value) -> Value:
    high, low = _parts(_HALF_PI, angle)
    return angle.like(count).fused(high, angle.like(count).fused(low, -angle))


def asin(x: Value) -> Value:
    is_far, angle = _arcsine(x)
    return is_far.choose(_from_right_angles(1, angle * 2), angle).intrinsic("copysign", x)


def acos(x: Value) -> Value:
    is_far, angle = _arcsine(x)
    count, signed = is_far.choose((x < 0).choose(x.like(2), 0), 1), angle.intrinsic("copysign", x)
    return _from_right_angles(count, is_far.choose(signed * -2, signed))


def atan2(y: Value, x: Value) -> Value:
    is_steep = abs(y) > abs(x)
    less, more = is_steep.choose(abs(x), abs(y)), is_steep.choose(abs(y), abs(x))
    ratio = less.equals(more).choose(less.equals(0).choose(less, 1), less / more)
    is_far = ratio > tan(pi / 8)
    ratio = is_far.choose((ratio - 1) / (ratio + 1), ratio)
    square = ratio * ratio
    angle = (ratio * square).fused(series("atan", square), ratio)
    angle = is_far.choose(_from_right_angles(0.5, -angle), angle)
    angle = is_steep.choose(_from_right_angles(1, angle), angle)
    return (x.bits < 0).choose(_from_right_angles(2, angle), angle).intrinsic("copysign", y)


def _log_of_sum(size: Value, rise: Value) -> Value:
    """`log1p(rise)`, where `rise` is nearly twice `size` if that is huge."""
    is_huge = size > 2.0**60
    return log1p(is_huge.choose(size, rise)) + is_huge.choose(size.like(log(2)), 0)


def asinh(x: Value) -> Value:
    size, square = abs(x), x * x
    rise = size + square / ((square + 1).intrinsic("sqrt") + 1)
    return _log_of_sum(size, rise).intrinsic("copysign", x)


def acosh(x: Value) -> Value:
    rise = x - 1
    return (x < 1).choose(nan, _log_of_sum(x, rise + (rise * (x + 1)).intrinsic("sqrt")))


def atanh(x: Value) -> Value:
    size = abs(x)
    return (size > 1).choose(nan, log1p(size * 2 / (1 - size)) * 0.5).intrinsic("copysign", x)


def hypot(x: Value, y: Value) -> Value:
    top, total = _format(x)[1], abs(x) + abs(y)
    shrink = (total < 2.0 ** -(top // 3)).choose(x.like(2.0 ** (top * 3 // 4)), 1)
    shrink = (total > 2.0 ** (top // 3)).choose(2.0 ** -(top * 3 // 5), shrink)
    a, b = x * shrink, y * shrink
    result = a.fused(a, b * b).intrinsic("sqrt") / shrink
    return (abs(x).equals(inf) | abs(y).equals(inf)).choose(inf, result)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{f.__name__: f for f in (exp, expm1, tanh, cosh, sinh, log1p, log2, log10, pow, hypot)},
    **{f.__name__: f for f in (asin, acos, atan2, asinh, acosh, atanh)},
    **{name: partial(_circular, name) for name in ("sin", "cos", "tan")},
    "log": _logarithm,
    "atan": lambda x: atan2(x, x.like(1)),
}


def outlined(name: str, define: Callable[..., Value], *operands: Value) -> Value:
    """A call of a function that the module has once for each type."""
    code = operands[0].code
    x, *others = code.alike(*operands)
    name = f"rawt.{name}.{suffix_of(x.dtype, x.lanes)}"
    if name not in code.module.defined:
        inner = Code(code.module, *[(x.dtype, x.lanes)] * len(operands))
        inner.add(f"ret {define(*inner.parameters)}")
        code.module.defined[name] = inner.text(name, x.type)
    text = code.calling(name, x.type, x, *others) + " alwaysinline" * code.inlines
    return code.pure(text, x.dtype, x.lanes)


def elementary(name: str, *operands: Value) -> Value:
    if all(x.lanes == 1 for x in operands):
        return from_c(name, *operands)
    return outlined(name, FUNCTIONS[name], *operands)


def _exp2_of_whole(x: Value) -> Value:
    return _scaled(x.like(1), _reduced(x, Fraction(1), 0)[0])


def logaddexp(x: Value, y: Value) -> Value:
    """A result near 0 is worked again with more digits, by the steps that the eager op takes."""
    code, is_first = x.code, x > y
    larger, smaller = is_first.choose(x, y), is_first.choose(y, x)
    plain = larger + elementary("log1p", elementary("exp", smaller - larger))
    result = Variable(plain := (x.equals(y) & abs(x).equals(inf)).choose(x, plain))
    with code.when((is_near := abs(plain) < 0.25).any()):
        larger, smaller = (_wide(v) if x.dtype is float32 else v for v in (larger, smaller))
        larger, smaller = is_near.choose(larger, 0), is_near.choose(smaller.at_least(-800), 0)
        rise = elementary("expm1", larger) + elementary("exp", smaller)
        refined = Variable(value := elementary("log1p", rise))
        cancels = abs(value) < -larger * 0.5 ** (53 - _format(x)[0])
        with code.when(cancels.any(), is_rare=True):
            xp = SimpleNamespace(
                rint=lambda v: v.intrinsic("rint"),
                exp2=_exp2_of_whole,
                log1p=partial(elementary, "log1p"),
            )
            refined.set(cancels.choose(logaddexp_in_pairs(larger, smaller, xp), value))
        value = refined.get().converted("fptrunc", float32) if x.dtype is float32 else refined.get()
        result.set(is_near.choose(value, plain))
    return result.get()
