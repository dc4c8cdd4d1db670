"""How NumPy runs a program: with `out=` for arrays, and with its scalars for 0-d values.

An operator on NumPy's scalars takes a tenth of the time of a ufunc.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from rawt._backends.numpy.quiet import ignoring
from rawt._compiler.expanding import recorded_as
from rawt._compiler.replaying import Compiling
from rawt._program.arguments import has_holes
from rawt._program.form import QUIET, Operation, Program, Storage
from rawt._program.running.inlining import Types
from rawt._program.running.journal import Paired
from rawt._program.running.refs import OPERATORS, Ref, Task
from rawt._program.running.writer import Compiled
from rawt._program.shape_rules import COMPARISONS

_ON_FLOATS = OPERATORS | {"divide": "{} / {}", "square": "{0} * {0}", "abs": "abs({})"}
_ON_BITS = {
    **dict.fromkeys(("bitwise_and", "logical_and"), "{} & {}"),
    **dict.fromkeys(("bitwise_or", "logical_or"), "{} | {}"),
    **dict.fromkeys(("bitwise_xor", "logical_xor"), "{} ^ {}"),
    **dict.fromkeys(("bitwise_invert", "logical_not"), "~{}"),
}
# These are silenced call by call, which takes a tenth of the time of a `with` block.
_ARITHMETIC = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
_LEAST_REUSED = 2**8  # elements; for fewer, `out=` costs more than it saves
_SMALL_PRODUCT = 2**12


class NumPyReplay(Compiling):
    least_blocks = 8  # below that, it is quicker to reuse whole arrays with `out=`

    @classmethod
    def taken_apart(cls, operation: Operation, operands: Types, types: Types) -> Program | None:
        has_bias = operation.primitive.name == "rawt.affine_map" and len(operands) == 3
        return (
            recorded_as(operation.primitive.define, operation, operands, types)
            if has_bias
            else None
        )

    def may_warn(self, operation: Operation) -> bool:
        return super().may_warn(operation) and not self._is_silenced(operation)

    def _is_silenced(self, operation: Operation) -> bool:
        is_arithmetic = operation.primitive.name in _ARITHMETIC and operation.spec.is_plain
        return is_arithmetic and operation.errstate == QUIET

    def _quietly(self, function: Any, arguments: list[str]) -> str:
        name = self.source.name
        return f"{name(ignoring)}().run({name(function)}, {', '.join(arguments)})"

    def array(self, x: Ref) -> str:
        if x.is_number and x.known is None:
            return f"{self.source.name(self.spec_of(x).native.type)}({x.code})"
        return super().array(x)

    def lent(self, x: Ref) -> str:
        is_array = x.type.shape or x.known is not None
        return self.array(x) if is_array else f"{self.source.name(np.asarray)}({self.array(x)})"

    def scalar(self, x: Ref) -> str:
        return self.array(x) if x.known is None else self.source.name(x.known[()])

    def copy(self, x: Ref) -> str:
        return super().copy(x) if x.type.shape else f"{self.array(x)}[()]"

    def overwritable(self, task: Task) -> str:
        x = task.operands[0]
        return (
            super().overwritable(task)
            if x.type.shape
            else f"{self.source.name(np.array)}({x.code})"
        )

    def node(self, task: Task) -> list[Ref]:
        primitive = task.operation.primitive
        if primitive.is_elementwise and not all(x.is_number for x in task.operands):
            code = self._on_arrays(task) if task.types[0].shape else self._on_scalars(task)
            if code is not None:
                return [self.result(code, task.types[0])]
        return super().node(task)

    def _on_scalars(self, task: Task) -> str | None:
        name, spec = task.operation.primitive.name, self.spec_of(task.operands[-1])
        scalars, kind = [self.scalar(x) for x in task.operands], spec.dtype.kind
        if name == "where":
            return f"{scalars[1]} if {task.operands[0].code} else {scalars[2]}"
        if self._is_silenced(task.operation) or (kind in "iu" and name in _ARITHMETIC):
            return self._quietly(_ARITHMETIC[name], scalars)  # integer scalars warn as they wrap
        if (spec.is_plain and name in _ON_FLOATS) or (kind in "iu" and name in COMPARISONS):
            return _ON_FLOATS[name].format(*scalars)
        if name in _ON_BITS and (kind == "b" or name.startswith("bitwise")):
            return _ON_BITS[name].format(*scalars)
        return None

    def _on_arrays(self, task: Task) -> str | None:
        function, (kind,) = self.bound(task.operation), task.types
        if type(function) is not np.ufunc:
            return None
        spent = [
            x.code
            for x, is_spent in zip(task.operands, task.spent)
            if is_spent and x.type == kind and kind.size >= _LEAST_REUSED
        ]
        out = task.into or next(iter(spent), None)
        arguments = [*map(self.array, task.operands), *([f"out={out}"] if out else [])]
        if self._is_silenced(task.operation):
            return self._quietly(function, arguments)
        return f"{self.source.name(function)}({', '.join(arguments)})"

    def on_astype(self, task: Task) -> list[Ref] | None:
        (x,), spec = task.operands, self.placing(task.types[0].spec)
        if not (x.is_number and spec.is_plain):
            return None
        return [self.result(f"{self.source.name(spec.native.type)}({x.code})", task.types[0])]

    def on_index(self, task: Task) -> list[Ref]:
        return [self.result(self.array(task.operands[0]) + self._subscript(task), task.types[0])]

    def on_write(self, task: Task) -> list[Ref] | None:
        target, values = self.result(self.overwritable(task), task.types[0]), task.operands[-1]
        code = self.array(values) if task.apart[-1] or not task.spent[0] else self.copy(values)
        self.source.add(f"{target.code}{self._subscript(task)} = {code}")
        return [target]

    def _subscript(self, task: Task) -> str:
        """NumPy is quickest with one entry that is in no tuple."""
        key, codes = task.operation.positional[1], [x.code for x in task.operands]
        if len(key[2]) == 1 or not has_holes(key):
            return f"[{self.argument(key[2][0] if len(key[2]) == 1 else key, codes)}]"
        return f"[{self.key(task)}]"

    def on_position(self, task: Task) -> list[Ref] | None:
        (x,) = task.operands
        number = x if x.is_number else Ref(self.source.assigned(f"int({x.code})"), x.type, True)
        return super().on_position(task._replace(operands=[number]))

    def on_guard(self, task: Task) -> list[Ref] | None:
        bad = task.operands[1]
        with self.source.under(f"if {bad.code}{'.any()' if bad.type.shape else ''}"):
            self.call(task)
        return self._unchanged(task)

    on_guard_indices = on_guard

    def _unchanged(self, task: Task) -> list[Ref]:
        x = task.operands[0]
        return [Ref(self.source.assigned(x.code), x.type, x.is_number)]

    on_detach = on_as_rounded = on_spoilt_with = _unchanged

    def on_reshape(self, task: Task) -> list[Ref]:
        (x,), (kind,) = task.operands, task.types
        return [self.result(f"{self.array(x)}.reshape({self.source.name(kind.shape)})", kind)]

    def on_stack(self, task: Task) -> list[Ref] | None:
        (kind,), name = task.types, self.source.name
        if len(kind.shape) > 1:
            return None
        items, native = ", ".join(map(self.scalar, task.operands)), self.placing(kind.spec).native
        return [self.result(f"{name(np.array)}([{items}], {name(native)})", kind)]

    def on_matmul(self, task: Task) -> list[Ref] | None:
        """`dot` is quicker to call, but skips the terms of a zero factor if a size is 1."""
        left, right = task.operands
        shapes = left.type.shape, right.type.shape
        is_small = left.type.size + right.type.size < _SMALL_PRODUCT and self.spec_of(left).is_plain
        if not is_small or any(len(shape) > 2 or min(shape) < 2 for shape in shapes):
            return None
        return [self.result(f"{left.code}.dot({right.code})", task.types[0])]

    def call(self, task: Task) -> list[Ref]:
        """A step may ask more of a 0-d operand than a scalar can do."""
        primitive, as_array = task.operation.primitive, self.source.name(np.asarray)
        if primitive.name == "map_positions":  # its operands are keys, and known ones are quicker
            operands = [Ref(f"int({x.code})", x.type) for x in task.operands]
        elif primitive.define or primitive.storage is Storage.SHARED:
            operands = [
                x if x.type.shape else Ref(f"{as_array}({self.array(x)})", x.type)
                for x in task.operands
            ]
        else:
            operands = task.operands
        return super().call(task._replace(operands=operands))

    def row(self, xs: Ref, index: str, kind: Any) -> Ref:
        return self.result(f"{xs.code}[{index}]", kind)

    def put_row(self, stack: Ref, index: str, y: Ref) -> None:
        self.source.add(f"{stack.code}[{index}] = {y.code}")


def engine(program: Program, paired: Paired, is_held: bool) -> Compiled:
    return NumPyReplay.compiled(program, paired, "held" if is_held else "once")
