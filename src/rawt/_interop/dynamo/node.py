"""The node that stands for a call of rawt's in Dynamo's graph. Dynamo runs this file, unread.

A graph holds only tensors and literals, so other arguments travel as tuples that begin with a tag.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable
from operator import attrgetter
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar

import torch

from rawt import _dtypes
from rawt._config import overridden, settings, snapshot
from rawt._core.base import RawTensor, new
from rawt._core.libraries import backend_named
from rawt._core.operands import tensor
from rawt._core.promotion import same_place
from rawt._core.weak import weakened
from rawt._errors import BackendError
from rawt._interop.dynamo import ENTRIES
from rawt._interop.dynamo.corrections import require_corrections
from rawt._interop.dynamo.support import noting_changes, require_support
from rawt._program import trees
from rawt._transforms.nesting import map_nested
from rawt.ops.random._keys import repetitions
from rawt.ops.random.generator import Generator

require_support()

F = TypeVar("F")
Outcome = tuple[Any, ...]  # (tag, ...): how to build a value from the node's outputs

# What a call raises for bad arguments, or for values that a fake tensor does not have.
REFUSALS = (RuntimeError, ValueError, TypeError, IndexError, OverflowError, AssertionError)


class _Probe(threading.local):
    """Dynamo runs a node once to learn its outputs, and the twin learns the rest from that run."""

    is_next = is_running = False
    outcome: Outcome = ()


_probe = _Probe()
# Specs, dtypes and the like that calls have returned, each once, and never an array. Dynamo can
# follow an object only from a place that it can guard.
returned = SimpleNamespace()
_names: dict[tuple[type, Hashable], str] = {}
# The `with` blocks that are open in the code being compiled. A failed attempt takes its own away.
_blocks: weakref.WeakKeyDictionary[Any, list[dict[str, Any]]] = weakref.WeakKeyDictionary()

constant: Callable[[F], F] = torch.compiler.assume_constant_result
as_one_node: Callable[[F], F] = torch.compiler.allow_in_graph

_CARRIED = (*snapshot(), "backend", "device")
_read_settings = attrgetter(*_CARRIED)


def in_force() -> dict[str, Any]:
    return dict(zip(_CARRIED, _read_settings(settings())))


def __getattr__(name: str) -> Any:
    """Dynamo reads `settings_key` before each compiled call, and compiles anew if it differs."""
    if name != "settings_key":
        raise AttributeError(name)
    return repr(_read_settings(settings()))


def _open_blocks() -> list[dict[str, Any]]:
    context = None
    with noting_changes():
        context = torch._guards.TracingContext.try_get()
    require_corrections()
    return [] if context is None else _blocks.setdefault(context, [])


@constant
def open_block(changes: dict[str, Any]) -> None:
    _open_blocks().append(changes)


@constant
def close_block() -> None:
    _open_blocks().pop()


@constant
def begin_call() -> tuple[Any, ...]:
    _probe.is_next = True
    return carried_settings()


@constant
def carried_settings() -> tuple[Any, ...]:
    """The settings that the next call must carry."""
    merged = in_force()
    for changes in _open_blocks():
        merged.update(changes)
    if not isinstance(merged["device"], str | torch.device):  # it is another library's
        merged["device"] = None
    return tuple(merged.items())


@constant
def outcome_of_call() -> Outcome:
    return _probe.outcome


@constant
def name_of(function: Any) -> str:
    return str(function.__name__)


@constant
def seeded(seed: int) -> tuple[bytes, Any, int]:
    return Generator(seed)._identity, threading.Lock(), TORCH.tracing.mapping_depth()


@constant
def is_mapping() -> bool:
    return TORCH.tracing.mapping_depth() > 0


@constant
def in_hex(identity: bytes) -> str:
    return identity.hex()


@constant
def tagged(value: Any) -> tuple[Any, ...] | None:
    """For an argument that is the same at every call; None if it may not be."""
    if isinstance(value, Generator):
        identity, draw = value._next_draw()
        return "generator", identity.hex(), draw, None
    if isinstance(value, ModuleType):
        return "module", value.__name__
    dtype = _dtypes.find_dtype(value)
    return None if dtype is None else ("dtype", dtype.name)


@constant
def kept(value: Any) -> str:
    """The name under which `returned` has the object."""
    name = _names.setdefault((type(value), value), f"at_{id(value)}")
    vars(returned).setdefault(name, value)
    return name


def decoded(value: Any, tensors: list[RawTensor], resolve: Any = None) -> Any:
    """`resolve` gives the tensors and functions of a loop's body."""
    if not isinstance(value, tuple):
        return value
    match value:
        case "slot" | "function", *_:
            return resolve(value, tensors)
        case "literal", literal:
            return literal
        case "container", name, keys, *items:
            kind, leaves = getattr(returned, name), [decoded(x, tensors, resolve) for x in items]
            return trees.unflatten(trees.Branch(kind, keys, (None,) * len(leaves)), leaves)
        case "tensor", array, access:
            tensors.append(new(array, tensor("compile", array)._spec, access))
            return tensors[-1]
        case "same", place:
            return tensors[place]
        case "number", array:
            return weakened(tensor("compile", array))
        case "dtype", name:
            return _dtypes.BY_NAME[name]
        case "module", name:
            return ModuleType(name)  # a backend is known by its module's name
        case "generator", identity, draw, depth:
            generator = Generator.__new__(Generator)
            generator.__setstate__((1, bytes.fromhex(identity), draw, 0))
            if depth in (
                None,
                TORCH.tracing.mapping_depth(),
            ):  # the twin has let in one from outside
                generator._seeded_in = repetitions()
            return generator
    tag, *items = (decoded(item, tensors, resolve) for item in value)
    if tag in ("slice", "range"):
        return (slice if tag == "slice" else range)(*items)
    return {"tuple": tuple, "list": list}[tag](items)


def _as_output(t: RawTensor, outputs: list[Any]) -> Outcome:
    return "tensor", described(t._array, [], outputs), ("object", kept(t._spec)), t._access


def described(
    value: Any, tensors: list[RawTensor], outputs: list[Any], of_tensor: Any = _as_output
) -> Outcome:
    for place, t in enumerate(tensors):
        if value is t:
            return "same", place
    if isinstance(value, RawTensor):
        if value.backend != "torch":
            raise BackendError(f"the result is on {value.backend}; pass like= or use rawt.portable")
        return of_tensor(value, outputs)  # type: ignore[no-any-return]
    if isinstance(value, torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool):
        outputs.append(value)
        return "output", len(outputs) - 1
    if (members := trees.members(value)) is not None:
        items = tuple(described(x, tensors, outputs, of_tensor) for x in members[1])
        return "container", kept(type(value)), members[0], items
    if isinstance(value, overridden):
        return "block", tuple(value._changes.items())
    if value is NotImplemented:  # which Dynamo may take for the operator's result
        raise TypeError("the other operand is no tensor or number")
    if value is None or isinstance(value, int | float | complex | str | torch.device):
        return "constant", value
    if not isinstance(value, Hashable):  # every call of the program would share it
        raise TypeError(f"the result holds a {type(value).__name__}, which can change")
    return ("object", kept(value)) if _probe.is_running or of_tensor is not _as_output else ()


@as_one_node
def rawt_call(name: str, carried: Any, args: Any, kwargs: Any) -> tuple[Any, ...]:
    _probe.is_running, _probe.is_next = _probe.is_next, False
    tensors: list[RawTensor] = []
    outputs: list[Any] = []
    try:
        positional, named = decoded(args, tensors), dict(decoded(kwargs, tensors))
        earlier = [(t._array, t._access) for t in tensors]
        with overridden(dict(carried)):
            result = described(ENTRIES[name](*positional, **named), tensors, outputs)
    except REFUSALS as error:
        if not _probe.is_running:
            raise
        _probe.outcome = ("refused", f"{name}: {type(error).__name__}: {error}", ())
        return ()
    changes = tuple(
        (place, described(t._array, [], outputs), t._access)
        for place, (t, (array, access)) in enumerate(zip(tensors, earlier))
        if t._array is not array or t._access != access
    )
    _probe.outcome = ("returned", result, changes)
    return tuple(outputs)


TORCH = backend_named("compile", "torch")  # here, where no fake tensor mode is looking on
# After a break in the graph these run as they are, and Dynamo would compile each of their frames.
with noting_changes():
    from torch._dynamo.eval_frame import set_code_exec_strategy
    from torch._dynamo.types import FrameAction, FrameExecStrategy

    _twins = [function._torchdynamo_inline for function in ENTRIES.values()]  # type: ignore[attr-defined]
    for _function in (*ENTRIES.values(), *_twins, map_nested, same_place):
        set_code_exec_strategy(_function.__code__, FrameExecStrategy(*[FrameAction.SKIP] * 2))
    break_graph = torch._dynamo.graph_break
require_support()
