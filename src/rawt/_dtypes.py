"""The dtype objects and the one promotion rule."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from rawt._config import chosen_float, settings
from rawt._errors import DTypeError
from rawt._typing import Scalar


class DType:
    """The class of `rawt.float32` and the other dtypes, for annotations and `isinstance`.

    Each is one object on every backend. `name`, `kind` and `itemsize` are as in NumPy.
    """

    __slots__ = ("_hash", "itemsize", "kind", "name")

    def __init__(self, name: str, kind: str, itemsize: int) -> None:
        self.name = name
        self.kind = kind
        self.itemsize = itemsize
        # NumPy asks about a dtype by looking for it in sets of its scalar types.
        self._hash = hash(getattr(np, name, name))

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy reads this attribute when it is given the object as `dtype=`."""
        return to_numpy_dtype(self)

    @property
    def type(self) -> Any:
        """NumPy's scalar type."""
        return self.dtype.type

    @property
    def char(self) -> str:
        """NumPy's one-letter code."""
        return self.dtype.char

    @property
    def byteorder(self) -> str:
        """As in NumPy: "=" for native, or "|" where one byte has no order."""
        return "|" if self.itemsize == 1 else "="

    def __eq__(self, other: object) -> bool:
        return self is other or self is find_dtype(other)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"rawt.{self.name}"

    def __str__(self) -> str:
        return self.name


DType.__module__ = "rawt"  # a dtype pickles as the global `rawt.<name>`

bool_ = DType("bool", "b", 1)
int8 = DType("int8", "i", 1)
int16 = DType("int16", "i", 2)
int32 = DType("int32", "i", 4)
int64 = DType("int64", "i", 8)
uint8 = DType("uint8", "u", 1)
uint16 = DType("uint16", "u", 2)
uint32 = DType("uint32", "u", 4)
uint64 = DType("uint64", "u", 8)
float16 = DType("float16", "f", 2)
bfloat16 = DType("bfloat16", "f", 2)
float32 = DType("float32", "f", 4)
float64 = DType("float64", "f", 8)
complex64 = DType("complex64", "c", 8)
complex128 = DType("complex128", "c", 16)

SIGNED = {dtype.itemsize: dtype for dtype in (int8, int16, int32, int64)}
UNSIGNED = {dtype.itemsize: dtype for dtype in (uint8, uint16, uint32, uint64)}
STANDARD = (bool_, *SIGNED.values(), *UNSIGNED.values(), float32, float64, complex64, complex128)
HAS_BFLOAT16 = find_spec("ml_dtypes") is not None  # in NumPy
HALVES = frozenset({float16, bfloat16})
BY_NAME = {dtype.name: dtype for dtype in (*STANDARD, float16, bfloat16)}
STAND_INS = {int64: int32, uint64: uint32, float64: float32, complex128: complex64}
KIND_RANK = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
SCALAR_KINDS = {bool: "b", int: "i", float: "f", complex: "c"}

# Significand bits (the hidden one included) and the largest exponent.
FLOAT_FORMATS = {float16: (11, 15), bfloat16: (8, 127), float32: (24, 127), float64: (53, 1023)}
SAFE_MAGNITUDE = 65000  # overflows no float

_PYTHON_TYPES: dict[type, DType] = {bool: bool_, int: int64, float: float64, complex: complex128}
_BY_NUMPY_TYPE = {getattr(np, dtype.name): dtype for dtype in (*STANDARD, float16)}
_KIND_WORDS = {"b": "bool", "i": "integer", "f": "real floating", "c": "complex"}


@cache
def to_numpy_dtype(dtype: DType) -> np.dtype[Any]:
    if dtype is not bfloat16:
        return np.dtype(dtype.name)
    try:
        import ml_dtypes
    except ImportError:
        raise DTypeError(
            "bfloat16 needs ml_dtypes to live in NumPy; install it, or cast with astype(float32)"
        ) from None
    brain_float: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return brain_float


def find_dtype(value: object) -> DType | None:
    """The dtype that a name or any library's dtype object stands for."""
    if isinstance(value, DType):
        return value
    if isinstance(value, str):
        return BY_NAME.get(value) or _by_numpys_code(value)
    if isinstance(value, np.dtype):
        return _BY_NUMPY_TYPE.get(value.type) or BY_NAME.get(value.name)  # `name` is slow
    if isinstance(value, type):
        return _PYTHON_TYPES.get(value) or BY_NAME.get(_scalar_type_name(value))
    if "dtype" in type(value).__name__.lower():  # these print as "torch.float32"
        return BY_NAME.get(str(value).rpartition(".")[2])
    return None


def _by_numpys_code(code: str) -> DType | None:
    """Such as "f4" or "double"."""
    try:
        return find_dtype(np.dtype(code))
    except (TypeError, ValueError, SyntaxError):
        return None


def _scalar_type_name(scalar_type: type) -> str:
    aliases = (np.intc, np.uintc, np.longlong, np.ulonglong)
    return np.dtype(scalar_type).name if scalar_type in aliases else scalar_type.__name__


def as_dtype(op: str, value: object) -> DType:
    dtype = value if type(value) is DType else find_dtype(value)
    if dtype is None:
        raise DTypeError(f"{op}: dtype {value!r} is not supported; use one of {', '.join(BY_NAME)}")
    return dtype


def require_kind(op: str, dtype: DType, kinds: str, name: str = "the input") -> None:
    if dtype.kind not in kinds:
        wanted = " or ".join(word for kind, word in _KIND_WORDS.items() if kind in kinds)
        raise DTypeError(f"{op}: {name} is {dtype} but must be {wanted}; cast it with astype")


def default_float() -> DType:
    """The dtype of Python floats and of new tensors."""
    return BY_NAME[chosen_float() or "float32"]


def float_for(dtype: DType) -> DType:
    """The float that an integer or bool dtype becomes when there is no float beside it."""
    return BY_NAME[chosen_float() or ("float64" if dtype.itemsize >= 4 else "float32")]


def float_of_draws() -> DType:
    """The default dtype of random floats. Only the setting changes it, so seeds keep values."""
    return BY_NAME[settings().default_float or "float32"]


def real_twin(dtype: DType) -> DType:
    return float32 if dtype is complex64 else float64 if dtype is complex128 else dtype


def complex_twin(dtype: DType) -> DType:
    return complex128 if real_twin(dtype) is float64 else complex64


def default_of_kind(kind: str) -> DType:
    if kind in "fc":
        return default_float() if kind == "f" else complex_twin(default_float())
    return int64 if kind == "i" else bool_ if kind == "b" else uint64


@cache
def limits(dtype: DType) -> tuple[Any, Any]:
    """The least and greatest finite values."""
    bits = 8 * dtype.itemsize
    if dtype.kind == "b":
        return False, True
    if dtype.kind == "u":
        return 0, 2**bits - 1
    if dtype.kind == "i":
        return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    digits, exponent = FLOAT_FORMATS[real_twin(dtype)]
    largest = (2 - 2.0 ** (1 - digits)) * 2.0**exponent
    return -largest, largest


def extremes(dtype: DType) -> tuple[Any, Any]:
    """The identities of `maximum` and `minimum`."""
    return (float("-inf"), float("inf")) if dtype.kind == "f" else limits(dtype)


def promotion_order(dtype: DType) -> int:
    """Highest kind first, so that a float among uint64 and int64 settles them in any order."""
    return -KIND_RANK[dtype.kind]


def promote(op: str, first: DType, second: DType) -> DType:
    if first is second:
        return first
    low, high = sorted((first, second), key=lambda dtype: (KIND_RANK[dtype.kind], dtype.itemsize))
    if high.kind == "c" and low is float64:
        return complex128
    if low in HALVES and high in HALVES:
        return float32
    if {low.kind, high.kind} != {"i", "u"}:
        return high
    signed, unsigned = (low, high) if low.kind == "i" else (high, low)
    if unsigned is uint64:
        raise DTypeError(
            f"{op}: no dtype holds both {first} and {second}; "
            "cast one with astype(int64), astype(uint64) or astype(float64)"
        )
    return SIGNED[max(signed.itemsize, 2 * unsigned.itemsize)]


def promote_scalar(dtype: DType, value: Scalar) -> DType:
    kind = SCALAR_KINDS[type(value)]
    if KIND_RANK[kind] <= KIND_RANK[dtype.kind]:
        return dtype
    if kind == "i":
        return int64
    floating = dtype if dtype.kind == "f" else float_for(dtype)
    return floating if kind == "f" else complex_twin(floating)


def promote_scalars(dtype: DType, values: Iterable[Scalar]) -> DType:
    """Only the highest kind counts, so an int beside a float does not make the float a wide one."""
    highest = max(values, key=lambda value: KIND_RANK[SCALAR_KINDS[type(value)]], default=False)
    return promote_scalar(dtype, highest)


def as_scalar(value: object) -> Scalar | None:
    """A Python or NumPy number as an exact Python type, or None for anything else."""
    if type(value) in SCALAR_KINDS:
        return value  # type: ignore[return-value]
    if isinstance(value, np.generic):
        value = value.item() if value.dtype.kind not in "mM" else None
    if not isinstance(value, (int, float, complex)):
        return None
    python_type = next(kind for kind in SCALAR_KINDS if isinstance(value, kind))
    return python_type(value)  # type: ignore[no-any-return]


def fit_scalar(op: str, value: Any, dtype: DType) -> Scalar:
    """`value`, whose kind is no higher than `dtype`'s, as the Python type of that kind."""
    if dtype.kind == "b":
        return bool(value)
    if type(value) is int and not 0 <= value < 128:
        low, high = limits(dtype if dtype.kind in "iu" else float64)
        if not low <= value <= high:
            raise OverflowError(
                f"{op}: {value} does not fit {dtype}; use a wider dtype or a smaller number"
            )
    if dtype.kind == "c":
        return complex(value)
    return float(value) if dtype.kind == "f" else int(value)


def wrapped(value: int, dtype: DType) -> int:
    """`value` as overflow in an integer dtype would leave it."""
    low: int = limits(dtype)[0]
    return (value - low) % (1 << 8 * dtype.itemsize) + low


def rounded(value: Scalar, dtype: DType) -> Any:
    """The nearest value of a floating dtype, as a Python number; too large becomes infinite."""
    if dtype is float64 and type(value) is float:
        return value
    if dtype is not bfloat16 and abs(value.real) + abs(value.imag) < SAFE_MAGNITUDE:
        return np.asarray(value, dtype.name).item()
    with np.errstate(over="ignore"):
        if dtype is not bfloat16:
            return np.asarray(value, to_numpy_dtype(dtype)).item()
        single = np.asarray(value, np.float32)
    bits = int(single.view(np.uint32))
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return value if value != value else np.uint32(nearest_even).view(np.float32).item()
