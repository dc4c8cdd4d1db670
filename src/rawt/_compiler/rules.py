"""The nodes that the compiler takes as they are, each as fields and stores."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from math import frexp, prod
from typing import Any

from rawt._compiler import complexes, fields
from rawt._compiler.block import Block
from rawt._compiler.elements import ZERO, Affine, Index, counter, identity
from rawt._compiler.fields import Field, Pick, Read, Stored, constant, dense
from rawt._compiler.nests import SHORT
from rawt._compiler.statements import Fence, Store
from rawt._core.primitives import COMBINES, ELEMENTWISE
from rawt._core.summing import axes_of
from rawt._dtypes import HALVES, DType, bool_, float32
from rawt._program.arguments import filled
from rawt._program.form import Operation, Type
from rawt._typing import Shape
from rawt.ops._shared.scatter import FOLDS
from rawt.shapes._basic import replaced

_MOST_OVERLAID = 3  # pieces of a concatenation that its reader may choose between
_PACKED_ROWS = 48  # from here a product gains by a row-major copy of its right operand


class Call:
    """A node whose operands are fields."""

    def __init__(
        self, block: Block, operation: Operation, operands: list[Field], types: list[Type]
    ) -> None:
        self.block, self.operation, self.operands, self.types = block, operation, operands, types
        self.name = operation.primitive.name
        if types:
            self.shape, self.dtype = types[0].shape, types[0].spec.dtype

    def argument(self, place: int) -> Any:
        return filled(self.operation.positional[place], self.operands)

    def named(self, name: str, default: Any = None) -> Any:
        part = dict(self.operation.keywords).get(name)
        return default if part is None else filled(part, self.operands)

    @property
    def axes(self) -> Shape:
        rank = len(self.operands[0].shape)
        return tuple([axis % rank for axis in axes_of(self.named("axis"), rank)])


Rule = Callable[[Call], Field]
RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    def add(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return add


def _cast(block: Block, x: Field, dtype: DType) -> Field:
    is_complex = "c" in (x.dtype.kind, dtype.kind) and x.dtype is not dtype
    return complexes.cast(block, x, dtype) if is_complex else block.cast(x, dtype)


def widened(block: Block, x: Field) -> Field:
    return block.cast(x, float32) if x.dtype in HALVES else x


@rule(" ".join([*ELEMENTWISE, "product"]))
def _elementwise(call: Call) -> Field:
    block, name, operands = call.block, call.name, call.operands
    if name in ("where", "nextafter"):  # which work on the bits of halves
        return block.applied(name, call.dtype, *operands)
    if operands[0].dtype.kind == "c":
        return complexes.applied(block, name, operands)
    operands = [widened(block, x) for x in operands]
    dtype, (x, *others) = float32 if call.dtype in HALVES else call.dtype, operands
    number: Any = others[0].number if others and dtype.kind == "f" else None
    if name == "divide" and number and abs(frexp(number)[0]) == 0.5 and 1e-30 < abs(number) < 1e30:
        result = block.applied("multiply", dtype, x, constant(1 / number, dtype))
    elif name == "pow" and number in (-1, 1, 2, 3, 4, 5, 6):
        result = _whole_power(block, x, int(number))
    else:
        result = block.applied(name, dtype, *operands)
    return block.broadcast(block.cast(result, call.dtype), call.shape)


def _whole_power(block: Block, x: Field, exponent: int) -> Field:
    if exponent < 2:
        return x if exponent == 1 else block.applied("reciprocal", x.dtype, x)
    even = block.applied("square", x.dtype, _whole_power(block, x, exponent // 2))
    return block.applied("multiply", x.dtype, even, x) if exponent % 2 else even


RULES |= {
    "astype": lambda call: _cast(call.block, call.operands[0], call.dtype),
    "rawt.from_parts": lambda call: complexes.composed(call.block, *call.operands),
    "constant": lambda call: constant(call.argument(0), call.dtype),
    "full": lambda call: constant(call.argument(1), call.dtype, call.shape),
    "zeros": lambda call: constant(0, call.dtype, call.shape),
    "empty": lambda call: constant(0, call.dtype, call.shape),
    "arange": lambda call: _cast(call.block, fields.positions(*call.shape), call.dtype),
    "revalued": lambda call: call.operands[1],
    "row_major_copy": lambda call: call.block.add(fields.relaid(call.operands[0])),
    "reshape": lambda call: call.block.reshaped(call.operands[0], call.shape),
    "broadcast_to": lambda call: call.block.broadcast(call.operands[0], call.shape),
    **dict.fromkeys(("copy", "detach", "as_rounded", "spoilt_with"), lambda call: call.operands[0]),
}


def permuted(block: Block, x: Field, axes: list[int]) -> Field:
    index = tuple([counter(axes.index(axis)) for axis in range(len(axes))])
    return block.view(x, tuple([x.shape[axis] for axis in axes]), index)


@rule("permute_dims moveaxis matrix_transpose")
def _transposed(call: Call) -> Field:
    axes = list(range(rank := len(call.shape)))
    if call.name == "permute_dims":
        axes = [axis % rank for axis in call.argument(1)]
    else:
        source, destination = map(call.argument, (1, 2)) if call.name == "moveaxis" else (-1, -2)
        axes.insert(destination % rank, axes.pop(source))
    return permuted(call.block, call.operands[0], axes)


@rule("flip")
def _flipped(call: Call) -> Field:
    index = [
        counter(axis, -1, size - 1) if axis in call.axes else counter(axis)
        for axis, size in enumerate(call.shape)
    ]
    return call.block.view(call.operands[0], call.shape, tuple(index))


@rule("linalg.diagonal")
def _diagonal(call: Call) -> Field:
    last, offset = len(call.shape) - 1, call.named("offset")
    ends = counter(last, 1, max(-offset, 0)), counter(last, 1, max(offset, 0))
    return call.block.view(call.operands[0], call.shape, (*identity(call.shape[:-1]), *ends))


def at_key(block: Block, x: Field, key: tuple[Any, ...]) -> Field:
    """The key has ints, slices, None, and fields that are positions."""
    shape: list[int] = []
    index: list[Affine] = []
    chosen: dict[int, Field] = {}
    for entry in (*key, *[slice(None)] * (len(x.shape) - sum(e is not None for e in key))):
        if entry is None:
            shape.append(1)
        elif type(entry) is slice:
            places = range(x.shape[len(index)])[entry]
            index.append(counter(len(shape), places.step, places.start))
            shape.append(len(places))
        elif isinstance(entry, Field):
            chosen[len(index)] = block.stored(entry)
            index.append(ZERO)
        else:
            index.append(Affine(entry % x.shape[len(index)]))
    if not chosen:
        return block.view(x, tuple(shape), tuple(index))
    x = block.stored(x)
    picks = [Pick(position, x.shape[axis], x.strides[axis]) for axis, position in chosen.items()]
    return x.view(tuple(shape), tuple(index), picks)


@rule("index")
def _indexed(call: Call) -> Field:
    return at_key(call.block, call.operands[0], call.argument(1))


def is_large_write(shape: Shape, key: tuple[Any, ...]) -> bool:
    """Whether it replaces a box so large that a new array costs no more than a write in place."""
    if not all(type(entry) is slice and entry.step in (None, 1) for entry in key):
        return False
    return 2 * prod(len(range(size)[entry]) for size, entry in zip(shape, key)) > prod(shape)


@rule("write")
def _written(call: Call) -> Field:
    block, key = call.block, call.argument(1)
    if is_large_write(call.shape, key):
        box = [range(size)[entry] for size, entry in zip(call.shape, key)]
        values = block.broadcast(call.operands[-1], tuple(map(len, box)))
        return block.add(fields.overlaid(call.operands[0], values, [x.start for x in box]))
    target = block.claimed(call.operands, 0)
    part = at_key(block, target, call.argument(1))
    assert type(part) is Stored
    values = block.broadcast(call.operands[-1], part.shape)
    block.items += [Fence(), Store(part, values)]
    return target


@rule("rawt.pad_constant")
def _padded(call: Call) -> Field:
    block, (x, fill) = call.block, call.operands
    starts = [before for before, _ in call.argument(1)]
    return block.add(fields.overlaid(block.broadcast(fill, call.shape), x, starts))


def _is_plain_read(x: Field) -> bool:
    return not (x.reads and x.cost) or (len(x.reads) == x.cost == 1 and not x.reads[0].field.reads)


@rule("concat stack")
def _joined(call: Call) -> Field:
    block, pieces, rank = call.block, call.operands, len(call.shape)
    axis = call.named("axis", 0) % rank
    largest = max(pieces, key=lambda x: x.size)
    is_stack, start = call.name == "stack", 0
    if not is_stack and len(pieces) <= _MOST_OVERLAID and all(map(_is_plain_read, pieces)):
        result = constant(0, call.dtype, call.shape)
        result.strides = fields.dense_strides(call.shape, largest.strides)
        for x in pieces:
            result = block.add(fields.overlaid(result, x, replaced((0,) * rank, axis, start)))
            start += x.shape[axis]
        return result
    target = dense(call.shape, call.dtype, None if is_stack else largest.strides)
    for x in pieces:
        length = 1 if is_stack else x.shape[axis]
        key = (*[slice(None)] * axis, start if is_stack else slice(start, start + length))
        part = at_key(block, target, key)
        assert type(part) is Stored
        block.items.append(Store(part, x))
        start += length
    return target


@rule("take take_along_axis")
def _taken(call: Call) -> Field:
    (x, positions), (axis,) = call.operands, call.axes
    index = identity(call.shape)
    where = Read(positions, index[axis : axis + 1] if call.name == "take" else index)
    return call.block.add(fields.gathered(call.block.stored(x), axis, call.shape, where))


@rule("rawt.scatter_lanes")
def _scattered(call: Call) -> Field:
    block, axis, combine = call.block, call.argument(0), FOLDS.get(call.argument(4))
    target = block.claimed(call.operands, 0)
    _, positions, values = call.operands
    first, pick = fields.picked(target, axis, positions.shape, positions)
    values = block.broadcast(_cast(block, values, call.dtype), positions.shape)
    block.items += [Fence(), Store(first, values, combine, (axis,), (pick,))]
    return target


@rule("write_picked")
def _written_at_picks(call: Call) -> Field:
    """The first axis of the values, and of each index array, goes through the picked cells."""
    block, picked = call.block, call.argument(2)
    target = block.claimed(call.operands, 0)
    region, (*positions, values) = at_key(block, target, call.argument(1)), call.operands[1:]
    assert type(region) is Stored
    kept = (counter(number) for number in count(1))
    index = tuple([ZERO if axis in picked else next(kept) for axis in range(len(region.shape))])
    picks = [
        Pick(block.broadcast(x, values.shape), region.shape[axis], region.strides[axis])
        for axis, x in zip(picked, positions)
    ]
    store = Store(region.view(values.shape, index), values, None, (0,), tuple(picks))
    block.items += [Fence(), store]
    return target


def total(block: Block, combine: str, x: Field, axes: Shape) -> Field:
    """The axes are kept. A few terms are added where they are needed, so that they can be fused."""
    long = [axis for axis in axes if x.shape[axis] > 1]
    if len(long) != 1 or x.shape[long[0]] > SHORT:
        return block.reduced(combine, x, axes)
    shape = replaced(x.shape, long[0], 1)

    def term(place: int) -> Field:
        index: Index = identity(shape)
        return block.view(x, shape, (*index[: long[0]], Affine(place), *index[long[0] + 1 :]))

    result = term(0)
    for place in range(1, x.shape[long[0]]):
        result = block.applied(combine, x.dtype, result, term(place))
    return result


def _reduction(combine: str, call: Call) -> Field:
    block = call.block

    def of_reals(x: Field) -> Field:
        if call.name.startswith("cumulative"):
            return block.reduced(combine, x, call.axes, is_running=True)
        return block.reshaped(total(block, combine, x, call.axes), call.shape)

    x = widened(block, _cast(block, call.operands[0], call.dtype))
    if x.dtype.kind == "c":
        return complexes.composed(block, *map(of_reals, complexes.parts(block, x)))
    return block.cast(of_reals(x), call.dtype)


RULES |= {name: partial(_reduction, combine) for name, combine in COMBINES.items()}


@rule("rawt.running_extremes")
def _running_extremes(call: Call) -> Field:
    combine = "maximum" if call.argument(2) else "minimum"
    return call.block.reduced(combine, call.operands[0], (call.argument(1),), is_running=True)


def any_true(block: Block, flags: Field) -> Field:
    every = tuple(range(len(flags.shape)))
    return block.reshaped(total(block, "logical_or", block.cast(flags, bool_), every), ())


@rule("matmul rawt.narrow_product")
def _product(call: Call) -> Field:
    block, (left, right) = call.block, call.operands
    left = left if len(left.shape) > 1 else at_key(block, left, (None,))
    right = right if len(right.shape) > 1 else at_key(block, right, (slice(None), None))
    is_turned = right.shape[-1] > SHORT and right.strides[-1] != 1 and right.dtype is left.dtype
    if is_turned and left.shape[-2] >= _PACKED_ROWS:
        right = block.stored(block.add(fields.relaid(right)))
    # The axes are (..., rows, depth, columns).
    left = at_key(block, left, (*[slice(None)] * len(left.shape), None))
    right = at_key(block, right, (*[slice(None)] * (len(right.shape) - 2), None))
    dtype = float32 if call.dtype in HALVES else call.dtype
    name = "product" if left.shape[-2] > 1 else "multiply"  # which a later sum must not fuse with
    terms = block.applied(name, dtype, block.cast(left, dtype), block.cast(right, dtype))
    terms.strides, terms.is_terms = fields.dense_strides(terms.shape), True
    totals = total(block, "add", terms, (len(terms.shape) - 2,))
    return block.cast(block.reshaped(totals, call.shape), call.dtype)
