"""The kinds of node, and the function of bare arrays that runs each.

Most are the functions of `spec.xp`, under their names. The others are below. A kernel, or a job
for the scheduler, is a step: it stays one node, so that a library's own way can run it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from rawt._config import overridden
from rawt._core import host
from rawt._core.base import new
from rawt._core.kernel import KERNELS, Kernel, Overwriting, Pointwise, Viewing
from rawt._core.primitives import ELEMENTWISE, Fourier, LinearAlgebra, Primitives, declared
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._program.form import PRIMITIVES, Primitive, Storage
from rawt._typing import Array
from rawt.ops._shared.indices import checked_positions
from rawt.ops._shared.viewing import written_at
from rawt.ops.indexing.assignment import write_cells
from rawt.ops.indexing.reading import read_cells
from rawt.shapes._basic import with_rank
from rawt.shapes._index import is_basic

# An entry for each axis: an int, an ascending slice, or a 0-d array that is a checked position.
# The key of a read may also have None.
Key = tuple[Any, ...]

_VIEWS = "flip imag matrix_transpose moveaxis permute_dims real reshape".split()
_READ_ONLY_VIEWS = ("broadcast_to", "linalg.diagonal")
_LOOSE = (
    "argmax argmin argsort cumulative_prod cumulative_sum nonzero prod searchsorted sum".split()
)
_KERNEL_STORAGE: dict[type, Storage] = {
    Overwriting: Storage.OVERWRITES,
    Viewing: Storage.READ_ONLY_VIEW,
}
_UNCHECKED = overridden({"check_values": False})


def _standard(name: str) -> Primitive:
    is_view = name in _VIEWS or name in _READ_ONLY_VIEWS
    view = Storage.VIEW if name in _VIEWS else Storage.READ_ONLY_VIEW
    return Primitive(
        name,
        attrgetter(f"xp.{name}"),
        view if is_view else Storage.FRESH,
        is_elementwise=name == "astype" or (name in ELEMENTWISE and not is_view),
        may_raise=name in ("linalg.cholesky", "linalg.inv", "linalg.solve"),
        is_loose=name in _LOOSE or ("." in name and not is_view),
    )


STANDARD = {
    name: _standard(name)
    for name in (
        *[name for name in declared(Primitives) if name not in ("linalg", "fft")],
        *[f"linalg.{name}" for name in declared(LinearAlgebra)],
        *[f"fft.{name}" for name in declared(Fourier)],
    )
}


def _own(function: Callable[..., Any]) -> Callable[[Spec], Callable[..., Any]]:
    return partial(partial, function)


def _as_entries(spec: Spec, key: Key) -> Key:
    return tuple([entry if is_basic(entry) else new(entry, spec.indices) for entry in key])


def read_at(spec: Spec, x: Array, key: Key) -> Array:
    if all(map(is_basic, key)):
        return x[(*key, ...)]
    with _UNCHECKED:
        return read_cells(spec, x, _as_entries(spec, key))


def write_at(spec: Spec, x: Array, key: Key, values: Array) -> Array:
    """`values` is 0-d, or has an axis for each slice."""
    if all(map(is_basic, key)):
        rank = sum(type(entry) is slice for entry in key)
        return written_at(spec, x, key, spec.xp.reshape(values, with_rank(values.shape, rank)))
    with _UNCHECKED:
        return write_cells(spec, x, _as_entries(spec, key), values)


def _guard(method: str, spec: Spec, x: Array, bad: Array, kind: type, message: str) -> Array:
    return getattr(spec.tracing, method)(x, bad, kind(message))


def _as_rounded(spec: Spec, x: Array) -> Array:
    return spec.tracing.as_rounded(spec, x)


def _transfer(spec: Spec, x: Array, op: str, source: Spec) -> Array:
    x = source.memory.adopted(x)
    if source.backend is spec.backend:
        return source.memory.move(x, spec.device)
    return host.transfer(op, x, source, spec, protect=True)


def _from_host(spec: Spec, values: Any) -> Array:
    return spec.memory.from_host(values, spec)


CONSTANT = Primitive("constant", attrgetter("constant"), Storage.SHARED)
FROM_HOST = Primitive("from_host", _own(_from_host), Storage.SHARED)
TRANSFER = Primitive("transfer", _own(_transfer), Storage.SHARED)
COPY = Primitive("copy", attrgetter("memory.copy_as_laid_out"), is_elementwise=True)
ROW_MAJOR_COPY = Primitive("row_major_copy", attrgetter("memory.copy"))
INDEX = Primitive("index", _own(read_at), Storage.VIEW)
WRITE = Primitive("write", _own(write_at), Storage.OVERWRITES)
# One index, checked and counted from the start of its axis.
POSITION = Primitive("position", lambda spec: checked_positions, Storage.SHARED, may_raise=True)
DETACH = Primitive("detach", attrgetter("tracing.detach"), Storage.VIEW)
REVALUED = Primitive("revalued", attrgetter("tracing.revalued"))
AS_ROUNDED = Primitive("as_rounded", _own(_as_rounded), Storage.VIEW)
GUARD, GUARD_INDICES = (
    Primitive(name, partial(partial, _guard, name), Storage.VIEW, may_raise=True)
    for name in ("guard", "guard_indices")
)
SPOILT_WITH = Primitive("spoilt_with", attrgetter("tracing.spoilt_with"), Storage.VIEW)

# These hold programs. What a body or a branch takes from outside comes last, among the node's
# operands and among that program's inputs.
#
# scan: operands (*carries, *xs), results (*carries, *ys). `body` maps (index, *carries, *x) to
#   (*carries, *y). The index runs over `length` numbers from `start`, backwards if `reverse`.
# while: operands and results are the carries. `test` maps them to a flag, and `body` to new ones,
#   at most `max_steps` times.
# cond: the operand is a flag, which chooses between `if_true` and `if_false`.
# fused: `body` is a run of elementwise nodes.
# compiled: `body` is a run of nodes that becomes machine code. It may overwrite spent operands.
# call: `body` takes the node's place before the program is run or transformed.
# checkpoint: `body` is run again for a gradient, so that nothing within it has to be kept. That run
#   is a checkpoint too, which `is_again`.
# custom: `forward` maps the operands to (*results, *residuals). `backward` maps (*residuals, *the
#   cotangents of the float results) to those of the floats among the first `arguments` operands.
SCAN, WHILE, COND, FUSED, COMPILED = map(Primitive, "scan while cond fused compiled".split())
CALL, CHECKPOINT, CUSTOM = (
    Primitive(name, storage=Storage.SHARED) for name in ("call", "checkpoint", "custom")
)
# A call of the user's `function`, which takes and gives a list of arrays.
NATIVE = Primitive("native", lambda spec: _call_native, Storage.SHARED, may_raise=True)


def _call_native(*arrays: Array, function: Callable[..., list[Array]]) -> list[Array]:
    return function(*arrays)


def _step_name(kernel: Kernel[Any, *tuple[Any, ...]]) -> str:
    return f"rawt.{kernel.name.replace(' ', '_')}"


def named(name: str) -> Primitive:
    """Another process may not have met that step yet."""
    return PRIMITIVES.get(name) or kernel_step({_step_name(x): x for x in KERNELS.values()}[name])


def kernel_step(kernel: Kernel[Any, *tuple[Any, ...]]) -> Primitive:
    name = _step_name(kernel)
    return PRIMITIVES.get(name) or Primitive(
        name,
        _own(KERNELS[kernel.name]),
        _KERNEL_STORAGE.get(type(kernel), Storage.FRESH),
        is_elementwise=isinstance(kernel, Pointwise),
        is_loose=True,
        define=kernel.generic,
    )


def _job_step(name: str) -> Primitive:
    def define(spec: Spec, *arguments: Any) -> Any:
        return getattr(Scheduler, name)(spec.scheduler, *arguments)

    return Primitive(name, attrgetter(f"scheduler.{name}"), is_loose=True, define=define)


JOB_STEPS = {
    name: _job_step(name) for name in vars(Scheduler) if name.startswith(("map_", "read_again"))
}
