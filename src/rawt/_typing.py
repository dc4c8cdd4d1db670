"""Type aliases used across the package."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias


class SupportsArray(Protocol):
    """An array of any library."""

    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...


Array: TypeAlias = Any  # a bare array inside an op
Device: TypeAlias = Any  # a library's device object, or a name such as "cuda:0"
DTypeLike: TypeAlias = Any  # a rawt dtype, a library's dtype or a name
BackendLike: TypeAlias = Any  # a backend's name or module
Scalar: TypeAlias = bool | int | float | complex
Shape: TypeAlias = tuple[int, ...]
Ints: TypeAlias = int | Sequence[int]
Reduce: TypeAlias = Literal["add", "multiply", "min", "max"]
Padding: TypeAlias = (
    int | Literal["valid", "same", "same_lower"] | Sequence[int] | Sequence[Sequence[int]]
)
PadMode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
QuantileMethod: TypeAlias = Literal[
    "linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf",
    "closest_observation", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased",
    "normal_unbiased",
]  # fmt: skip
Norm: TypeAlias = Literal["backward", "ortho", "forward"]
