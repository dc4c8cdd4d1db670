"""Choosing which fields are stored, and gathering the stores into loop nests.

It goes from the last statement to the first, so that all the uses of a field are known when it is
reached. A field is then either worked out wherever it is used, or stored once.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import combinations
from math import prod
from typing import Any

from rawt._compiler.elements import Body, Buffer, Expr, Index, identity
from rawt._compiler.fields import Field, axis_order, dense, moved
from rawt._compiler.nests import SHORT, in_order
from rawt._compiler.statements import Fence, Nest, Put, Store, blocks_of

_CACHED_BYTES = 2**19
_STORE_COSTS = 3, 12  # of storing an element and loading it again: in the cache, and beyond it
_MOST_USES = 6  # of a field that is not stored, as its code is repeated for each
_MOST_STORES = 32  # of one nest


class _Draft:
    """A nest to which earlier work may still be added."""

    def __init__(self, store: Store, rank: int) -> None:
        self.shape, self.order = store.field.shape, _order(store)
        self.rank = rank  # a higher one runs sooner
        self.is_serial = store.is_running or store.combine == "multiply"
        self.stores: list[Store] = []
        self.inlined: list[tuple[Field, Index]] = []  # each before those that it reads
        self.axes: tuple[int, ...] = ()

    def takes(self, store: Store) -> bool:
        is_alike = _order(store) == self.order and store.axes in ((), self.axes or store.axes)
        return is_alike and len(self.stores) < _MOST_STORES

    def evaluations(self, index: Index) -> int:
        """A short loop is written out, and its steps then share what they can."""
        return prod(
            size
            for counter, size in enumerate(self.shape)
            if size > SHORT or any(at.step(counter) for at in index)
        )

    def nest(self) -> Nest:
        body = Body(self.shape)
        numbers: dict[tuple[Field, Index], int] = {}

        def element(field: Field, index: Index) -> int:
            if (field, index) not in numbers:
                numbers[field, index] = (field.home or field).build(body, index, [])
            return numbers[field, index]

        for field, index in reversed(self.inlined):
            operands = [element(*read) for read in _reads(field, index)]
            numbers[field, index] = field.build(body, index, operands)

        def put(store: Store) -> Put:
            (target, field, combine, _, picks), own = store, identity(self.shape)
            if not picks:
                return Put(
                    target.access(body, identity(target.shape)), element(field, own), combine
                )
            moves = [moved(body, pick, element(pick.position, own)) for pick in picks]
            place, value = target.access(body, own, moves), element(field, own)
            if combine:
                value = body.add(Expr(combine, field.dtype, (body.add(place), value)))
            return Put(place, value, None)

        puts = list(map(put, reversed(self.stores)))
        reduced = [axis in self.axes for axis in range(len(self.shape))]
        first = self.stores[0]
        whole = Nest(
            list(self.shape), reduced, body.exprs, puts, first.is_running, first.is_product
        )
        return in_order(whole, self.order)


def _order(store: Store) -> list[int]:
    return axis_order(store.field.shape, (store.field if store.axes else store.target).strides)


def _reads(field: Field, index: Index) -> list[tuple[Field, Index]]:
    return [(x, tuple([at.of(index) for at in inner])) for x, inner in field.reads]


def _costs(items: list[Any]) -> dict[Field, float]:
    """Of working out an element of each field from those that are likely to be stored."""
    defined = [item for item in items if isinstance(item, Field)]
    readers = Counter(x for field in defined for x in {read.field for read in field.reads})
    costs: dict[Field, float] = {}

    def share(x: Field, reader: Field) -> float:
        cost = costs.get(x, x.cost)
        is_reused = x.cost and (readers[x] > 1 or x.size < reader.size)
        return 1 if x.home or (is_reused and cost > _STORE_COSTS[1]) else cost

    for field in defined:
        costs[field] = field.cost + sum(share(x, field) for x in {x for x, _ in field.reads})
    return costs


def _may_meet(uses: dict[tuple[_Draft, Index], None]) -> bool:
    """Whether two of them may ask for the same element."""
    boxes = [[at.bounds(draft.shape) for at in index] for draft, index in uses]
    return any(
        all(a[0] <= b[1] and b[0] <= a[1] for a, b in zip(*pair)) for pair in combinations(boxes, 2)
    )


class _Schedule:
    def __init__(self, items: list[Any]) -> None:
        self.costs = _costs(items)
        self.uses: dict[Field, dict[tuple[_Draft, Index], None]] = defaultdict(dict)
        self.first_loads: dict[Buffer, int] = {}  # the rank of the first nest that reads each
        self.open: dict[tuple[int, ...], list[_Draft]] = defaultdict(list)
        self.backwards: list[Any] = []
        for item in reversed(items):
            if isinstance(item, Field):
                self._place(item)
            elif type(item) is Store:
                draft = self._draft_for(item, {})
                for field in (item.field, *(pick.position for pick in item.picks)):
                    self._use(draft, field, identity(draft.shape))
            else:
                self.open.clear()
                self.backwards += [] if type(item) is Fence else [item]

    def _note_loads(self, draft: _Draft, buffers: frozenset[Buffer]) -> None:
        for buffer in buffers:
            self.first_loads[buffer] = max(self.first_loads.get(buffer, -1), draft.rank)

    def _use(self, draft: _Draft, field: Field, index: Index) -> None:
        if field.reads:
            self.uses[field][draft, index] = None
        else:
            self._note_loads(draft, field.loads)

    def _inline(self, draft: _Draft, field: Field, index: Index) -> None:
        draft.inlined.append((field, index))
        self._note_loads(draft, field.loads)
        for read in _reads(field, index):
            self._use(draft, *read)

    def _is_worth_storing(self, field: Field, uses: dict[tuple[_Draft, Index], None]) -> bool:
        if field.cost and len(uses) > _MOST_USES:
            return True
        if field.is_inexact and _may_meet(uses):
            return True  # or an element might not equal itself
        repeats = sum(draft.evaluations(index) for draft, index in uses) / field.size - 1
        price = _STORE_COSTS[field.size * field.dtype.itemsize > _CACHED_BYTES]
        if any(draft.is_serial for draft, _ in uses):  # which may take one element at a time
            repeats += 1
            price = _STORE_COSTS[1]
        return bool(field.cost) and repeats * self.costs[field] > price

    def _place(self, field: Field) -> None:
        uses = self.uses.pop(field, {})
        if field.home is None and not self._is_worth_storing(field, uses):
            for draft, index in uses:
                self._inline(draft, field, index)
            return
        field.home = field.home or dense(field.shape, field.dtype, field.strides)
        self._inline(self._draft_for(Store(field.home, field), uses), field, identity(field.shape))

    def _draft_for(self, store: Store, uses: dict[tuple[_Draft, Index], None]) -> _Draft:
        """A later nest can take the store, if nothing needs its elements sooner."""
        shape, own = store.field.shape, identity(store.field.shape)
        is_alone = store.is_running or store.combine == "multiply" or store.is_product
        draft = (
            None if is_alone else next((x for x in self.open[shape][::-1] if x.takes(store)), None)
        )
        if (
            draft is None
            or self.first_loads.get(store.target.buffer, -1) >= draft.rank
            or any(x.rank > draft.rank or (x is draft and index != own) for x, index in uses)
        ):
            draft = _Draft(store, len(self.backwards))
            self.backwards.append(draft)
            self.open[shape] += [] if is_alone else [draft]
        draft.stores.append(store)
        draft.axes = draft.axes or store.axes
        self._note_loads(draft, store.target.loads - {store.target.buffer})
        return draft


def scheduled(items: list[Any]) -> list[Any]:
    """The statements, with nests in place of the fields and the stores."""
    statements = []
    for item in reversed(_Schedule(items).backwards):
        for inner in blocks_of(item):
            inner[:] = scheduled(inner)
        statements.append(item.nest() if type(item) is _Draft else item)
    return statements
