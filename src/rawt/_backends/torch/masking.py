"""Loops and branches whose flag is a batch of flags, as under `vmap`, or has no value.

Every member of the batch runs, and a mask keeps the results of those that should.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

import torch

from rawt._backends.torch import checks
from rawt._backends.torch.reading import has_values
from rawt._errors import TraceError
from rawt._program.running.writer import Compiled
from rawt._typing import Array

Arrays = Sequence[Array]


def apart(arrays: Arrays) -> list[Array]:
    """Row-major copies."""
    return [x.clone(memory_format=torch.contiguous_format) for x in arrays]


def tracked_if(flag: Array, arrays: Arrays) -> list[Array]:
    """Where `flag` is false no gradient comes back through these, not even NaN."""
    return [torch.where(flag, x, x.detach()) if is_float(x) else x for x in arrays]


def is_float(x: Array) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


def _among_active(flag: Array) -> Array:
    outer = checks.active.get()
    return flag if outer is None else flag & outer


def _run_where(flag: Array, function: Compiled, arrays: Arrays) -> Arrays:
    """The other members fail no check."""
    token = checks.active.set(_among_active(flag))
    try:
        return function(*tracked_if(flag, arrays))
    finally:
        checks.active.reset(token)


def cond(if_true: Compiled, if_false: Compiled, flag: Array, *arrays: Array) -> Arrays:
    if has_values(flag):
        return apart((if_true if flag else if_false)(*arrays))
    for chosen, branch in ((flag, if_true), (~flag, if_false)):
        if has_values(others := checks.in_any_member(~chosen)) and not others:
            return apart(branch(*arrays))
    pairs = zip(_run_where(flag, if_true, arrays), _run_where(~flag, if_false, arrays))
    return [torch.where(flag, *pair) for pair in pairs]


def while_loop(
    kept: int, most: int | None, test: Compiled, body: Compiled, *arrays: Array
) -> Arrays:
    carries: Arrays = arrays[:kept]
    others = arrays[kept:]
    for _ in count() if most is None else range(most):
        flag = _among_active(test(*carries, *others)[0])
        if has_values(goes_on := checks.in_any_member(flag)):
            if not goes_on:
                break
        elif most is None:
            raise TraceError(
                "while_loop: PyTorch cannot record a loop of unknown length here; pass max_steps, "
                "or export under torch.no_grad() if no gradient is needed"
            )
        if has_values(flag):
            carries = body(*carries, *others)
        else:
            pairs = zip(_run_where(flag, body, [*carries, *others]), carries)
            carries = [torch.where(flag, *pair) for pair in pairs]
    return apart(carries)
