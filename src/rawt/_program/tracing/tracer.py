"""Tracer, the array of the tracing backend, and the standard's functions on it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import attrgetter
from typing import Any

from rawt import _dtypes
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._program.arguments import BUILT, FIXED, PLACE
from rawt._program.form import Primitive, Storage, Type
from rawt._program.operators import Operators
from rawt._program.primitives import CONSTANT, COPY, DETACH, INDEX, STANDARD
from rawt._program.shape_rules import RANGE_RULES, SHAPE_RULES
from rawt._program.tracing.freezing import Verbatim, frozen
from rawt._program.tracing.scope import Traced, current
from rawt._typing import Scalar, Shape
from rawt.shapes._index import plan_index

FOR_BARE_TARGETS = (
    "to store a tensor in an array, make the array with np.zeros_like(x) or np.zeros(shape, like=x)"
)
NEEDS_VALUES = (
    "Python asks for the value of a tensor, which is not known while a function is recorded; "
    "branch with rawt.cond or rawt.where, loop with rawt.while_loop, or read it in rawt.native; "
    + FOR_BARE_TARGETS
)
NEEDS_SHAPE = (
    "the shape of this result depends on values, which are not known while a function is "
    "recorded; keep the shape fixed with rawt.where, rawt.cond or rawt.while_loop, or use rawt.fuse"
)
_NATIVE, _DEVICE = attrgetter("native"), attrgetter("device")


class Tracer(Traced, Operators):
    __slots__ = ()

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def ndim(self) -> int:
        return len(self.type.shape)

    @property
    def dtype(self) -> DType:
        return self.type.spec.dtype

    def made_by(self, primitive: Primitive) -> bool:
        return self.call is not None and self.call.operation.primitive is primitive

    def __getitem__(self, key: Any) -> Tracer:
        plan = plan_index("index", self.shape, key if type(key) is tuple else (key,))
        return indexed(self, plan.key, plan.sliced)

    def on_host(self) -> Any:
        (array,) = current().read([self], NEEDS_VALUES)
        return self.type.spec.memory.to_host(array)

    def __bool__(self) -> bool:
        return bool(self.on_host())

    def __int__(self) -> int:
        return int(self.on_host())

    def __float__(self) -> float:
        return float(self.on_host())

    def applied(self, name: str, *operands: Any) -> Any:
        return elementwise(name, None, *operands)


# From here on a spec is that of the real library.


def emit(primitive: Primitive, kind: Type, *args: Any, **kwargs: Any) -> Tracer:
    """The one result of a call."""
    arguments, operands = frozen(args, kwargs)
    result: Tracer = current().add(primitive, kind.spec, arguments, operands, [kind])[0]
    return result


def like(primitive: Primitive, x: Tracer, *args: Any) -> Tracer:
    """A call whose result has the type of its first operand."""
    return emit(primitive, x.type, x, *args)


def constant(spec: Spec, value: Scalar) -> Tracer:
    if spec.dtype.kind in "fc" and (fed := current().root.fed_constant(spec, value)) is not None:
        return fed
    bounds = (int(value.real),) * 2 if spec.dtype.kind in "iu" else None
    return emit(CONSTANT, Type((), spec, bounds), value)


def is_unwatched(x: Tracer) -> bool:
    """Whether the recorded function has turned off the autograd that its caller has on."""
    tracing = x.type.spec.tracing
    return tracing.has_stopped_watching(current().modes.get(tracing))


def _whole(x: Tracer) -> Tracer:
    """A view of all of `x` needs no node, unless it stops a gradient."""
    return like(DETACH, x) if is_unwatched(x) else x


def _was_made_in_this_mode(x: Tracer) -> bool:
    return x.call is not None and x.call.operation.mode == x.type.spec.tracing.mode()


def indexed(x: Tracer, key: tuple[Any, ...], shape: Shape) -> Tracer:
    if shape == x.shape and len(key) == x.ndim:
        return _whole(x)
    return emit(INDEX, Type(shape, x.type.spec), x, key)


def storage_of(x: Traced) -> tuple[Traced, bool]:
    """The value in whose memory `x` lies, and whether that memory is its own and can be written."""
    is_writable = True
    while x.call is not None and x.call.operation.storage not in (Storage.FRESH, Storage.SHARED):
        if x.call.operation.storage is Storage.OVERWRITES:
            break
        is_writable &= x.call.operation.storage is Storage.VIEW
        x = x.call.operands[0]
    is_own = x.call is not None and x.call.operation.storage is not Storage.SHARED
    return x, is_writable and is_own


def copied(x: Tracer) -> Tracer:
    """Values are never changed, so one that will lie in new memory in any case needs no copy."""
    return x if _was_made_in_this_mode(x) and storage_of(x)[1] else like(COPY, x)


def _bounds(name: str, spec: Spec, operands: Sequence[Tracer]) -> tuple[int, int] | None:
    ranges = [x.type.bounds for x in operands]
    if name not in RANGE_RULES or spec.dtype.kind not in "iu" or None in ranges:
        return None
    bounds, (least, greatest) = RANGE_RULES[name](*ranges), _dtypes.limits(spec.dtype)
    return bounds if bounds and least <= bounds[0] and bounds[1] <= greatest else None


def standard(name: str, spec: Spec | None, *args: Any, **kwargs: Any) -> Any:
    """A function of `spec.xp`. With no spec, it is that of the first operand."""
    found = SHAPE_RULES[name](*args, **kwargs)
    is_single = type(found) is tuple
    shapes_and_dtypes: Any = [found] if is_single else found
    if "device" in kwargs:
        assert spec is not None
        place = spec.backend.spec(kwargs["dtype"], kwargs["device"])
        kwargs["device"] = Verbatim((BUILT, _DEVICE, ((PLACE, place),)))
    else:
        given = args[0] if type(args[0]) is list else [x for x in args if type(x) is Tracer]
        specs = [x.type.spec for x in given]
        place = next((one for one in specs if one.device is not None), specs[0])
    types = [Type(shape, place.to(dtype)) for shape, dtype in shapes_and_dtypes]
    native = Verbatim((BUILT, _NATIVE, ((PLACE, types[0].spec),)))
    if name == "astype":
        args = (args[0], native)
    elif kwargs.get("dtype") is not None:
        kwargs["dtype"] = native
    arguments, operands = frozen(args, kwargs)
    if not types[0].shape and (bounds := _bounds(name, types[0].spec, operands)):
        types = [types[0]._replace(bounds=bounds)]
    results = current().add(STANDARD[name], spec or place, arguments, operands, types)
    return results[0] if is_single else tuple(results)


def elementwise(name: str, spec: Spec | None, *operands: Any) -> Any:
    """Operators, and a few primitives, may get Python numbers or arrays of two dtypes."""
    values = operands[1:] if name == "where" else operands
    first, last = values[0], values[-1]
    if not (type(first) is type(last) is Tracer and first.dtype is last.dtype):
        arrays = [x for x in values if type(x) is Tracer]
        numbers = [_dtypes.as_scalar(x) for x in values if type(x) is not Tracer]
        dtype = _dtypes.promote(name, arrays[0].dtype, arrays[-1].dtype)
        common = arrays[0].type.spec.to(reduce(_dtypes.promote_scalar, numbers, dtype))  # type: ignore[arg-type]
        promoted = [
            astype(common, x, common.dtype)
            if type(x) is Tracer
            else constant(common, _dtypes.fit_scalar(name, x, common.dtype))
            for x in values
        ]
        operands = (*operands[: -len(values)], *promoted)
    return standard(name, spec, *operands)


def astype(spec: Spec | None, x: Tracer, dtype: DType) -> Any:
    if x.dtype is dtype:
        return x
    fed = current().root.fed_again(x, x.type.spec.to(dtype))
    return standard("astype", spec, x, dtype) if fed is None else fed


def reshape(spec: Spec | None, x: Tracer, shape: Shape) -> Any:
    while x.call and x.made_by(STANDARD["reshape"]) and _was_made_in_this_mode(x):
        if x.shape == tuple(shape):
            break
        x = x.call.operands[0]
    return _whole(x) if x.shape == tuple(shape) else standard("reshape", spec, x, tuple(shape))


def broadcast_to(spec: Spec | None, x: Tracer, shape: Shape) -> Any:
    shape = tuple(shape)
    return _whole(x) if x.shape == shape else standard("broadcast_to", spec, x, shape)


def permute_dims(spec: Spec | None, x: Tracer, axes: Shape) -> Any:
    axes = tuple(axes)
    return _whole(x) if list(axes) == sorted(axes) else standard("permute_dims", spec, x, axes)


def nonzero(spec: Spec | None, x: Tracer) -> Any:
    real = x.type.spec
    return current().call_now(lambda flags: tuple(real.xp.nonzero(flags)), [x], NEEDS_SHAPE)


def fixed(value: Any) -> Verbatim:
    """An argument that is to be told from others by its identity."""
    return Verbatim((FIXED, type(value), value))
