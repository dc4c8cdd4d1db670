"""A nest as loops of vector instructions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from rawt import _dtypes
from rawt._compiler.elements import ZERO, Affine, Buffer, Expr, cost_of
from rawt._compiler.llvm import access
from rawt._compiler.llvm.code import Code, Value, Variable
from rawt._compiler.llvm.expressions import value_of
from rawt._compiler.llvm.operations import OPERATIONS, cast
from rawt._compiler.nests import crosses_far_rows, interior
from rawt._compiler.statements import Nest, Put
from rawt._dtypes import bool_, float64, int32, int64, uint32, uint64

Number = Value | int
Point = dict[int, tuple[Value | None, int]]  # each counter, as a value plus a number
_RUN, _PRODUCT_RUN = 32, 2560  # terms that are added in their own dtype, before one in float64
_MOST_INLINED = 8  # calls of elementary functions in one step


class _Steps(NamedTuple):
    """Those that the code being written takes together."""

    points: list[Point]
    mask: Value | None = None  # of the lanes that are within the loop's range
    flags: Mapping[Expr, bool] = {}  # those whose values are known
    is_square: bool = False  # whether they go along both sides of a square to be turned

    def times(self, counter: int, places: Sequence[tuple[Value | None, int]]) -> _Steps:
        return self._replace(points=[x | {counter: y} for x, y in product(self.points, places)])


def _identity(code: Code, put: Put, is_running: bool) -> Value:
    dtype, name = put.place.dtype, put.combine
    if name in ("maximum", "minimum"):
        return code.number(_dtypes.extremes(dtype)[name == "minimum"], dtype)
    return code.number(name in ("multiply", "logical_and") or (-0.0 if is_running else 0), dtype)


def _is_sum(put: Put) -> bool:
    return put.combine == "add" and put.place.dtype.kind == "f"


def _combined(put: Put, total: Value, term: Value) -> Value:
    return OPERATIONS[term.dtype.kind][put.combine or ""](total, cast(term, total.dtype))


def _across_lanes(put: Put, total: Value) -> Value:
    while (half := total.lanes // 2) > 1:
        total = _combined(put, total.shuffled(range(half)), total.shuffled(range(half, 2 * half)))
    return _combined(put, total.lane(0), total.lane(1)) if half else total


class NestWriter:
    def __init__(
        self,
        code: Code,
        nest: Nest,
        pointers: Mapping[Buffer, Value],
        span: tuple[Value, Value] | None = None,
        rows: int = 0,
    ) -> None:
        """A `span` is the part of the `tile` counter to go through: at most so many `rows`."""
        self.code, self.nest, self.pointers, self.span, self.rows = code, nest, pointers, span, rows
        self._is_across = nest.vector is not None and nest.reduced[nest.vector]
        self.totals = [put for put in nest.puts if put.combine]

    def write(self) -> None:
        nest = self.nest
        outer = nest.counters(False) if self.totals else list(range(len(nest.sizes)))
        if nest.is_product and nest.vector in outer:  # a strip of the right operand stays in cache
            assert nest.vector is not None
            streams = [load.at for load in nest.loads if load.at and load.at.step(nest.vector)]
            outer.sort(key=lambda number: not any(at.step(number) for at in streams))
        self._loops(outer, _Steps([{}]), self._totalled if self.totals else self._step)

    def _loops(self, counters: list[int], steps: _Steps, inner: Callable[[_Steps], None]) -> None:
        if not counters:
            inner(steps)
            return
        start, stop = self._range(counters[0], steps)
        self._loop(counters[0], start, stop, steps, lambda x: self._loops(counters[1:], x, inner))

    def _range(self, counter: int, steps: _Steps) -> tuple[Number, Number]:
        size, limit = self.nest.sizes[counter], self.nest.limits.get(counter)
        if limit is not None:
            start, offset = self._value(limit, steps.points[0])
            return 0, (start + offset).at_most(size)
        return self.span if self.span and counter == self.nest.tile else (0, size)

    def _loop(
        self,
        counter: int,
        start: Number,
        stop: Number,
        steps: _Steps,
        inner: Callable[[_Steps], None],
    ) -> None:
        code, nest = self.code, self.nest
        size, width = nest.sizes[counter], nest.width(counter)
        rows = self.rows if self.span and counter == nest.tile else size
        is_even = not (size % width or rows % width or counter in nest.limits)
        end = stop if is_even else stop - (stop - start & width - 1)  # for a power of two
        if counter == nest.turned:
            for first, last, count in [(start, end, width), *[(end, stop, 1)] * (not is_even)]:
                with code.loop(first, last, count) as now:
                    row = steps.times(counter, [(now, n) for n in range(count)])
                    inner(row._replace(is_square=count > 1))
        elif counter != nest.vector and width == size and type(stop) is int:
            inner(steps.times(counter, [(None, n) for n in range(size)]))
        elif counter != nest.vector:
            with code.loop(start, stop, width) as now:
                # Steps beyond the end repeat the last one.
                later = [
                    (now, n) if is_even else ((now + n).at_most(stop - 1), 0)
                    for n in range(1, width)
                ]
                inner(steps.times(counter, [(now, 0), *later]))
        elif found := interior(nest):
            self._around_interior(code.index(start), code.index(stop), steps, inner, *found)
        else:
            if min(size, rows) >= width:
                with code.loop(start, end, width) as now:
                    inner(steps.times(counter, [(now, 0)]))
            if not is_even:
                with code.when((code.index(end) < stop) & (code.index(start) < stop)):
                    inner(self._cut_short(steps, code.index(end), stop))

    def _cut_short(self, steps: _Steps, now: Value, stop: Number) -> _Steps:
        lanes = self.nest.lanes
        count = cast((stop - now).at_most(lanes), int32)
        mask = self.code.numbers(range(lanes), int32) < count
        return steps.times(self.nest.vector or 0, [(now, 0)])._replace(mask=mask)

    def _around_interior(
        self,
        start: Value,
        stop: Value,
        steps: _Steps,
        inner: Callable[[_Steps], None],
        stretch: range,
        flags: dict[Expr, bool],
    ) -> None:
        """The interior needs no masks. One more loop takes what lies before it and after it."""
        code, lanes = self.code, self.nest.lanes
        first = start.at_least(stretch.start).at_most(stop)
        end = first + ((stop.at_most(stretch.stop) - first).at_least(0) & -lanes)
        with code.loop(first, end, lanes) as now:
            inner(steps.times(self.nest.vector or 0, [(now, 0)])._replace(flags=flags))
        with code.loop(0, 2) as side:
            low, high = side.equals(0).choose(start, end), side.equals(0).choose(first, stop)
            with code.loop(low, high, lanes) as now:
                inner(self._cut_short(steps, now, high))

    def _terms(self, counters: list[int]) -> int:
        """That go into one lane of a total, from these loops."""
        nest = self.nest
        return prod(-(-nest.sizes[k] // (nest.lanes if k == nest.vector else 1)) for k in counters)

    def _totalled(self, steps: _Steps) -> None:
        """Long sums of floats are taken in short runs, whose totals are added in float64."""
        code, nest = self.code, self.nest
        counters, run = nest.counters(True), _PRODUCT_RUN if nest.is_product else _RUN
        long = [
            at
            for at, k in enumerate(counters)
            if self._terms(counters[at:]) > 2 * run and k not in nest.copies and not nest.is_running
        ]
        keys = list(product(range(len(steps.points)), self.totals))

        def variable(put: Put, is_wide: bool) -> Variable:
            first = _identity(code, put, nest.is_running).spread(nest.lanes)
            return Variable(cast(first, float64) if is_wide else first)

        running = {(k, put): variable(put, nest.is_running and _is_sum(put)) for k, put in keys}
        wide = {(k, put): variable(put, True) for k, put in keys if long and _is_sum(put)}

        def step(inner: _Steps) -> None:
            self._step(inner, running, len(inner.points) // len(steps.points))

        def in_runs(outer: _Steps) -> None:
            counter, *rest = counters[long[-1] :]
            start, stop = self._range(counter, outer)
            length = max(run // self._terms(rest), 1) * nest.width(counter)
            with code.loop(start, stop, length) as first:
                last = (first + length).at_most(stop)
                self._loop(counter, first, last, outer, lambda x: self._loops(rest, x, step))
                for key, total in wide.items():
                    total.set(_combined(key[1], total.get(), running[key].get()))
                    running[key].set(0)

        self._loops(counters[: long[-1]] if wide else counters, steps, in_runs if wide else step)
        results = []
        for (k, put), total in () if nest.is_running else (running | wide).items():
            value = _across_lanes(put, total.get()) if self._is_across else total.get()
            place = self._place(put.place, steps.points[k], [], steps.mask, value.lanes)
            results.append((place, cast(value, put.place.dtype)))
        access.store(results)

    def _step(
        self,
        steps: _Steps,
        totals: Mapping[tuple[int, Put], Variable] | None = None,
        terms: int = 1,
    ) -> None:
        """All loads come before all stores. So many points in a row share their totals."""
        code, nest, mask = self.code, self.nest, steps.mask
        calls = sum(cost_of(expr.op) > 5 for expr in nest.exprs) * len(steps.points)
        code.inlines = mask is None and calls <= _MOST_INLINED and nest.steps > 256
        stores = []
        found = [self._values(point, steps) for point in steps.points]
        for number, (point, values) in enumerate(zip(steps.points, found)):
            for put in nest.puts:
                value = values[put.value]
                if put.combine:
                    assert totals is not None
                    total = totals[number // terms, put]
                    value = _combined(put, total.get(), value)
                    total.set(
                        mask.choose(value, total.get()) if mask and self._is_across else value
                    )
                if nest.is_running or not put.combine:
                    place = self._place(put.place, point, values, mask, nest.lanes)
                    stores.append((place, cast(value, put.place.dtype) if put.combine else value))
        access.store(stores)

    def _values(self, point: Point, steps: _Steps) -> list[Value]:
        values: list[Value] = []
        for expr in self.nest.exprs:
            operands = [values[number] for number in expr.operands]
            if expr.op == "load":
                value = self._load(expr, point, values, steps)
            elif expr in steps.flags:
                value = self.code.number(steps.flags[expr], bool_)
            elif expr.at is not None:
                value = self._counted(expr, expr.at, point)
            elif expr.op == "pick":
                value = cast(operands[0], int64).viewed(uint64).at_most(expr.data[0] - 1)
                value = value.viewed(int64) * expr.data[1]
            else:
                value = value_of(self.code, expr, operands, steps.mask)
            values.append(value)
        return values

    def _load(self, expr: Expr, point: Point, values: list[Value], steps: _Steps) -> Any:
        nest, at = self.nest, expr.at or ZERO
        place = self._place(expr, point, values, steps.mask, nest.lanes)
        if place.mask is None and place.start.lanes == 1 and expr.dtype.kind != "c":
            is_turned = steps.is_square and at.step(nest.turned) == 1 and len(expr.operands) == 1
            if is_turned and abs(place.stride) > 1:
                row = point[nest.turned or 0][1]
                return access.load_square(place._replace(offset=place.offset - row))[row]
            if place.stride == 1 and crosses_far_rows(nest, at):
                access.prefetch(place)
        return access.load(place)

    def _value(self, at: Affine, point: Point) -> tuple[Value, int]:
        """In the first lane, as a value plus a number."""
        start, offset = None, at.offset
        for counter, step in enumerate(at.steps):
            value, number = point[counter] if step else (None, 0)
            offset += number * step
            if value is not None:
                start = value * step + start if start else value * step
        return start or self.code.number(0), offset

    def _counted(self, expr: Expr, at: Affine, point: Point) -> Value:
        start, offset = self._value(at, point)
        value: Value
        value, step = start + offset, at.step(self.nest.vector)
        reach = max(map(abs, at.bounds(self.nest.sizes))) + abs(step) * self.nest.lanes
        if step:
            dtype = int32 if reach < 2**31 and (expr.data or 0) < 2**31 else int64
            value = cast(value, dtype) + self.code.numbers(
                range(0, step * self.nest.lanes, step), dtype
            )
        if expr.op == "index":
            return cast(value, int64)
        return value.viewed(uint32 if value.dtype is int32 else uint64) < int(expr.data)

    def _place(
        self, expr: Expr, point: Point, values: list[Value], mask: Value | None, lanes: int
    ) -> access.Place:
        assert expr.at is not None
        (start, offset), (flag, *moves) = self._value(expr.at, point), expr.operands
        for number in moves:
            start = start + values[number]
        stride = expr.at.step(self.nest.vector) if lanes > 1 else 0
        mask = mask if stride or start.lanes > 1 or flag else None  # the first lane is never off
        if flag:
            mask = values[flag] & mask if mask else values[flag]
        return access.Place(
            self.pointers[expr.data], expr.dtype, start, offset, stride, lanes, mask
        )
