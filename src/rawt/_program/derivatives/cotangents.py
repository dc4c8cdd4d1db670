"""Cotangent: the gradient with respect to one value, while its parts come in.

For a complex value it is conjugated, as in PyTorch. For a half it is float32.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from rawt._program.form import Type
from rawt._program.primitives import STANDARD
from rawt._program.rewriting import spec_of, zeros
from rawt._program.tracing.backend import traced, xp
from rawt._program.tracing.tracer import Tracer
from rawt._typing import Array, Shape
from rawt.ops._shared.masking import kept_where
from rawt.shapes._basic import with_rank

_FEW = 2**8  # elements, for which a kernel does not pay


def working(kind: Type) -> Type:
    """The type of a float's cotangent or tangent."""
    return Type(kind.shape, kind.spec.working)


def widened(x: Tracer) -> Array:
    return spec_of(x).working.cast(x) if x.type.is_float else x


def kept(mask: Array, x: Array) -> Array:
    spec = spec_of(x)
    is_small = max(mask.type.size, x.type.size) <= _FEW
    return (kept_where.generic if is_small else kept_where)(spec, mask, x)


def both(first: Array, second: Array) -> Array:
    """Of two masks, where None keeps everything."""
    return second if first is None else first if second is None else first & second


def _is_opposite(first: Tracer, second: Tracer) -> bool:
    is_not = first.call and first.made_by(STANDARD["logical_not"])
    return bool(is_not and first.call and first.call.operands[0] is second)


def _either(first: Array, second: Array) -> Array:
    if (
        first is None
        or second is None
        or _is_opposite(first, second)
        or _is_opposite(second, first)
    ):
        return None
    return first | second


class Share(NamedTuple):
    """A part of a cotangent. Both arrays broadcast to the value's shape.

    The mask says which elements an op such as `where` chose. It is handed back through the steps
    that made the operand, so the others get 0 even where a slope is inf or NaN.
    """

    value: Array
    mask: Array = None
    is_clean: bool = True  # `value` is already 0 outside the mask

    def cleaned(self) -> Array:
        return self.value if self.is_clean else kept(self.mask, self.value)

    def summed(self, source: Shape, target: Shape) -> Share:
        """For an operand of shape `target` that was broadcast to `source`."""
        rank = len(source)
        axes = tuple([k for k, n in enumerate(with_rank(target, rank)) if n != source[k]])
        if not axes and rank == len(target):
            return self

        def reduced(function: Callable[..., Array], x: Array) -> Array:
            x = function(x, axis=axes, keepdims=True) if axes else x
            return xp.reshape(x, x.shape[rank - len(target) :])

        mask = (
            None if self.mask is None else xp.reshape(self.mask, with_rank(self.mask.shape, rank))
        )
        is_mixed = mask is not None and any(mask.shape[axis] != 1 for axis in axes)
        value = self.cleaned() if is_mixed else self.value
        sizes = [source[k] if k in axes else n for k, n in enumerate(with_rank(value.shape, rank))]
        total = reduced(xp.sum, xp.broadcast_to(value, tuple(sizes)))
        return Share(
            total, None if mask is None else reduced(xp.any, mask), is_mixed or self.is_clean
        )


def masked(mask: Array, value: Array) -> Share:
    return Share(value, mask, False)


class Update(NamedTuple):
    """A part of a cotangent that reaches few elements, and costs only those to add."""

    values: Array
    add: Callable[[Array, Array], Array]  # (the total so far or None, the values)
    marks: Array = None  # like the values, and 0 for those that were not chosen


class Cotangent:
    def __init__(self, kind: Type, first: Contribution = None) -> None:
        self.type = working(kind) if kind.is_float else kind
        self._dense: Share | None = None
        self._updates: list[Update] = []
        self.add(first)

    def __bool__(self) -> bool:
        """False if it is known to be 0."""
        return self._dense is not None or bool(self._updates)

    def add(self, part: Contribution) -> None:
        if isinstance(part, Cotangent):
            self.add(part._dense)
            self._updates += part._updates
        elif isinstance(part, Update):
            self._updates.append(part)
        elif part is not None:
            self._add_share(part if isinstance(part, Share) else Share(part))

    def _add_share(self, share: Share) -> None:
        old, value, spec = self._dense, share.value, traced(self.type.spec)
        is_wider = value.dtype.kind == "c" and spec.dtype.kind == "f"
        share = share._replace(value=spec.cast(xp.real(value) if is_wider else value))
        if old is None:
            self._dense = share
        elif old.mask is share.mask:
            self._dense = Share(old.value + share.value, old.mask, old.is_clean and share.is_clean)
        else:
            self._dense = Share(old.cleaned() + share.cleaned(), _either(old.mask, share.mask))

    def _whole(self, x: Array) -> Array:
        return xp.broadcast_to(traced(self.type.spec).cast(x), self.type.shape)

    def _mask_with_updates(self) -> Array:
        dense, spec = self._dense, traced(self.type.spec)
        if all(one.marks is None for one in self._updates) or (dense and dense.mask is None):
            return None
        total = None if dense is None else self._whole(dense.mask)
        for values, add, marks in self._updates:
            total = add(total, spec.full(values.shape, 1) if marks is None else marks)
        return total != 0

    def share(self) -> Share:
        """All of it."""
        if self._updates:
            total = None if self._dense is None else self._whole(self._dense.cleaned())
            for update in self._updates:
                total = update.add(total, update.values)
            self._dense, self._updates = Share(total, self._mask_with_updates()), []
        return self._dense or Share(zeros(self.type))

    def array(self) -> Array:
        return self._whole(self.share().cleaned())

    def mapped(self, function: Callable[[Array], Array]) -> Cotangent:
        """For a function that leaves the values as they are."""
        dense = self._dense and self._dense._replace(value=function(self._dense.value))
        result = Cotangent(self.type, dense)
        result._updates = [one._replace(values=function(one.values)) for one in self._updates]
        return result

    @property
    def gate(self) -> Array:
        """Its mask, if that is one flag for the whole."""
        mask = None if self._updates or self._dense is None else self._dense.mask
        return xp.reshape(mask, ()) if mask is not None and mask.type.size == 1 else None

    def gated(self, gate: Array) -> Cotangent:
        dense = self._dense and masked(both(gate, self._dense.mask), self._dense.value)
        result = Cotangent(self.type, dense)
        for values, add, marks in self._updates:
            marks = spec_of(values).full(values.shape, 1) if marks is None else marks
            result.add(Update(kept(gate, values), add, kept(gate, marks)))
        return result


Contribution = Cotangent | Share | Update | Tracer | None
