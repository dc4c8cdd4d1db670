"""PyTorch's kernels for Threefry, whose unsigned arithmetic it lacks, and for draws on NumPy."""

from __future__ import annotations

from typing import Any

import torch

from rawt._backends.numpy.kernels.random import MOST_SHORT, values_on_host, words_on_host
from rawt._backends.numpy.lending import on_numpy
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read, is_compiling
from rawt._backends.torch.unsigned import same_bits
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.random._distributions import Convert, block_values, box_muller
from rawt.ops.random._threefry import ROTATIONS, Key, injected_arrays, random_words, threefry
from rawt.ops.random._variates import variates
from rawt.shapes._sizes import exceeds


@random_words.register(TorchBackend)
def _random_words(spec: Spec, key: Key, start: int, stop: int) -> tuple[Array, Array] | None:
    words = words_on_host(spec, key, start, stop) if can_read(spec.empty((0,))) else None
    return None if words is None else (torch.from_numpy(words[0]), torch.from_numpy(words[1]))


@block_values.register(TorchBackend)
def _block_values(spec: Spec, convert: Convert, keys: Any, start: int, stop: int) -> Array | None:
    if convert is box_muller and not exceeds(stop - start, MOST_SHORT):
        return None  # or its rounding would change once NumPy had compiled the code for small draws
    is_lent = spec.dtype.itemsize > 2 and can_read(spec.empty((0,)))
    values = values_on_host(spec, convert, keys, start, stop) if is_lent else None
    return None if values is None else torch.from_numpy(values)


_variates_on_host = on_numpy(variates)


@variates.register(TorchBackend)
def _variates(spec: Spec, *arguments: Any) -> Array | None:
    return _variates_on_host(spec, *arguments) if can_read(spec.empty((0,))) else None


def _computed_once(x: Array) -> Array:
    """Inductor expands a value anew at each use, unless it has strides. It still fuses it."""
    return x.as_strided(x.shape, x.stride()) if is_compiling() else x


@threefry.register(TorchBackend)
def _threefry(words: Spec, key: Key, low: Array, high: Array) -> tuple[Array, Array]:
    """On signed words throughout, which leaves a compiler a fifth of the nodes."""
    opening, *later = (
        [same_bits(word, torch.int32) for word in pair] for pair in injected_arrays(words, key)
    )
    first = same_bits(low, torch.int32) + opening[0]
    second = same_bits(high, torch.int32) + opening[1]
    for group, (to_first, to_second) in enumerate(later):
        for bits in ROTATIONS[group % 2]:
            first, second = _computed_once(first + second), _computed_once(second)
            second = (second << bits | (second >> (32 - bits)) & (2**bits - 1)) ^ first
        first, second = first + to_first, second + to_second
    return same_bits(first, torch.uint32), same_bits(second, torch.uint32)
