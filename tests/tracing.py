"""Rows of the case table as functions of bare arrays, for compilers and transforms to trace."""

from functools import cache
from itertools import combinations
from operator import attrgetter

import numpy as np
from cases.table import leaves, map_leaves
from support import assert_values

import rawt


def is_static(case):
    """Whether the results are tensors whose shapes do not depend on values."""
    return not case.traits & {"sized", "host"}


def takes_arrays(case):
    return is_static(case) and "creates" not in case.traits


def usual_dtype(case):
    return "float32" if "f" in case.kinds else "int32"


def dtype_under_autocast(case, usual, narrow):
    """The dtype of a result that is `usual` outside autocast to `narrow`."""
    if usual not in ("float16", "bfloat16", "float32"):
        return usual
    op = case.op.removeprefix("linalg.")
    is_product = op in ("matmul", "linear", "tensordot", "vecdot", "attention") or (
        op == "einsum" and "," in case.args[0]
    )
    if is_product or (op.startswith("conv") and op != "convolve"):
        return narrow
    return "float32" if op == "cross_entropy" else usual


def arrays_of(case, dtype=None, seed=0):
    return leaves(case.arguments(dtype or usual_dtype(case), seed), np.ndarray)


def arguments_with(case, arrays, dtype=None):
    remaining, template = iter(arrays), case.arguments(dtype or usual_dtype(case))
    return map_leaves(lambda _: next(remaining), template, np.ndarray)


class _Slot:
    def __init__(self, place):
        self.place = place


def as_call(case, dtype=None):
    """The case as a function of all its tensors, indices included."""
    slots = map(_Slot, range(len(arrays_of(case, dtype))))
    template, op = arguments_with(case, slots, dtype), attrgetter(case.op)(rawt)

    def call(*tensors):
        args, options = map_leaves(lambda slot: tensors[slot.place], template, _Slot)
        result = op(*args, **options)
        return list(result) if isinstance(result, tuple) else [result]

    return call


def as_portable(case, dtype=None):
    return rawt.portable(as_call(case, dtype))


def as_wrapping(case, dtype=None):
    call = as_call(case, dtype)
    return lambda *arrays: [t.unwrap() for t in call(*[rawt.wrap(array) for array in arrays])]


def assert_case(case, results, arrays, dtype=None):
    """`results`, which are bare arrays, are what the oracle gives for `arrays`."""
    got = [rawt.wrap(result).to_numpy() for result in results]
    expected = case.expected(*arguments_with(case, arrays, dtype))
    names = [result.dtype.name for result in got]
    if case.check:
        got, expected = case.check(got), case.check([np.asarray(x) for x in expected])
    for result, wanted, name in zip(got, expected, names):
        assert_values(result, wanted, name)
    assert len(got) == len(expected)


def with_batch(case, size, places=None):
    """The case's arrays, of which those with the batch axis have `size` slices along it."""
    places = batched_places(case) if places is None else places
    return [
        array[np.arange(size) * len(array) // size] if place in places else array
        for place, array in enumerate(arrays_of(case))
    ]


@cache
def batched_places(case):
    """The most arrays whose first axes can grow together; none if the call fixes them all."""
    arrays = arrays_of(case) if takes_arrays(case) and "unbatched" not in case.traits else []
    candidates = [place for place, array in enumerate(arrays) if array.ndim and len(array)]
    for count in range(len(candidates), 0, -1):
        for places in combinations(candidates, count):
            if all(_is_valid(case, with_batch(case, size, places)) for size in (5, 7)):
                return places
    return ()


def least_batch(case):
    """The smallest batch from which the call is valid."""
    places = batched_places(case)
    return max(
        [n + 1 for n in range(1, 5) if not _is_valid(case, with_batch(case, n, places))] or [1]
    )


def _is_valid(case, arrays):
    arguments = arguments_with(case, arrays)
    try:
        shapes = [result.shape for result in case.call(*arguments)]
        return shapes == [np.shape(result) for result in case.expected(*arguments)]
    except (ValueError, IndexError):
        return False
