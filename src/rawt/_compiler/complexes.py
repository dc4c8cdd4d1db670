"""Arithmetic on complex fields, as that of their real and imaginary parts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from rawt._compiler.block import Block
from rawt._compiler.fields import Field, constant
from rawt._dtypes import DType, bool_, complex_twin, real_twin

Parts = tuple[Field, Field]


def parts(block: Block, z: Field) -> Parts:
    real = real_twin(z.dtype)
    if z.dtype.kind != "c":
        return z, constant(0.0, real)
    first, second = (block.applied(name, real, z) for name in ("real", "imag"))
    first.cost = second.cost = 0
    return first, second


def composed(block: Block, real: Field, imag: Field) -> Field:
    return block.applied("complex", complex_twin(real.dtype), real, imag)


def cast(block: Block, z: Field, dtype: DType) -> Field:
    """To or from a complex dtype."""
    if dtype.kind == "b":
        return block.applied("logical_or", bool_, *parts(block, z))
    real = real_twin(dtype)
    given = parts(block, z if z.dtype.kind == "c" else block.cast(z, real))
    return composed(block, *(block.cast(part, real) for part in given))


def _real(block: Block, name: str, *operands: Field | float) -> Field:
    """A step on the parts."""
    dtype = next(x.dtype for x in operands[name == "where" :] if isinstance(x, Field))
    given = [x if isinstance(x, Field) else constant(x, dtype) for x in operands]
    gives_flags = name.startswith(("is", "logical")) or name.endswith(("equal", "less"))
    return block.applied(name, bool_ if gives_flags else dtype, *given)


Real = Callable[..., Field]


def _multiply(on: Real, z: Parts, w: Parts) -> Parts:
    (a, b), (c, d) = z, w
    real = on("subtract", on("multiply", a, c), on("multiply", b, d))
    return real, on("add", on("multiply", a, d), on("multiply", b, c))


def _divide(on: Real, z: Parts, w: Parts) -> Parts:
    """By Smith's method, as in NumPy."""
    (a, b), (c, d) = z, w
    is_steep, is_zero = (
        on("less", on("abs", c), on("abs", d)),
        on("logical_not", on("logical_or", c, d)),
    )
    a, b = on("where", is_steep, b, a), on("where", is_steep, on("negative", a), b)
    c, d = on("where", is_steep, d, c), on("where", is_steep, on("negative", c), d)
    ratio = on("where", is_zero, on("abs", d), on("divide", d, c))
    size = on("where", is_zero, on("abs", c), on("add", c, on("multiply", d, ratio)))
    real, imag = on("add", a, on("multiply", b, ratio)), on("subtract", b, on("multiply", a, ratio))
    return on("divide", real, size), on("divide", imag, size)


def _exp(on: Real, z: Parts) -> Parts:
    """Where the angle is not finite, only a real part of -inf or inf gives anything but NaN."""
    rise, angle = z
    root = on("exp", on("multiply", rise, 0.5))  # the modulus may overflow although no part does
    real, imag = (on("multiply", on("multiply", root, on(x, angle)), root) for x in ("cos", "sin"))
    is_lost = on("logical_and", on("isinf", rise), on("logical_not", on("isfinite", angle)))
    imag = on("where", on("logical_and", is_lost, on("less", rise, 0)), root, imag)
    return on("where", is_lost, root, real), on("where", on("equal", angle, 0), angle, imag)


def _each(name: str, on: Real, *operands: Parts) -> Parts:
    real, imag = (on(name, *alike) for alike in zip(*operands))
    return real, imag


def _flags(name: str, join: str, on: Real, *operands: Parts) -> Field:
    return on(join, *_each(name, on, *operands))


FORMULAS: dict[str, Callable[..., Field | Parts]] = {
    **{name: partial(_each, name) for name in ("add", "subtract", "negative")},
    **{name: partial(_flags, name, "logical_and") for name in ("equal", "isfinite")},
    **{name: partial(_flags, name, "logical_or") for name in ("not_equal", "isnan", "isinf")},
    "multiply": _multiply,
    "square": lambda on, z: _multiply(on, z, z),
    "divide": _divide,
    "exp": _exp,
    "conj": lambda on, z: (z[0], on("negative", z[1])),
    "real": lambda on, z: z[0],
    "imag": lambda on, z: z[1],
    "abs": lambda on, z: on("hypot", *z),
}


def applied(block: Block, name: str, operands: list[Field]) -> Field:
    result = FORMULAS[name](partial(_real, block), *(parts(block, z) for z in operands))
    return result if isinstance(result, Field) else composed(block, *result)
