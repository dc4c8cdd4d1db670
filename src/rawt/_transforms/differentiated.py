"""Differentiated: one call of a function whose derivative is wanted, recorded and checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt._core.base import RawTensor
from rawt._core.weak import WeakTensor
from rawt._core.writing import storable
from rawt._errors import DTypeError, ShapeError
from rawt._program.rewriting import called, transformed
from rawt._program.tracing.carry import as_tensor, leaves_like, mismatch
from rawt._program.tracing.staging import Stage, staged, tensors_of
from rawt._program.tracing.tracer import Tracer
from rawt._program.trees import Structure, described
from rawt._transforms.results import Anything, Tensors
from rawt.shapes._arguments import as_int

Argnums = int | Sequence[int]


def checked_argnums(op: str, argnums: Argnums) -> int | tuple[int, ...]:
    if isinstance(argnums, tuple | list | range):
        return tuple([as_int(op, "argnums", place) for place in argnums])
    return as_int(op, "argnums", argnums)


def _places(op: str, argnums: Argnums, count: int) -> list[int]:
    given = [argnums] if isinstance(argnums, int) else argnums
    if not all(-count <= place < count for place in given):
        raise TypeError(
            f"{op}: argnums is {argnums}, but the call has {count} positional arguments; pass by "
            "position each argument that is differentiated"
        )
    if not given:
        raise ValueError(f"{op}: there is no argument to differentiate; name at least one")
    places = [place % count for place in given]
    if len(set(places)) < len(places):
        raise ValueError(f"{op}: argnums {argnums} names an argument twice; name each once")
    return places


def _floats(op: str, name: str, value: Any) -> Tensors:
    found = Tensors(op, name, value)
    for path, t in zip(found.names, found.tensors):
        if t.dtype.kind not in "fc":
            raise DTypeError(
                f"{op}: {path} is {t.dtype}, and only floats can be differentiated; cast it with "
                "astype, write 3.0 for 3, or leave it out of the differentiated arguments"
            )
    if not found.tensors:
        raise ValueError(f"{op}: {name} holds no tensor to differentiate; pass one, or see argnums")
    return found


def matching(
    op: str, name: str, value: Any, structure: Structure, names: list[str], models: list[RawTensor]
) -> list[Tracer]:
    """The tangents or cotangents of the floats among some tensors."""
    problem = f"{name} must be like what they belong to, but {{}} is {{}} and has {{}}"
    found = []
    for path, model, leaf in zip(names, models, leaves_like(op, problem, structure, value, name)):
        if model.dtype.kind in "fc":
            t = as_tensor(op, name, leaf)
            if error := mismatch(op, f"{path} is {{}}, and is {{}} in {name}", model, t):
                raise error
            found.append(storable(op, t, model._spec) if type(t) is WeakTensor else t._array)
    return found


class Differentiated:
    """The program's first inputs are `varied`, and its outputs start with `result` and `aux`."""

    def __init__(
        self,
        op: str,
        f: Callable[..., Any],
        argnums: Argnums,
        has_aux: bool,
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> None:
        self.op, self._is_single, places = (
            op,
            isinstance(argnums, int),
            _places(op, argnums, len(args)),
        )
        self.arguments = [_floats(op, f"argument {place}", args[place]) for place in places]
        self.varied = [t for one in self.arguments for t in one.tensors]

        def function(parameters: list[RawTensor]) -> list[RawTensor]:
            given = dict(enumerate(args)) | dict(zip(places, self._by_argument(parameters)))
            result = f(*given.values(), **kwargs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError(
                    f"{op}: with has_aux=True, f must return a pair (result, aux), not "
                    f"{type(result).__name__}"
                )
            self.result = Tensors(op, "the result", result[0] if has_aux else result)
            self.aux = Anything(op, result[1] if has_aux else None)
            return self.result.tensors + self.aux.tensors

        self.staged = staged(Stage(op, derivatives=1), function, self.varied, are_varied=True)
        self.kinds = self.staged.program.output_types[: len(self.result.tensors)]

    def _by_argument(self, leaves: Sequence[Any]) -> list[Any]:
        remaining = iter(leaves)
        return [one.like([next(remaining) for _ in one.tensors]) for one in self.arguments]

    def like_arguments(self, values: Sequence[Tracer]) -> Any:
        found = self._by_argument(tensors_of(values))
        return found[0] if self._is_single else tuple(found)

    def require_real_scalar(self) -> None:
        op = self.op
        if self.result.structure is not None:
            raise TypeError(
                f"{op}: f must return one real number, not {described(self.result.structure)}; "
                "to return more beside it, return a pair and pass has_aux=True"
            )
        ((shape, spec, _),) = self.kinds
        if shape:
            raise ShapeError(
                f"{op}: f must return one real number, but its result has shape {shape}; reduce "
                "it with sum or mean, or use jacobian or vjp"
            )
        if spec.dtype.kind != "f":
            remedy = "take its real part or abs" if spec.dtype.kind == "c" else "return a float"
            raise DTypeError(
                f"{op}: f must return one real number, but its result is {spec.dtype}; {remedy}"
            )

    def transformed(self, transform: Callable[..., Any], *options: Any) -> Any:
        return transformed(transform, 1, self.staged.program, len(self.varied), *options)

    def run(self, program: Any, *extras: Tracer) -> tuple[list[RawTensor], Any, list[Tracer]]:
        """For a program that gives the function's outputs first: the results, aux, and the rest."""
        values = called(program, [*self.staged.operands, *extras])
        count, results = len(self.staged.program.outputs), len(self.kinds)
        tensors = self.staged.finished(values[:count])
        return tensors[:results], self.aux.like(tensors[results:]), values[count:]
