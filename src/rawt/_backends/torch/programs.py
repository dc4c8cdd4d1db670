"""How PyTorch runs a program: op by op, so that autograd and its transforms see each one.

If neither is looking on, parts of it may run as machine code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from rawt._backends.torch import loop_ops, masking, opaque, private
from rawt._backends.torch.checks import is_exporting
from rawt._backends.torch.iterating import HAS_LOOP_OPS
from rawt._backends.torch.memory import taken_back
from rawt._backends.torch.reading import has_memory, is_traced, is_transformed
from rawt._compiler.replaying import Compiling
from rawt._core.spec import Spec
from rawt._program.form import Program
from rawt._program.primitives import COND, NATIVE
from rawt._program.running.inlining import undifferentiated
from rawt._program.running.journal import Paired
from rawt._program.running.refs import Ref, Task
from rawt._program.running.replay import Replay
from rawt._program.running.writer import Compiled, Writer
from rawt._typing import Array


class _Eager(Compiling):
    is_numpy = False

    def lent(self, x: Ref) -> str:
        spec, name = x.type.spec, self.source.name
        lend = np.asarray if spec.backend.name == "numpy" else spec.memory.lent_to_host
        return f"{name(lend)}({self.array(x)}, {name(spec.dtype)})"

    def taken_back(self, x: Ref) -> Ref:
        if x.type.spec.backend.name == "torch":
            self.source.add(f"{x.code} = {self.source.name(taken_back)}({x.code})")
        return x

    def keeps_constants(self, spec: Spec) -> bool:
        return True  # a function is kept for one mode, and never runs under a trace

    def on_write(self, task: Task) -> list[Ref] | None:
        *positions, values = task.operands[1:]
        if not (all(x.is_number for x in positions) and task.apart[-1]):
            return super().on_write(task)
        target = self.result(self.overwritable(task), task.types[0])
        self.source.add(f"{target.code}[{self.key(task)}] = {self.array(values)}")
        return [target]


class _Transformed(Replay):
    """A flag may be a batch of them, or have no value."""

    def _holding(self, run: Callable[..., Any], task: Task) -> list[Ref]:
        functions = [self.another().function(program) for program in task.operation.programs]
        return self.called(partial(run, *functions), task)

    def on_while(self, task: Task) -> list[Ref] | None:
        most = task.operation.option("max_steps")
        return self._holding(partial(masking.while_loop, len(task.types), most), task)

    def on_cond(self, task: Task) -> list[Ref] | None:
        if task.operands[0].is_number:
            return super().on_cond(task)
        return self._holding(masking.cond, task)


class _Compiled(_Transformed):
    def _as_op(self, op: Callable[..., Any], task: Task) -> list[Ref] | None:
        specs = [spec for program in task.operation.programs for spec in program.specs]
        if not task.types or any(spec.backend.name != "torch" for spec in specs):
            return None
        return self._with(op, task)

    def _with(self, op: Callable[..., Any], task: Task) -> list[Ref]:
        return self._holding(partial(op, task.operation, task.types), task)

    def on_scan(self, task: Task) -> list[Ref] | None:
        is_long = task.operation.option("length") > 1
        return (is_long and self._as_op(loop_ops.scan, task)) or super().on_scan(task)

    def on_while(self, task: Task) -> list[Ref] | None:
        return self._as_op(loop_ops.while_loop, task) or super().on_while(task)

    def on_cond(self, task: Task) -> list[Ref] | None:
        is_open = not task.operands[0].is_number
        return (is_open and self._as_op(loop_ops.cond, task)) or super().on_cond(task)


class _Unnested(_Compiled):
    """PyTorch's ops cannot differentiate one within another, so only the outermost is kept."""

    def another(self, kind: type[Writer] | None = None) -> Writer:
        return super().another(_Transformed)


class _Opaque(_Compiled):
    def _with(self, op: Callable[..., Any], task: Task) -> list[Ref]:
        return self.called(partial(opaque.called, task.alone()), task)


def _under_a_trace(program: Program, is_tracked: bool) -> Any:
    if not private.is_recording() or is_transformed():
        return _Transformed
    if is_exporting():
        return (_Unnested if is_tracked else _Compiled) if HAS_LOOP_OPS else _Transformed
    # Inductor drops the copies that PyTorch's `cond` needs, and then refuses it.
    is_safe = HAS_LOOP_OPS and not is_tracked and COND not in program.primitives
    return _Compiled if is_safe else _Opaque


def engine(program: Program, paired: Paired, is_held: bool) -> Compiled:
    @cache
    def written(replay: Any, reuses_memory: bool) -> Compiled:
        writer: Replay = replay(reuses_memory=reuses_memory)
        return writer.function(undifferentiated(program) if reuses_memory else program, paired)

    @cache
    def with_machine_code() -> Compiled:
        return _Eager.compiled(undifferentiated(program), paired, "held" if is_held else "once")

    tracks = any(type(mode) is tuple and mode[0] for mode in program.modes)
    calls_user = NATIVE in program.primitives  # which may bring in a gradient

    def run(*arrays: Array) -> Sequence[Array]:
        is_tracked = tracks and any(getattr(x, "requires_grad", False) for x in arrays)
        if private.may_have_modes() or is_traced() or is_transformed():
            return written(_under_a_trace(program, is_tracked), False)(*arrays)
        if is_tracked or calls_user:
            return written(_Eager, False)(*arrays)
        if all(has_memory(x) or isinstance(x, np.ndarray | np.generic) for x in arrays):
            return with_machine_code()(*arrays)
        return written(_Eager, True)(*arrays)

    return run
