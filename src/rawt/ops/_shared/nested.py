"""What nested sequences hold, which decides how they are read and the dtype that they get."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rawt import _dtypes
from rawt._core import host
from rawt._core.operands import find_tensor, tensor
from rawt._dtypes import DType
from rawt._errors import ShapeError
from rawt.shapes._arguments import MAX_AXES
from rawt.shapes._sizes import is_symbolic


@dataclass
class Contents:
    has_arrays: bool = False  # which must not pass through the host
    dtypes: set[DType] = field(default_factory=set)  # of NumPy scalars and array-likes
    number_types: set[type] = field(default_factory=set)  # of Python numbers
    has_float_arrays: bool = False

    @property
    def has_floats(self) -> bool:
        """Real or complex ones."""
        kinds = {dtype.kind for dtype in self.dtypes}
        kinds |= {_dtypes.SCALAR_KINDS[number_type] for number_type in self.number_types}
        return self.has_float_arrays or bool(kinds & {"f", "c"})

    @property
    def are_host_integers(self) -> bool:
        kinds = {dtype.kind for dtype in self.dtypes}
        return (
            bool(kinds)
            and kinds <= {"i", "u"}
            and self.number_types <= {int}
            and not self.has_arrays
        )

    def promoted(self, op: str, dtype: DType) -> DType:
        dtypes = sorted([dtype, *self.dtypes], key=_dtypes.promotion_order)
        dtype = dtypes[0]
        for other in dtypes[1:]:
            dtype = _dtypes.promote(op, dtype, other)
        return _dtypes.promote_scalars(dtype, [number_type() for number_type in self.number_types])


def contents_of(op: str, data: Any) -> Contents:
    contents = Contents()
    _look_into(op, data, contents, 0)
    return contents


def _look_into(op: str, item: Any, contents: Contents, depth: int) -> None:
    if not isinstance(item, list | tuple) and _note_leaf(op, item, contents):
        return
    if depth == MAX_AXES:
        raise ShapeError(
            f"{op}: the sequences are nested more than {MAX_AXES} deep, or hold themselves; "
            f"a tensor has at most {MAX_AXES} axes"
        )
    types = set(map(type, item))
    if types <= _dtypes.SCALAR_KINDS.keys():
        contents.number_types |= types
        return
    samples = dict(zip(map(type, item), item)).values()
    # Among numbers, one of each type tells all.
    for inner in item if None in map(_dtypes.as_scalar, samples) else samples:
        _look_into(op, inner, contents, depth + 1)


def _note_leaf(op: str, item: Any, contents: Contents) -> bool:
    """False for a sequence that has to be looked into."""
    number = _dtypes.as_scalar(item)
    if number is None and (is_symbolic(item) or find_tensor(op, item) is not None):
        contents.has_arrays = True
        contents.has_float_arrays |= not is_symbolic(item) and tensor(op, item).dtype.kind in "fc"
    elif isinstance(item, str | bytes):
        pass  # reading them fails, with the right error
    elif (values := host.from_buffer(item)) is not None:
        if values.dtype != object:
            contents.dtypes.add(_dtypes.as_dtype(op, values.dtype))
    elif number is not None or isinstance(item, range):
        contents.number_types.add(int if number is None else type(number))
    else:
        return not isinstance(item, Sequence)
    return True
