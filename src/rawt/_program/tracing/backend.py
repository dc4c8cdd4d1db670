"""The tracing backend of a library: it has that library's name, dtypes and devices.

Its arrays are immutable, so views share writes as they do on JAX. It can read no values, so ops
take their general way, and their kernels look for shortcuts when the program runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from rawt._core import host
from rawt._core.backend import Backend
from rawt._core.memory import HostArray, Memory
from rawt._core.primitives import ELEMENTWISE, Primitives
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._core.tracing import Advance, Tracing
from rawt._dtypes import DType, bool_, int32
from rawt._program import primitives
from rawt._program.form import Primitive, Type
from rawt._program.tracing import indexing, steps, tracer
from rawt._program.tracing.scope import current, refusal
from rawt._program.tracing.tracer import Tracer, emit, like
from rawt._typing import Array, Device, Scalar

_LOSES_GRADIENT = (
    "the values of a tensor that is being differentiated are read out, which would lose its "
    "gradient; keep it a tensor, return it with has_aux=True, or detach() it first; "
    + tracer.FOR_BARE_TARGETS
)
_SPECIAL: dict[str, Callable[..., Any]] = {
    **{name: partial(tracer.elementwise, name) for name in ELEMENTWISE},
    **{
        name: getattr(tracer, name)
        for name in ("astype", "broadcast_to", "nonzero", "permute_dims", "reshape")
    },
}


def _functions(spec: Spec | None) -> Primitives:
    """`spec` is the real one, whose functions will run the calls."""
    made: Any = SimpleNamespace(linalg=SimpleNamespace(), fft=SimpleNamespace())
    for name in primitives.STANDARD:
        extension, _, short = name.rpartition(".")
        function = _SPECIAL.get(name) or partial(tracer.standard, name)
        setattr(getattr(made, extension, made), short, partial(function, spec))
    return made  # type: ignore[no-any-return]


xp = _functions(None)  # which run a call in the spec of its first operand


def _sent(op: str, x: Tracer, target: Spec) -> Tracer:
    fed = current().root.fed_again(x, target)
    if fed is not None:
        return fed
    return emit(primitives.TRANSFER, Type(x.shape, target), x, op, tracer.fixed(x.type.spec))


class _Memory(Memory):
    backend: TracingBackend
    array_type = Tracer
    shares_memory = False

    def __init__(self, backend: TracingBackend) -> None:
        super().__init__(backend)
        self.is_lazy, self.byte_limit = (
            backend.target.memory.is_lazy,
            backend.target.memory.byte_limit,
        )

    def to_host(self, array: Array) -> HostArray:
        values = array.on_host()
        if array.is_active:
            raise refusal(current().op, _LOSES_GRADIENT)
        return host.read_only(values)

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        real = self.backend.real(spec)
        values = current().root.fed_array(real, host)
        if values is None:
            values = emit(primitives.FROM_HOST, Type(host.shape, real), host)
        return values

    def move(self, array: Array, device: Device, stream: Any = None) -> Array:
        return _sent("to_device", array, self.backend.target.spec(array.dtype, device))

    def sent(self, op: str, array: Array, target: Spec) -> Array:
        return _sent(op, array, target.backend.real(target) if target.is_recorded else target)  # type: ignore[attr-defined]

    def brought(self, number: Array, device: Device) -> Array:
        own, target = number.type.spec, self.backend.target
        if own.backend is target and own.device in (None, device):
            return number
        return _sent("asarray", number, target.spec(bool_, device).to(number.dtype))

    def exportable(self, array: Array) -> Array:
        return self.to_host(array)

    def is_in_memory(self, array: Array) -> bool:
        return False

    def constant_maker(self, spec: Spec) -> Callable[[Scalar], Array]:
        return partial(tracer.constant, self.backend.real(spec))

    def copy(self, array: Array) -> Array:
        return like(primitives.ROW_MAJOR_COPY, array)

    def copy_as_laid_out(self, array: Array) -> Array:
        return tracer.copied(array)

    def write(self, array: Array, key: Any, value: Array) -> Array:
        return indexing.write(array, key, value)

    def is_writable(self, array: Array) -> bool:
        return array.sample is None or array.type.spec.memory.is_writable(array.sample)

    def may_overlap(self, first: Array, second: Array) -> bool:
        return False  # no traced array is ever changed


class _Tracing(Tracing):
    backend: TracingBackend

    def may_need_gradient(self, array: Array) -> bool:
        is_watched = self.backend.target.tracing.takes_gradients and array.type.is_float
        return bool(array.is_active or is_watched)

    def detach(self, array: Array) -> Array:
        return like(primitives.DETACH, array) if array.dtype.kind in "fc" else array

    def revalued(self, old: Array, new: Array) -> Array:
        return like(primitives.REVALUED, old, new) if tracer.is_unwatched(old) else new

    def can_read(self, array: Array) -> bool:
        return False

    def has_values(self, array: Array) -> bool:
        return False

    def record(self, kernel: Any, spec: Spec, arguments: tuple[Any, ...]) -> Any:
        return steps.kernel_call(kernel, spec, arguments)

    def repeated(
        self,
        spec: Spec,
        advance: Advance,
        most: int,
        state: Sequence[Array],
        others: Sequence[Array],
    ) -> Sequence[Array]:
        from rawt._program.rewriting import looped  # which needs this module

        return looped(
            lambda carries, _: spec.xp.any(carries[1]),
            lambda carries, given: [carries[0] + 1, *advance(carries[0], carries[1:], given)],
            [spec.to(int32).zeros(()), *state],
            list(others),
            most,
        )[1:]

    def as_rounded(self, spec: Spec, x: Array) -> Array:
        return like(primitives.AS_ROUNDED, x)

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        return like(primitives.GUARD, array, bad, type(error), str(error))

    def guard_indices(self, indices: Array, bad: Array, error: Exception) -> Array:
        return like(primitives.GUARD_INDICES, indices, bad, type(error), str(error))

    def spoilt_with(self, result: Array, checked: Array, op: str | None = None) -> Array:
        is_unchecked = checked.type.bounds and not checked.made_by(primitives.POSITION)
        if is_unchecked or not self.backend.target.tracing.takes_gradients:
            return result  # only the libraries that have compilers mark what failed a check
        return like(primitives.SPOILT_WITH, result, checked, op)


def _job(primitive: Primitive) -> Callable[..., Any]:
    def record(scheduler: _Steps, *arguments: Any) -> Any:
        specs = (x for x in arguments if type(x) is Spec)
        spec = next(specs, None) or scheduler.backend.spec_of(primitive.name, arguments[-1])
        return steps.step(primitive, spec, *arguments)

    return record


class _Steps(Scheduler):
    def __init__(self, backend: TracingBackend) -> None:
        self.backend = backend

    def tile_bytes(self, spec: Spec) -> int | None:
        return None


for _name, _primitive in primitives.JOB_STEPS.items():
    setattr(_Steps, _name, _job(_primitive))


class TracingBackend(Backend):
    memory_type, tracing_type = _Memory, _Tracing
    is_recorded = True

    def __init__(self, target: Backend) -> None:
        self.target, self.has_fixed_dtypes = target, target.has_fixed_dtypes
        self.kernels = target.kernels  # type: ignore[misc]
        self.scheduler = _Steps(self)
        super().__init__(target.name, None)
        for name in (
            *("supports", "public_device", "devices", "default_device", "device_type"),
            *("device_name", "find_device", "device"),
        ):
            setattr(self, name, getattr(target, name))

    def real(self, spec: Spec) -> Spec:
        return self.target.spec(spec.dtype, spec.device)

    @staticmethod
    def traced(spec: Spec) -> Spec:
        return tracing_backend(spec.backend).spec(spec.dtype, spec.device)

    def repair(self, library: Any) -> Primitives:
        return xp

    def primitives_for(self, dtype: DType, device: Device) -> Primitives:
        return _functions(self.target.spec(dtype, device))

    def native_dtype(self, dtype: DType) -> Any:
        return dtype

    def spec_of(self, op: str, array: Array) -> Spec:
        return traced(array.type.spec)

    def device_of(self, array: Array) -> Device:
        return array.type.spec.device

    @property
    def multiplies_vectors(self) -> bool:
        return self.target.multiplies_vectors

    def autocast_spec(self, spec: Spec) -> Spec:
        return traced(self.target.autocast_spec(self.real(spec)))


@cache
def tracing_backend(backend: Backend) -> TracingBackend:
    return backend if isinstance(backend, TracingBackend) else TracingBackend(backend)


traced = TracingBackend.traced
