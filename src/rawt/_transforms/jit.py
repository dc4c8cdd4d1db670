"""`jit`: record a function once for each signature, and run the record at every call."""

from __future__ import annotations

import inspect
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from operator import attrgetter, is_
from typing import Any, ParamSpec, Protocol, overload

from rawt._config import settings
from rawt._core.base import RawTensor
from rawt._core.operands import is_host_number, tensor
from rawt._core.recording import RECORDINGS, recorder
from rawt._errors import TraceError, warn
from rawt._program.form import Program
from rawt._program.record import Record
from rawt._program.tracing.carry import settled
from rawt._program.tracing.numbers import FLOATS, Tape, TracedNumber
from rawt._program.tracing.recording import Recording
from rawt._program.tracing.scope import refusal
from rawt._program.trees import Structure, flatten, paths, unflatten
from rawt._transforms.portable import Call, Portable, argument, portable
from rawt._transforms.signatures import Refused, Static, Variables, is_immutable, read
from rawt._transforms.wrapping import with_own_code
from rawt.ops.creation.moving import placed
from rawt.ops.random.generator import Generator
from rawt.shapes._sizes import is_symbolic

P = ParamSpec("P")

_SIGNATURES, _VARIANTS = 64, 8  # records that a function keeps: so many of so many each
_WARNED_AT = 10  # recordings for one cause
_settings_key = attrgetter(
    *"backend device default_float inferred_float namespace_float native_kernels check_values".split()
)


class Jitted(Portable[P], Protocol[P]):
    def program(self, *args: Any, **kwargs: Any) -> Program:
        """The program for these arguments, which prints readably. It is not run."""


class _Entry:
    """A record, and how its tensors become the function's result."""

    def __init__(self, record: Record, tape: Tape, leaves: list[Any], structure: Structure) -> None:
        self.record, self.tape, self.structure = record, tape, structure
        self.others = {k: x for k, x in enumerate(leaves) if not isinstance(x, RawTensor)}
        self.keeps_wrapped = False
        self.is_direct = record.is_direct and not self.others

    def run(self, given: list[Any], arrays: list[Any], values: Sequence[Any]) -> Any:
        record = self.record
        outputs = record.outputs(arrays, values)
        if self.is_direct:
            leaves = record.wrapped(outputs) if self.keeps_wrapped else record.bare(outputs)
            return leaves[0] if self.structure is None else unflatten(self.structure, leaves)
        leaves = record.results([tensor("jit", x) for x in given], outputs)
        if not self.keeps_wrapped:
            leaves = [t.unwrap() for t in leaves]
        for place, x in self.others.items():
            leaves.insert(place, values[x.slot] if type(x) is TracedNumber else x)
        return unflatten(self.structure, leaves)


class JitCache:
    """The records of one function."""

    def __init__(self, function: Callable[..., Any], static_names: Iterable[str]) -> None:
        self.function, self.name = function, getattr(function, "__name__", "the function")
        self._eager = portable(function, deep=True)
        self._entries: dict[tuple[Any, ...], list[_Entry]] = {}
        self._variables = Variables(function)
        self._lock = threading.RLock()
        self._causes: Counter[str] = Counter()
        self._last: dict[str, Any] = {}
        try:
            parameters = inspect.signature(function).parameters
        except ValueError:  # some functions written in C have no signature
            parameters = {}  # type: ignore[assignment]
        kinds = {one.kind.name for one in parameters.values()}
        self._names = [name for name, one in parameters.items() if "POSITIONAL_" in one.kind.name]
        self._static = set(static_names)
        if (unknown := self._static - parameters.keys()) and "VAR_KEYWORD" not in kinds:
            raise ValueError(
                f"jit: static_argnames has {', '.join(map(repr, sorted(unknown)))}, but the "
                f"parameters of {self.name} are {', '.join(parameters) or 'none'}"
            )

    def call(self, args: Any, kwargs: Any) -> Any:
        if RECORDINGS and recorder.get():
            return self._eager(*args, **kwargs)
        key, given, arrays, inputs = [_settings_key(settings())], [], [], []  # type: ignore[var-annotated]
        marked = self._marked(args, kwargs) if self._static else (args, kwargs)
        try:
            read(marked if kwargs else marked[0], key, given, arrays, inputs)
            entries = self._entries.get(signature := (bool(kwargs), *key), ())
        except (Refused, TypeError) as error:
            if self._has_symbols(*marked):  # the compiler that made them does the work
                return self._eager(*args, **kwargs)
            raise self._refusal(*marked, error) from None
        for entry in entries if self._variables.are_unchanged() or self._are_equal() else ():
            record, tape = entry.record, entry.tape
            if not record.holds():
                continue
            if record.written and record.has_overlap([tensor("jit", x) for x in given]):
                return self._eager(*args, **kwargs)
            if tape.is_empty:
                return entry.run(given, arrays, inputs)
            if (again := tape.again(inputs)) is not None:
                with again:
                    return entry.run(given, arrays, again.values)
        if self._has_symbols(*marked):
            return self._eager(*args, **kwargs)
        with Tape(inputs) as tape:
            recording, rebound = Recording("jit", True, tape), self._variables.rebound()
            entry = self._recorded(recording, *marked)
            self._keep(signature, entry, marked, rebound)
            if not (
                entry.record.written and entry.record.has_overlap([tensor("jit", x) for x in given])
            ):
                with recording.first_run():
                    return entry.run(given, arrays, tape.values)
            tape.undo_draws()
        return self._eager(*args, **kwargs)

    def program(self, *args: Any, **kwargs: Any) -> Program:
        marked, inputs = self._marked(args, kwargs), []  # type: ignore[var-annotated]
        try:
            read(marked, [], [], [], inputs)
        except Refused as error:
            raise self._refusal(*marked, error) from None
        with Tape(inputs) as tape:
            entry = self._recorded(Recording("jit", True, tape), *marked)
            tape.undo_draws()
        return entry.record.program

    def _marked(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        static, names = self._static, self._names
        return (
            tuple(
                [
                    Static(x) if k < len(names) and names[k] in static else x
                    for k, x in enumerate(args)
                ]
            ),
            {name: Static(x) if name in static else x for name, x in kwargs.items()},
        )

    def _leaves(self, args: Any, kwargs: Any) -> dict[str, Any]:
        """Each leaf of the arguments, by its path."""
        names = [*self._names, *(f"argument {k}" for k in range(len(self._names), len(args)))]
        named = {}
        for name, value in (*zip(names, args), *kwargs.items()):
            leaves, structure = flatten(value)
            named.update(zip(paths(structure, name), leaves))
        return named

    def _has_symbols(self, args: Any, kwargs: Any) -> bool:
        leaves = flatten((args, kwargs))[0]
        sizes = (size for x in leaves if (t := argument("jit", x)) is not None for size in t.shape)
        return any(map(is_symbolic, leaves)) or any(map(is_symbolic, sizes))

    def _refusal(self, args: Any, kwargs: Any, error: Exception) -> Exception:
        for name, leaf in self._leaves(args, kwargs).items():
            if type(error) is Refused and leaf is error.args[0]:
                return TraceError(
                    f"jit: {name} is a {type(leaf).__name__}, whose changes cannot be seen; pass "
                    "tensors and numbers in tuples, lists, dicts or dataclasses, name it in "
                    "static_argnames if it is hashable, or use rawt.fuse"
                )
            if type(leaf) is Static and not _is_hashable(leaf.value):
                return TraceError(
                    f"jit: {name} is static, but a {type(leaf.value).__name__} cannot be hashed; "
                    "pass an immutable value, or take it out of static_argnames"
                )
        return error

    def _are_equal(self) -> bool:
        if self._variables.rebound() is not None:
            return False
        self._variables = Variables(self.function)
        return True

    def _recorded(self, recording: Recording, args: Any, kwargs: Any) -> _Entry:
        leaves, structure = flatten((args, kwargs))
        this, tape = Call("jit", deep=True), recording.tape
        arrays = [x for x in leaves if argument("jit", x) is not None]
        this.wrapped(arrays)  # it finds the place and the precision
        tensors, slots = iter([tensor("jit", x) for x in arrays]), iter(range(tape.given))

        def traced(leaf: Any) -> Any:
            if isinstance(leaf, (*FLOATS, Generator)):
                number = TracedNumber(tape, next(slots))
                return leaf if isinstance(leaf, Generator) else number
            if id(leaf) not in ids:
                return leaf.value if type(leaf) is Static else leaf
            t = recording.argument(next(tensors))
            if not is_host_number(leaf) or this.place is None or this.place.backend.name == "numpy":
                return t
            return placed(
                "jit",
                t,
                recording.traced(this.place.backend).spec(this.place.dtype, this.place.device),
            ).set_mutable(False)

        ids = set(map(id, arrays))
        with this.defaults(), recording.entered():
            args, kwargs = unflatten(structure, list(map(traced, leaves)))
            before = flatten((args, kwargs))
            result = self.function(*args, **kwargs)
            self._require_unchanged(before, flatten((args, kwargs)))
            leaves, structure = flatten(result)
            leaves = [self._result(*pair) for pair in zip(paths(structure, "its result"), leaves)]
            record = Record(recording, [x for x in leaves if isinstance(x, RawTensor)])
        entry = _Entry(record, tape.kept(), leaves, structure)
        entry.keeps_wrapped = this.keeps_wrapped
        return entry

    def _require_unchanged(self, before: Any, after: Any) -> None:
        if before[1] != after[1] or not all(map(is_, before[0], after[0])):
            raise refusal(
                "jit",
                f"{self.name} changes a list, dict or dataclass that it was given, which its "
                "caller would not see; return the new values, or write with copy_",
            )

    def _result(self, name: str, leaf: Any) -> Any:
        if (t := argument("jit", leaf)) is not None:
            return settled(t)
        if type(leaf) is TracedNumber or is_immutable(leaf):
            return leaf
        raise refusal(
            "jit",
            f"{self.name} gives a {type(leaf).__name__} as {name}, which cannot be made again; "
            "return tensors and numbers in tuples, lists, dicts or dataclasses, or use rawt.fuse",
        )

    def _keep(
        self, signature: tuple[Any, ...], entry: _Entry, marked: Any, rebound: str | None
    ) -> None:
        with self._lock:
            self._note_cause(self._leaves(*marked), signature in self._entries, rebound)
            if rebound is not None:
                self._entries = {}
            self._variables = Variables(self.function)
            earlier = self._entries.pop(signature, [])
            if len(self._entries) >= _SIGNATURES:
                del self._entries[next(iter(self._entries))]
            self._entries[signature] = [entry, *earlier[: _VARIANTS - 1]]

    def _note_cause(self, leaves: dict[str, Any], is_known: bool, rebound: str | None) -> None:
        """New dtypes and places are no cause for a warning, as there are only so many."""
        now = {name: _trait(leaf) for name, leaf in leaves.items()}
        changed = [name for name, trait in now.items() if self._last.get(name, trait) != trait]
        floats = [name for name in changed if now[name][0] == "float"]
        others = [name for name in changed if name not in floats]
        if rebound is not None:
            cause = f"the variable {rebound} was rebound; pass it as an argument"
        elif is_known and floats:
            cause = f"it needs the value of {floats[0]} in Python; compute with that as a tensor"
        elif others:
            kind = now[others[0]][0]
            remedy = "pad it to a few shapes" if kind == "shape" else "pass it as a tensor"
            cause = f"the {kind} of {others[0]} keeps changing; {remedy}"
        elif self._last and now.keys() != self._last.keys():
            cause = f"the container that holds {min(now.keys() ^ self._last.keys())} keeps changing"
        else:
            cause = ""
        self._last = now
        was_said = max(self._causes.values(), default=0) >= _WARNED_AT
        self._causes[cause] += bool(cause)
        if not was_said and self._causes[cause] == _WARNED_AT:
            warn(
                f"jit: {self.name} has been recorded {_WARNED_AT} times because {cause}, or use rawt.fuse"
            )


def _trait(leaf: Any) -> tuple[str, Any]:
    if (t := argument("jit", leaf)) is not None:
        return "shape", t.shape
    value = leaf.value if type(leaf) is Static else leaf
    return "float" if isinstance(leaf, FLOATS) else "value", None if isinstance(
        leaf, Generator
    ) else repr(value)


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


@overload
def jit(f: Callable[P, Any], *, static_argnames: str | Iterable[str] = ()) -> Jitted[P]: ...
@overload
def jit(
    *, static_argnames: str | Iterable[str] = ()
) -> Callable[[Callable[P, Any]], Jitted[P]]: ...
def jit(f: Callable[..., Any] | None = None, *, static_argnames: str | Iterable[str] = ()) -> Any:
    """Record a function once for each signature, and run the record at every call.

    Python state is read only while recording, apart from tensors and the variables that `f` itself
    names. `fuse` follows all of it. The signature is the containers, each tensor's shape, dtype and
    place, the settings, and the values of ints, bools and strings. Floats are inputs.

    Args:
        f: takes and gives tensors and numbers, in tuples, lists, dicts and dataclasses. It cannot
            branch on a tensor; use `cond`, `while_loop` or `where`.
        static_argnames: parameters whose values are hashable, and count as part of the signature.

    Returns:
        A function that takes bare arrays or RawTensors, and gives the same kind, as `portable` does.
        Its `program(*args)` gives the record, to be printed.

    >>> @rawt.jit
    ... def step(w, gradient, rate):
    ...     return w - rate * gradient
    >>> step(rawt.ones(2), rawt.asarray([2.0, 4.0]), 0.25).tolist()
    [0.5, 0.0]
    """
    if f is None:
        return partial(jit, static_argnames=static_argnames)
    if not callable(f):
        raise TypeError(f"jit: f must be a function, not {type(f).__name__}")
    cache = JitCache(f, [static_argnames] if isinstance(static_argnames, str) else static_argnames)

    @wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        return cache.call(args, kwargs)

    call.program = cache.program  # type: ignore[attr-defined]
    return with_own_code(call)
