"""Eager draws on JAX's CPU are made on NumPy, which spares hundreds of calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt._backends.jax.backend import JaxBackend
from rawt._backends.jax.repeating import repetition
from rawt._backends.numpy.lending import on_numpy
from rawt._core.spec import Spec
from rawt.ops.random._drawing import drawn_with_numbers
from rawt.ops.random._threefry import is_known, random_words
from rawt.ops.random._variates import variates


def _where(suits: Callable[..., bool], lent: Callable[..., Any]) -> Callable[..., Any]:
    def native(spec: Spec, *arguments: Any) -> Any:
        is_here = not repetition() and spec.backend.device_type(spec.device) == "cpu"
        return lent(spec, *arguments) if is_here and suits(*arguments) else None

    return native


for _kernel, _suits in (
    (drawn_with_numbers, lambda op, shape, keys, numbers: is_known(keys[0])),
    (random_words, lambda key, *others: is_known(key)),
    (variates, lambda *arguments: True),
):
    _kernel.register(JaxBackend)(_where(_suits, on_numpy(_kernel)))
