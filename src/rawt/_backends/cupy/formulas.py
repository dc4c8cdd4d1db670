"""Each elementwise primitive as an expression in CUDA C, with `{0}` and `{1}` for its operands."""

from __future__ import annotations

from functools import cache
from math import log

from rawt import _dtypes
from rawt._dtypes import DType

C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float16": "float16",
    "bfloat16": "bfloat16",
    "float32": "float",
    "float64": "double",
    "complex64": "complex<float>",
    "complex128": "complex<double>",
}

_ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*"}
_BITWISE = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_RELATIONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "logical_and": "&&",
    "logical_or": "||",
    "logical_xor": "!=",
}
_TESTS = {*_RELATIONS, "logical_not", "isfinite", "isinf", "isnan", "signbit"}


def _infix(signs: dict[str, str], left: str = "{0}", right: str = "{1}") -> dict[str, str]:
    return {name: f"{left} {sign} {right}" for name, sign in signs.items()}


def _calls(names: str, operands: str = "{0}", prefix: str = "") -> dict[str, str]:
    return {name: f"{prefix}{name}({operands})" for name in names.split()}


_ANY = _infix(_RELATIONS) | {"conj": "{0}", "real": "{0}", "logical_not": "!{0}"}
_WHOLE = {
    **_ANY,
    **_infix(_BITWISE),
    **_infix(_ARITHMETIC, "cellwise::word({0})", "cellwise::word({1})"),
    "abs": "{0} < 0 ? -cellwise::word({0}) : cellwise::word({0})",
    "negative": "-cellwise::word({0})",
    "square": "cellwise::word({0}) * cellwise::word({0})",
    "sign": "({0} > 0) - ({0} < 0)",
    "maximum": "{0} > {1} ? {0} : {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
    "floor_divide": "cellwise::whole_quotient({0}, {1})",
    "remainder": "cellwise::whole_remainder({0}, {1})",
    "pow": "cellwise::whole_power({0}, {1})",
    "bitwise_invert": "~{0}",
    # A count that is not below the width is undefined in C++.
    "bitwise_left_shift": "cellwise::word({1}) < 8 * sizeof({0}) ? cellwise::word({0}) << {1} : 0",
    "bitwise_right_shift": "cellwise::word({1}) < 8 * sizeof({0}) ? {0} >> {1} : -({0} < 0)",
}
_FLOATING = {
    **_ANY,
    **_infix(_ARITHMETIC),
    **_calls("isfinite isinf isnan exp sqrt sin cos tan sinh cosh tanh"),
    **_calls("asin acos atan asinh acosh atanh"),
    "square": "{0} * {0}",
    "pow": "cellwise::power({0}, {1})",
}
_REAL = {
    **_FLOATING,
    **_calls("ceil floor trunc expm1 log log10 log1p signbit"),
    **_calls("atan2 copysign", "{0}, {1}"),
    **_calls("hypot logaddexp remainder", "{0}, {1}", "cellwise::"),
    "abs": "fabs({0})",
    "negative": "-{0}",
    "round": "rint({0})",
    "log2": "cellwise::log2({0})",
    "divide": "{0} / {1}",
    "reciprocal": "1 / {0}",
    "floor_divide": "cellwise::quotient({0}, {1})",
    "sign": "isnan({0}) ? {0} : ({0} > 0) - ({0} < 0)",
    "maximum": "{0} > {1} || isnan({0}) ? {0} : {1}",
    "minimum": "{0} < {1} || isnan({0}) ? {0} : {1}",
}
_COMPLEX = {
    **_FLOATING,
    **_calls("conj real imag"),
    **_calls("log acosh tan tanh", prefix="cellwise::"),
    "abs": "cellwise::hypot({0}.real(), {0}.imag())",
    "negative": "cellwise::from_parts(-{0}.real(), -{0}.imag())",
    "divide": "cellwise::divide({0}, {1})",
    "reciprocal": "cellwise::divide(decltype({0})(1), {0})",
    "log2": f"cellwise::log_to_base({{0}}, {log(2)})",
    "log10": f"cellwise::log_to_base({{0}}, {log(10)})",
}
_BY_KIND = {
    "b": _WHOLE | {"bitwise_invert": "!{0}"},
    "i": _WHOLE,
    "u": _WHOLE,
    "f": _REAL,
    "c": _COMPLEX,
}


@cache
def formula(name: str, dtype: DType) -> tuple[str, DType]:
    """The expression for operands of `dtype`, and the dtype that its value is converted to."""
    if name == "nextafter":
        return f"cellwise::next_after<{C_TYPES[f'int{8 * dtype.itemsize}']}>({{0}}, {{1}})", dtype
    code = _BY_KIND[dtype.kind][name]
    if dtype in _dtypes.HALVES:
        code = code.format("float({0})", "float({1})")
    if name in _TESTS:
        return code, _dtypes.bool_
    return code, _dtypes.real_twin(dtype) if name in ("abs", "real", "imag") else dtype


def wrapping(dtype: DType) -> DType:
    """A dtype in which C++ totals values of `dtype` as NumPy does: signed overflow is undefined."""
    return _dtypes.UNSIGNED[max(dtype.itemsize, 4)] if dtype.kind in "iu" else dtype


@cache
def conversion(source: DType, target: DType) -> str:
    """An expression that C++ converts to `target` as NumPy would convert the operand."""
    if source.kind == "c":
        return "{0}"
    is_narrow = source in _dtypes.HALVES or (target in _dtypes.HALVES and source.kind != "f")
    code = "float({0})" if is_narrow else "{0}"
    return f"({C_TYPES[_dtypes.real_twin(target).name]}){code}" if target.kind == "c" else code
