"""Applying a primitive's rule: from the cotangents of a node's results to those of its operands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from rawt._program.arguments import BUILT, HOLE, Part
from rawt._program.derivatives.cotangents import (
    Contribution,
    Cotangent,
    Share,
    Update,
    both,
    masked,
    widened,
)
from rawt._program.derivatives.rules import Flow, Rule
from rawt._program.rewriting import Step, Values, spec_of
from rawt._program.tracing.backend import xp
from rawt._program.tracing.scope import current
from rawt._typing import Array
from rawt.shapes._basic import broadcast, reduced, with_rank

Found = dict[int, Share | Update]  # by the place of an operand


def _by_operand(parts: Sequence[Part], found: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    for part, one in zip(parts, found):
        if part[0] == HOLE and one is not None:
            yield part[1], one if isinstance(one, Share | Update) else Share(one)
        elif part[0] == BUILT and isinstance(one, list):
            yield from _by_operand(part[2], one)


class _Application:
    """A method for each kind of flow, which hands the mask on as far as it can."""

    def __init__(self, rule: Rule, step: Step, results: Values) -> None:
        self.rule, self.step = rule, step.on(list(map(widened, step.operands)))
        self.results, self.shape = list(map(widened, results)), results[0].shape

    def backward(self, g: Any, **options: Any) -> Found:
        step, effects = self.step, current().effects
        y, count = self.results if isinstance(g, list) else self.results[0], len(effects)
        found = self.rule.backward(g, y, *step.args, **step.kwargs, **options)
        del effects[count:]  # what it may raise matters only if its result is used
        parts = step.operation.positional
        return dict(_by_operand(parts, found if type(found) is tuple else [found]))

    def whole(self, x: Array) -> Array:
        return xp.broadcast_to(x, self.shape)

    def each(self, share: Share) -> Found:
        stays_clean = share.mask is None or (share.is_clean and self.rule.flow is Flow.SUMS)
        found: Found = {}
        for place, own in self.backward(share.value).items():
            assert isinstance(own, Share)
            own = Share(own.value, both(share.mask, own.mask), own.is_clean and stays_clean)
            found[place] = own.summed(self.shape, self.step.operands[place].shape)
        return found

    def moves(self, share: Share) -> Found:
        """The rule takes the mask, as numbers, the way that it takes the values."""
        found = self.backward(self.whole(share.cleaned()))
        marks = self.backward(self.whole(spec_of(share.value).cast(share.mask)))
        for place, mark in marks.items():
            own = found[place]
            if isinstance(own, Update) and isinstance(mark, Update):
                found[place] = own._replace(marks=mark.values)
            elif isinstance(own, Share) and isinstance(mark, Share):
                found[place] = own._replace(mask=mark.cleaned() != 0)
        return found

    def lanes(self, share: Share) -> Found:
        found, x = self.backward(self.whole(share.cleaned())), self.step.operands[0]
        mask, axes = self.whole(share.mask), self.step.axes
        if mask.ndim == x.ndim and axes:
            mask = xp.any(mask, axis=axes, keepdims=True)
        return self._masking_first(found, xp.reshape(mask, reduced(x.shape, axes, True)))

    def rows(self, share: Share) -> Found:
        g, (left, right) = self.whole(share.cleaned()), self.step.operands[:2]
        mask = share.mask[..., None] if right.ndim == 1 else share.mask
        if left.ndim < 2 or right.ndim > 2 or with_rank(mask.shape, 2)[-1] != 1:
            return self.backward(g)
        return self._masking_first(self.backward(g, rows=mask), mask)

    def _masking_first(self, found: Found, mask: Array) -> Found:
        own = found[0]
        assert isinstance(own, Share)
        if self.step.name == "sum":
            return {0: own._replace(mask=mask)}
        return found | {0: masked(both(mask, own.mask), own.value)}

    def fitted(self, found: Found) -> Found:
        for place, own in found.items():
            if isinstance(own, Share):
                shape = self.step.operands[place].shape
                found[place] = own.summed(broadcast("grad", own.value.shape, shape), shape)
        return found

    def of(self, cotangents: list[Cotangent]) -> Found:
        if len(cotangents) > 1:
            return self.fitted(self.backward([g.array() if g else None for g in cotangents]))
        share, flow = cotangents[0].share(), self.rule.flow
        if flow in (Flow.SUMS, Flow.EACH):
            return self.each(share)
        if share.mask is None or flow is Flow.ALL:
            return self.fitted(self.backward(cotangents[0].array()))
        ways = {Flow.MOVES: self.moves, Flow.LANES: self.lanes, Flow.ROWS: self.rows}
        return self.fitted(ways[flow](share))


def applied(
    rule: Rule, step: Step, results: Values, cotangents: list[Cotangent]
) -> list[Contribution]:
    if not any(x.type.size for x in results):
        return []
    application = _Application(rule, step, results)
    if rule.flow is Flow.PASSES:
        return [cotangents[0].mapped(lambda g: application.backward(g)[0][0])]
    found = application.of(cotangents)
    return [found.get(place) for place in range(len(step.operands))]
