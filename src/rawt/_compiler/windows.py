"""Convolution as one sum of products over a view of the windows, so that nothing is unfolded."""

from __future__ import annotations

from math import prod

from rawt._compiler import fields
from rawt._compiler.block import Block
from rawt._compiler.elements import Affine, Index, affine, counter
from rawt._compiler.fields import Field, Stored, constant, dense_strides
from rawt._compiler.rules import Call, permuted, rule, widened
from rawt._compiler.statements import Store
from rawt._core.scheduling.tiling import WindowJob
from rawt._typing import Shape
from rawt.shapes._windows import Window

_PANEL = 32  # output channels whose weights are laid out, and kept in the cache, together
_MANY_OUTPUTS = 8  # of a group; from here the vectors go along the channels


class _Space:
    """Named axes, outermost first. "windows" and "taps" stand for one along each spatial axis."""

    def __init__(self, names: str, sizes: dict[str, Shape]) -> None:
        self.shape = tuple([size for name in names.split() for size in sizes[name]])
        numbers = iter(range(len(self.shape)))
        self.axes = {name: [next(numbers) for _ in sizes[name]] for name in names.split()}

    def each(self, name: str) -> list[Affine]:
        return [counter(axis) for axis in self.axes[name]]

    def joined(self, *names: str) -> Affine:
        """The row-major position within some axes."""
        axes = [axis for name in names for axis in self.axes[name]]
        steps = dense_strides(tuple([self.shape[axis] for axis in axes]))
        return affine(0, steps).of(tuple(map(counter, axes)))

    def under(self, window: Window) -> list[Affine]:
        """The position in the padded input that a tap of a window is over."""
        pairs = zip(window, self.each("windows"), self.each("taps"))
        return [affine(0, (axis.stride, axis.dilation)).of(tuple(at)) for axis, *at in pairs]

    def strides(self, names: str) -> Shape:
        """Of memory that has just these axes, in this order."""
        axes = [axis for name in names.split() for axis in self.axes[name]]
        own = dict(zip(axes, dense_strides(tuple([self.shape[axis] for axis in axes]))))
        return tuple([own.get(axis, 0) for axis in range(len(self.shape))])

    def kept(self, strides: Shape) -> Shape:
        return tuple([size if stride else 1 for size, stride in zip(self.shape, strides)])

    def packed(self, block: Block, x: Field, index: Index, names: str) -> Field:
        """`x` at `index`, copied into memory that has these axes."""
        strides = self.strides(names)
        return block.copied(block.view(x, self.kept(strides), index), strides)

    def total(self, block: Block, left: Field, right: Field, names: str) -> Stored:
        """Of their products, in memory that has these axes."""
        terms = block.applied("product", left.dtype, left, right)
        terms.strides, terms.is_terms = dense_strides(self.shape), True
        strides = self.strides(names)
        target = fields.dense(self.kept(strides), terms.dtype, strides)
        axes = tuple([k for k, size in enumerate(self.shape) if size > 1 and not strides[k]])
        block.items.append(Store(target, terms, "add" if axes else None, axes))
        return target


def _padded(block: Block, x: Field, window: Window) -> Stored:
    shape = (*x.shape[:2], *(axis.reach for axis in window))
    if any(axis.before or axis.reach > axis.size for axis in window):
        starts = (0, 0, *(axis.before for axis in window))
        x = block.add(fields.overlaid(constant(0, x.dtype, shape), x, starts))
    return block.stored(x)


def _sizes(job: WindowJob, x: Field, outputs: int) -> dict[str, Shape]:
    window, groups, (samples, inputs, *_) = job.window, job.options["groups"], x.shape
    panel = _PANEL if outputs // groups % _PANEL == 0 else outputs // groups
    return {
        "samples": (samples,),
        "groups": (groups,),
        "inputs": (inputs // groups,),
        "panels": (outputs // groups // panel,),
        "outputs": (panel,),
        "windows": tuple([axis.windows for axis in window]),
        "taps": tuple([axis.kernel for axis in window]),
    }


def _windows(block: Block, x: Field, space: _Space, window: Window) -> Field:
    index = (space.joined("samples"), space.joined("groups", "inputs"), *space.under(window))
    return _padded(block, x, window).view(space.shape, index)


def _reordered(x: Stored, space: _Space, names: str, shape: Shape, block: Block) -> Field:
    order = [axis for name in names.split() for axis in space.axes[name]]
    order += [axis for axis in range(len(space.shape)) if axis not in order]
    return block.reshaped(permuted(block, x, order), shape)


@rule("rawt.convolve")
def _convolved(call: Call) -> Field:
    """Many output channels come out last in memory, where the next convolution also wants them."""
    block, job, (x, kernel, *bias) = call.block, call.argument(0), call.operands
    x, kernel, *bias = (widened(block, one) for one in (x, kernel, *bias))
    sizes = _sizes(job, x, kernel.shape[0])
    if prod(sizes["panels"] + sizes["outputs"]) >= _MANY_OUTPUTS:
        loops = "groups panels samples windows outputs taps inputs"
        weights, result = (
            "groups panels taps inputs outputs",
            "samples windows groups panels outputs",
        )
    elif x.strides[1] == 1:
        loops = "samples windows panels outputs groups taps inputs"
        weights, result = (
            "panels outputs taps inputs groups",
            "samples windows groups panels outputs",
        )
    else:
        loops = "samples groups panels outputs windows inputs taps"
        weights, result = (
            "groups panels outputs inputs taps",
            "samples groups panels outputs windows",
        )
    space, block.changes_layout = _Space(loops, sizes), True
    index = (
        space.joined("groups", "panels", "outputs"),
        space.joined("inputs"),
        *space.each("taps"),
    )
    packed = space.packed(block, kernel, index, weights)
    totals = space.total(block, _windows(block, x, space, job.window), packed, result)
    y = _reordered(totals, space, "samples groups panels outputs windows", call.shape, block)
    if bias:
        y = block.applied("add", y.dtype, y, block.view(bias[0], call.shape, (counter(1),)))
    return block.cast(y, call.dtype)


@rule("rawt.convolve_backward")
def _kernel_gradient(call: Call) -> Field:
    block, job = call.block, call.argument(0)
    x, g = (widened(block, one) for one in call.operands)
    sizes = _sizes(job, x, g.shape[1])
    space = _Space("groups panels taps inputs outputs samples windows", sizes)
    index = (
        space.joined("samples"),
        space.joined("groups", "panels", "outputs"),
        *space.each("windows"),
    )
    shares = space.packed(block, g, index, "samples windows groups panels outputs")
    result = "groups panels taps inputs outputs"
    totals = space.total(block, _windows(block, x, space, job.window), shares, result)
    return block.cast(
        _reordered(totals, space, "groups panels outputs inputs taps", call.shape, block),
        call.dtype,
    )
