"""Names for annotating code that is written on rawt."""

from typing import TypeAlias

from rawt._core.base import Operand, TensorLike
from rawt._transforms.portable import Portable
from rawt._typing import (
    BackendLike,
    Device,
    DTypeLike,
    Ints,
    Norm,
    Padding,
    PadMode,
    QuantileMethod,
    Reduce,
    Scalar,
    Shape,
)
from rawt.ops._shared.results import ValuesIndices
from rawt.ops.random.generator import Generator as _Generator

__all__ = [
    "BackendLike",
    "DTypeLike",
    "Device",
    "Ints",
    "Norm",
    "Operand",
    "PadMode",
    "Padding",
    "Portable",
    "QuantileMethod",
    "Reduce",
    "Scalar",
    "Seed",
    "Shape",
    "TensorLike",
    "ValuesIndices",
]

Seed: TypeAlias = int | _Generator | None
