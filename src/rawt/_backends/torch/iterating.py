"""The loop of a kernel, where PyTorch may be batching or recording its flags."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from rawt._backends.torch.checks import in_any_member
from rawt._backends.torch.masking import apart
from rawt._backends.torch.private import is_recording
from rawt._backends.torch.reading import has_values, is_compiling, is_transformed
from rawt._core.spec import Spec
from rawt._core.tracing import Advance
from rawt._dtypes import int32
from rawt._typing import Array

HAS_LOOP_OPS = torch.__version__ >= "2.13"  # with gradients, as far back as was tried


def repeated(
    spec: Spec, advance: Advance, most: int, state: Sequence[Array], others: Sequence[Array]
) -> Sequence[Array]:
    counter, count = spec.to(int32), len(state)
    if most > 1 and HAS_LOOP_OPS and is_recording() and not is_transformed():
        _, *state = torch.ops.higher_order.while_loop(
            lambda k, is_open, *_: (k < most) & is_open.any(),
            lambda k, *given: (k + 1, *apart(advance(k, given[:count], given[count:]))),
            (counter.zeros(()), *apart(state)),
            tuple(apart(others)),
        )
        return state
    for k in range(most):
        if has_values(goes_on := in_any_member(state[0])) and not goes_on:
            break
        state = advance(counter.constant(k), state, others)
        if not (has_values(goes_on) or is_compiling()):  # a fake tensor has only its shape to find
            break
    return state
