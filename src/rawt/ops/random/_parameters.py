"""Checking the parameters of the distributions, which are numbers or else tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor
from rawt._core.casts import caster
from rawt._core.host import is_host_array
from rawt._core.operands import beside, find_tensor, number, tensor, traced_number
from rawt._core.placement import Keywords, creation_spec
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor, settled
from rawt._dtypes import DType
from rawt._typing import Array, Shape
from rawt.shapes._arguments import as_int
from rawt.shapes._basic import require_broadcast
from rawt.shapes._sizes import exceeds, is_symbolic

Parameters = tuple[Any, ...]  # all numbers, or all arrays on the result's device


def are_numbers(parameters: Sequence[Any]) -> bool:
    return isinstance(parameters[0], (int, float))


def are_plain(given: Iterable[object]) -> bool:
    """Whether all are floats, or ints that a float holds. They need no closer look."""
    for value in given:
        if type(value) is not float and not (type(value) is int and abs(value) <= 2**53):
            return False
    return True


def as_parameter(op: str, value: Any, place: Spec | None = None) -> RawTensor | None:
    """None for a number. A 0-d tensor counts as one if it can be read and has no gradient."""
    if type(value) in _dtypes.SCALAR_KINDS:
        return None
    if place is not None and is_host_array(value) and value.ndim:
        value = beside(op, value, place)
    t = find_tensor(op, value)
    if t is not None and (t.ndim or t._spec.tracing.may_need_gradient(t._array)):
        return tensor(op, t)
    return traced_number(op, value)


def leading_spec(op: str, step: object, *parameters: object) -> Spec | None:
    """Where a draw goes unless it is told: with the first of its arguments that is a tensor."""
    for value in sorted(parameters, key=is_host_array):
        if (t := as_parameter(op, value)) is not None and not is_symbolic(value):
            return t._spec
    return None if step is None or (t := find_tensor(op, step)) is None else t._spec


def has_double_tensor(op: str, parameters: Sequence[object]) -> bool:
    for value in parameters:
        t = None if type(value) in _dtypes.SCALAR_KINDS else find_tensor(op, value)
        if t is not None and t.dtype is _dtypes.float64 and type(t) is not WeakTensor:
            return True
    return False


def result_specs(
    op: str, default: DType, step: object, given: Sequence[object], keywords: Keywords
) -> tuple[Spec, Spec]:
    """The spec that the keywords ask for, and that of the result, which float64 tensors widen."""
    dtype, device, backend, like = keywords
    is_plain = (step is None or type(step) is int) and are_plain(given)
    leading = None if is_plain else leading_spec(op, step, *given)
    spec = creation_spec(op, dtype, device, backend, like, default, leading)
    if is_plain or default.kind != "f" or dtype is not None:
        return spec, spec
    is_left_open = (like is None or tensor(op, like).dtype.kind not in "fc") and (
        settings().default_float is None or settings().inferred_float == "float64"
    )
    return spec, spec.widest if is_left_open and has_double_tensor(op, given) else spec


def placed(op: str, name: str, t: RawTensor, spec: Spec, shape: Shape, kinds: str) -> RawTensor:
    _dtypes.require_kind(op, t.dtype, kinds, name)
    require_broadcast(f"{op}'s {name}", t.shape, shape)
    if type(t) is WeakTensor:
        return settled(op, t, spec.to(t.dtype))
    same_place(op, spec, t._spec)
    return t


def as_array(t: RawTensor, spec: Spec) -> Array:
    return t._array if t.dtype is spec.dtype else caster(t._spec, spec)(t._array)


def as_floats(op: str, spec: Spec, shape: Shape, **given: object) -> list[Any]:
    """Numbers; or, if any is a tensor, arrays of `spec`."""
    if are_plain(given.values()):
        return list(map(float, given.values()))  # type: ignore[arg-type]
    tensors = [as_parameter(op, value, spec) for value in given.values()]
    values = [
        _dtypes.fit_scalar(op, number(op, name, value, "bif"), _dtypes.float64)
        if t is None
        else as_array(placed(op, name, t, spec, shape, "biuf"), spec)
        for (name, value), t in zip(given.items(), tensors)
    ]
    if all(t is None for t in tensors):
        return values
    return [spec.full((), x) if t is None else x for x, t in zip(values, tensors)]


def _are_finite(spec: Spec, first: Array, second: Array) -> Array:
    return spec.xp.isfinite(first) & spec.xp.isfinite(second)


def of_uniform(spec: Spec, shape: Shape, low: object, high: object) -> Parameters:
    op = "uniform"
    _dtypes.require_kind(op, spec.dtype, "f", "the dtype")
    first, end = as_floats(op, spec, shape, low=low, high=high)
    if not are_numbers([first]):
        if settings().check_values:
            error = ValueError(f"{op}: needs finite low < high in {spec.dtype}, in every cell")
            holds = _are_finite(spec, first, end) & (first < end)
            first = spec.tracing.guard(first, ~holds, error)
        return first, end
    if first != 0 or end != 1:
        first, end = _dtypes.rounded(first, spec.dtype), _dtypes.rounded(end, spec.dtype)
    if not -math.inf < first < end < math.inf:
        raise ValueError(f"{op}: needs finite low < high in {spec.dtype}, not {low} and {high}")
    return first, end


def of_normal(spec: Spec, shape: Shape, mean: object, std: object) -> Parameters:
    op = "normal"
    _dtypes.require_kind(op, spec.dtype, "f", "the dtype")
    centre, scale = as_floats(op, spec.working, shape, mean=mean, std=std)
    if not are_numbers([centre]):
        if settings().check_values:
            error = ValueError(f"{op}: needs a finite mean and a finite std >= 0, in every cell")
            holds = _are_finite(spec, centre, scale) & (scale >= 0)
            centre = spec.tracing.guard(centre, ~holds, error)
        return centre, scale
    if not (math.isfinite(centre) and 0 <= scale < math.inf):
        raise ValueError(f"{op}: needs a finite mean and a finite std >= 0, not {mean} and {std}")
    return centre, scale


def of_exponential(spec: Spec, shape: Shape, scale: object) -> Parameters:
    op = "exponential"
    _dtypes.require_kind(op, spec.dtype, "f", "the dtype")
    (mean,) = as_floats(op, spec.working, shape, scale=scale)
    holds = (mean >= 0) & (mean < math.inf)
    return required(spec, [mean], holds, "exponential: needs a finite scale >= 0")


def of_bernoulli(spec: Spec, shape: Shape, p: object) -> Parameters:
    op = "bernoulli"
    t = as_parameter(op, p)
    floats = spec.to(
        _dtypes.float64 if t is not None and t.dtype is _dtypes.float64 else _dtypes.float32
    )
    (chance,) = as_floats(op, floats, shape, p=p)
    return required(spec, [chance], (chance >= 0) & (chance <= 1), f"{op}: needs p from 0 to 1")


def required(spec: Spec, parameters: Sequence[Any], holds: Any, need: str) -> Parameters:
    """The parameters, provided that `holds` everywhere. The last array carries the check."""
    if are_numbers(parameters):
        if not holds:
            raise ValueError(f"{need}, not {' and '.join(map(str, parameters))}")
    elif settings().check_values:
        error = ValueError(f"{need}, in every cell")
        return *parameters[:-1], spec.tracing.guard(parameters[-1], ~holds, error)
    return tuple(parameters)


def whole_range(op: str, spec: Spec) -> tuple[int, int]:
    """The ends of the run of integers that a dtype holds."""
    _dtypes.require_kind(op, spec.dtype, "biuf", "the dtype")
    if spec.dtype.kind == "f":
        most = 2 ** _dtypes.FLOAT_FORMATS[spec.dtype][0]
        return -most, most
    least, most = _dtypes.limits(spec.dtype)
    return int(least), int(most)


def require_whole_numbers(op: str, spec: Spec, low: int, high: int) -> None:
    least, most = whole_range(op, spec)
    if low < least or exceeds(high - 1, most):
        raise OverflowError(
            f"{op}: {spec.dtype} does not hold every integer from {low} to {high - 1}; "
            "use a wider dtype"
        )


def of_integers(spec: Spec, shape: Shape, low: object, high: object) -> Parameters:
    """As arrays they are the first and the last value, of `bounds_spec`."""
    op = "integers"
    first, end = (
        as_int(op, name, value)
        if (t := as_parameter(op, value, spec)) is None
        else placed(op, name, t, spec, shape, "iu")
        for name, value in (("low", low), ("high", high))
    )
    if isinstance(first, RawTensor) or isinstance(end, RawTensor):
        return _inclusive_bounds(op, spec, first, end)
    if first >= end:
        raise ValueError(f"{op}: needs low < high, not {first} and {end}; high is left out")
    require_whole_numbers(op, spec, first, end)
    return first, end


def bounds_spec(spec: Spec) -> Spec:
    """An integer dtype of 32 or 64 bits."""
    family = _dtypes.UNSIGNED if spec.dtype.kind == "u" else _dtypes.SIGNED
    return spec.to(family[max(spec.dtype.itemsize, 4)])


def _inclusive_bounds(op: str, spec: Spec, low: Any, high: Any) -> Parameters:
    least, most = whole_range(op, spec)
    working, guard = bounds_spec(spec), spec.tracing.guard

    def held(bound: Any, less: int) -> Array:
        if isinstance(bound, RawTensor):
            return working.xp.subtract(as_array(bound, working), working.constant(less))
        require_whole_numbers(op, spec, bound - less, bound - less + 1)
        return working.constant(bound - less)

    first, last = held(low, 0), held(high, 1)
    if not settings().check_values:
        return first, last
    unheld = OverflowError(
        f"{op}: {spec.dtype} does not hold every integer from low to high - 1; use a wider dtype"
    )
    for bound, less in ((low, 0), (high, 1)):
        if isinstance(bound, RawTensor):
            is_unheld = (bound < least + less) | (bound > most + less)
            last = guard(last, is_unheld._array, unheld)
    error = ValueError(f"{op}: needs low < high in every cell; high is left out")
    return first, guard(last, working.xp.greater(first, last), error)


CHECKS: dict[str, Callable[..., Parameters]] = {
    "exponential": of_exponential,
    "bernoulli": of_bernoulli,
    "uniform": of_uniform,
    "normal": of_normal,
    "integers": of_integers,
}
