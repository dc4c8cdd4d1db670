"""Choosing how a program runs, and keeping what was compiled."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any
from weakref import WeakValueDictionary

from rawt._config import of_kernels
from rawt._program.form import Program
from rawt._program.primitives import NATIVE
from rawt._program.running.blocks import fill_blocks, passes_of
from rawt._program.running.inlining import for_running
from rawt._program.running.journal import Paired
from rawt._program.running.replay import Replay
from rawt._program.running.writer import Compiled
from rawt._typing import Array

Engine = Callable[[Program, Paired, bool], Compiled]  # the flag is `is_held`

# By the name of a library, which adds its own as it is bound. Each gets the programs that use that
# library alone or beside NumPy.
REPLAYS: dict[str, type[Replay]] = {}
ENGINES: dict[str, Engine] = {}

_RECENT = 128  # programs that are kept although no jitted function holds them
_alive: WeakValueDictionary[Any, Compiled] = WeakValueDictionary()
_recent: OrderedDict[Compiled, None] = OrderedDict()
_lock = threading.Lock()


def _library_of(program: Program) -> str:
    names = {spec.backend.name for spec in program.specs} - {"numpy"}
    return "" if len(names) > 1 else next(iter(names), "numpy")


def replayed(program: Program, paired: Paired = (), is_held: bool = False) -> Compiled:
    """The engine for any library."""
    may_save = any(spec.tracing.takes_gradients and spec.shares_memory for spec in program.specs)
    replay = REPLAYS.get(_library_of(program), Replay)
    return replay(reuses_memory=not may_save).function(program, paired)


def compiled(program: Program, paired: Paired = (), is_held: bool = False) -> Compiled:
    """A program that `is_held` by its caller may have the user's constants, so it is not kept."""
    modes = frozenset((spec.backend, spec.tracing.mode()) for spec in program.specs)
    key = program, paired, is_held, of_kernels(), modes
    function = _alive.get(key)
    if function is None:
        flat = for_running(program)
        engine = ENGINES.get(_library_of(flat), replayed)
        function = _alive[key] = partial(engine(flat, paired, is_held))
    if not is_held and NATIVE not in program.primitives:
        with _lock:
            _recent[function] = None
            _recent.move_to_end(function)
            if len(_recent) > _RECENT:
                _recent.popitem(last=False)
    return function


@lru_cache(maxsize=_RECENT)
def _filling(program: Program, settings: object) -> tuple[Callable[..., None], ...]:
    """The function that fills a block, and one that only makes the block's value checks."""
    replay = REPLAYS.get(_library_of(program), Replay)
    checks = Program(program.types, program.inputs, program.nodes, ())
    return replay().filling(program), replay().filling(checks)


def written_in_place(program: Program, operands: list[Array], target: Array) -> bool:
    """Whether an elementwise program's result was stored in `target`, a block at a time.

    It declines under autograd, and if an operand overlaps the target other than exactly.
    """
    spec = program.types[program.outputs[0]].spec
    memory, tracing = spec.memory, spec.tracing
    is_elementwise = all(
        node.operation.primitive.is_elementwise or not program.types[node.results[0]].shape
        for node in program.nodes
    )
    if not is_elementwise or len({one.mask for one in program.specs}) > 1:
        return False
    for x in operands:
        if tracing.may_need_gradient(x) or (x is not target and memory.shares_cells(target, x)):
            return False
    (fill, check), passes = _filling(program, of_kernels()), passes_of(program)
    if program.has_effects:  # no block may be written before all have passed
        fill_blocks(lambda *parts: check(*parts[:-1]), passes, spec, operands, [target])
    fill_blocks(fill, passes, spec, operands, [target])
    return True
