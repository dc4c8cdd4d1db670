"""The geometry under every convolution and pool, for any number of spatial axes."""

from __future__ import annotations

from math import gcd, prod
from typing import Any, NamedTuple

from rawt._errors import ShapeError
from rawt._typing import Ints, Shape
from rawt.shapes._arguments import as_int, as_ints, as_pairs, as_shape, is_sequence, require_choice


class Axis(NamedTuple):
    """Window `w` of `windows` covers the cells `w * stride - before + tap * dilation`.

    A convolution or pool maps the `size` cells to the windows; a transposed op maps them back.
    """

    size: int
    windows: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    # A tile leaves out this many cells of the whole axis, before and after its own.
    origin: int = 0
    remainder: int = 0

    @property
    def whole_size(self) -> int:
        return self.origin + self.size + self.remainder

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def reach(self) -> int:
        """The length from the first tap of the first window to the last tap of the last."""
        return (self.windows - 1) * self.stride + self.span

    def counted(self, with_padding: bool) -> tuple[int, int]:
        """The range of places that an average counts. What `ceil_mode` adds never counts."""
        if with_padding:
            return -self.before, self.size + self.after
        return -self.origin, self.size + self.remainder

    def taps(self, tap: int) -> slice:
        """The cells under one tap of every window, counted from the start of the padding."""
        first = tap * self.dilation
        return slice(first, first + (self.windows - 1) * self.stride + 1, self.stride)

    def for_windows(self, part: slice) -> tuple[slice, Axis]:
        """The cells that some of the windows read, and the geometry of that tile."""
        first = part.start * self.stride - self.before
        end = (part.stop - 1) * self.stride - self.before + self.span
        low, high = (min(max(cell, 0), self.size) for cell in (first, end))
        return slice(low, high), self._tile(slice(low, high), part)

    def for_cells(self, part: slice) -> tuple[slice, Axis]:
        """The windows that cover some of the cells, and the geometry of that tile."""
        first = (part.start + self.before - self.span) // self.stride + 1
        end = (part.stop - 1 + self.before) // self.stride + 1
        low, high = (min(max(window, 0), self.windows) for window in (first, end))
        return slice(low, high), self._tile(part, slice(low, high))

    def _tile(self, cells: slice, windows: slice) -> Axis:
        return self._replace(
            size=cells.stop - cells.start,
            windows=windows.stop - windows.start,
            before=self.before + cells.start - windows.start * self.stride,
            after=self.after + self.size - cells.stop,
            origin=self.origin + cells.start,
            remainder=self.remainder + self.size - cells.stop,
        )

    def phases(self) -> list[tuple[slice, slice, Axis]]:
        """The transposed op as forward ops of stride 1, so that no inserted zero is multiplied.

        Cells that are equal modulo the stride meet the same taps. Each entry gives those cells,
        their taps (to be reversed), and the forward geometry over the windows.
        """
        common = gcd(self.stride, self.dilation)
        tap_step, result = self.stride // common, []
        for first_tap in range(min(tap_step, self.kernel)):
            first_cell = (first_tap * self.dilation - self.before) % self.stride
            taps = range(first_tap, self.kernel, tap_step)
            cells = range(first_cell, self.size, self.stride)
            if cells:
                before = (taps[-1] * self.dilation - self.before - first_cell) // self.stride
                forward = Axis(
                    self.windows, len(cells), len(taps), 1, self.dilation // common, before, 0
                )
                forward = forward._replace(after=forward.reach - forward.size - before)
                cell_slice = slice(first_cell, self.size, self.stride)
                result.append((cell_slice, slice(first_tap, self.kernel, tap_step), forward))
        return result

    def rows(self) -> range:
        """The rows that hold the cells, when the padded axis is cut into rows of one stride."""
        return range(self.before // self.stride, (self.before + self.size - 1) // self.stride + 1)

    def columns(self) -> range:
        """The columns of `rows` that are needed: all, unless there is one row."""
        first = self.before % self.stride
        return range(self.stride) if len(self.rows()) > 1 else range(first, first + self.size)

    def phase_runs(self) -> list[tuple[range, Axis]]:
        """`phases` for a dilation of 1, with those together that have equally many taps.

        Each entry gives some `columns`, and the forward geometry that yields their `rows`.
        """
        taps, longer = divmod(self.kernel, self.stride)  # the first `longer` phases have one more
        rows, columns = self.rows(), self.columns()
        runs = []
        for low, high, count in ((0, longer, taps + 1), (longer, self.stride, taps)):
            part = range(max(low, columns.start), min(high, columns.stop))
            if part and count:
                forward = Axis(self.windows, len(rows), count, 1, 1, count - 1 - rows.start, 0)
                after = forward.reach - forward.size - forward.before
                runs.append((part, forward._replace(after=after)))
        return runs


Window = tuple[Axis, ...]


def has_many_phases(window: Window) -> bool:
    """Whether a transposed op is better done by `phase_runs`."""
    count = prod(min(axis.stride, axis.kernel) for axis in window)
    return count > 8 and all(axis.dilation == 1 for axis in window)


class WindowPlan(NamedTuple):
    window: Window
    shape: Shape  # of the result, with a batch axis only if the input has one


def plan_conv(
    op: str, input: Shape, kernel: Shape, stride: Any, padding: Any, dilation: Any, groups: Any
) -> WindowPlan:
    rank, groups = _conv_layout(op, input, kernel, groups)
    _require_channels(op, input, kernel, kernel[1] * groups, groups)
    window = _forward(op, input, kernel[2:], stride, padding, dilation, False)
    return WindowPlan(window, (*input[: -rank - 1], kernel[0], *(a.windows for a in window)))


def plan_conv_transpose(
    op: str,
    input: Shape,
    kernel: Shape,
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: Any,
) -> WindowPlan:
    rank, groups = _conv_layout(op, input, kernel, groups)
    _require_channels(op, input, kernel, kernel[0], groups)
    window = []
    for count, taps, step, gap, extra, pair in zip(
        input[-rank:],
        kernel[2:],
        per_axis(op, "stride", stride, rank, 1),
        per_axis(op, "dilation", dilation, rank, 1),
        per_axis(op, "output_padding", output_padding, rank, 0),
        _padding(op, padding, rank),
    ):
        if extra >= max(step, gap):
            raise ValueError(
                f"{op}: output_padding {extra} must be below the stride {step} or dilation {gap}"
            )
        full = (count - 1) * step + (taps - 1) * gap + 1 + extra
        if isinstance(pair, str):
            before = _split_padding(full - count * step, pair == "same_lower")[0]
            pair = (before, full - count * step - before)
        size = full - sum(pair)
        if size < 1 or count < 1:
            raise ShapeError(
                f"{op}: input {input}, kernel {kernel} and padding {padding!r} leave no output; "
                "use less padding or a larger input"
            )
        window.append(_axis(size, count, taps, step, gap, pair))
    sizes = (axis.size for axis in window)
    return WindowPlan(tuple(window), (*input[: -rank - 1], kernel[1] * groups, *sizes))


def plan_pool(
    op: str,
    rank: int,
    input: Shape,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
) -> WindowPlan:
    require_layout(op, input, rank)
    kernel = per_axis(op, "kernel_size", kernel_size, rank, 1)
    stride = kernel if stride is None else stride
    window = _forward(op, input, kernel, stride, padding, dilation, ceil_mode)
    if any(map(_has_window_in_padding, window)):
        raise ShapeError(
            f"{op}: with input {input}, kernel_size {kernel} and padding {padding!r}, a window "
            "lies wholly in the padding; use less padding"
        )
    return WindowPlan(window, (*input[:-rank], *(axis.windows for axis in window)))


def same_pair(size: int, span: int, stride: int, lower: bool) -> tuple[int, int]:
    windows = -(-size // stride)
    return _split_padding((windows - 1) * stride + span - size, lower)


def per_axis(op: str, name: str, value: Any, rank: int, least: int) -> tuple[int, ...]:
    values = as_ints(op, name, value, least)
    if not is_sequence(value):
        return values * rank
    if len(values) != rank:
        raise ValueError(f"{op}: {name} {values} must be one int, or one for each of {rank} axes")
    return values


def require_layout(op: str, input: Shape, rank: int) -> None:
    if rank < 1 or len(input) - rank not in (1, 2):
        raise ShapeError(
            f"{op}: input {input} must be (N, C, spatial...) or (C, spatial...) with "
            f"{max(rank, 1)} spatial axes; add or drop axes with expand_dims or squeeze"
        )


def _axis(
    size: int, windows: int, taps: int, stride: int, dilation: int, padding: tuple[int, int]
) -> Axis:
    """A stride or dilation that is never taken may be huge; libraries get a harmless one."""
    axis = Axis(size, windows, taps, stride, dilation if taps > 1 else 1, *padding)
    ample = size + sum(map(abs, padding)) + axis.span
    return axis if windows > 1 else axis._replace(stride=min(stride, ample))


def _split_padding(total: int, lower: bool) -> tuple[int, int]:
    small = max(total, 0) // 2
    large = max(total, 0) - small
    return (large, small) if lower else (small, large)


def _padding(op: str, padding: Any, rank: int) -> list[tuple[int, int] | str]:
    if isinstance(padding, str):
        require_choice(op, "padding", padding, ("valid", "same", "same_lower"))
        return [(0, 0) if padding == "valid" else padding] * rank
    if not (is_sequence(padding) and any(map(is_sequence, padding))):
        return [(width, width) for width in per_axis(op, "padding", padding, rank, 0)]
    if len(padding) != rank:
        raise ValueError(f"{op}: padding {padding!r} must have one pair for each of {rank} axes")
    return list(as_pairs(op, "padding", padding, 0))


def _forward(
    op: str, input: Shape, kernel: Shape, stride: Any, padding: Any, dilation: Any, ceil: bool
) -> Window:
    rank, window = len(kernel), []
    for size, taps, step, gap, pair in zip(
        input[-rank:],
        kernel,
        per_axis(op, "stride", stride, rank, 1),
        per_axis(op, "dilation", dilation, rank, 1),
        _padding(op, padding, rank),
    ):
        span = (taps - 1) * gap + 1
        round_up = ceil and not isinstance(pair, str)
        if isinstance(pair, str):
            pair = same_pair(size, span, step, pair == "same_lower")
        slack = size + sum(pair) - span
        count = (slack + (step - 1 if round_up else 0)) // step + 1
        if round_up and (count - 1) * step >= size + pair[0]:
            count -= 1
        if count < 1:
            raise ShapeError(
                f"{op}: a kernel of size {kernel} with dilation {dilation} is larger than input "
                f"{input} with padding {padding!r}; use a smaller kernel or more padding"
            )
        window.append(_axis(size, count, taps, step, gap, pair))
    return tuple(window)


def _has_window_in_padding(axis: Axis) -> bool:
    last_start = (axis.windows - 1) * axis.stride - axis.before
    if axis.size == 0 or axis.before >= axis.span or last_start >= axis.size:
        return True
    # A dilated window that starts in the padding can step over all the data.
    starts = range(-axis.before, min(last_start + 1, 0), axis.stride)[: axis.size + 1]
    return axis.dilation > axis.size and any(start % axis.dilation >= axis.size for start in starts)


def _conv_layout(op: str, input: Shape, kernel: Shape, groups: Any) -> tuple[int, int]:
    if len(kernel) < 3 or 0 in kernel[2:]:
        raise ShapeError(
            f"{op}: kernel {kernel} must have two channel axes, then non-empty spatial axes"
        )
    require_layout(op, input, len(kernel) - 2)
    return len(kernel) - 2, as_int(op, "groups", groups, 1)


def _require_channels(op: str, input: Shape, kernel: Shape, wanted: int, groups: int) -> None:
    channels = input[1 - len(kernel)]
    if channels != wanted:
        raise ShapeError(
            f"{op}: input {input} has {channels} channels but kernel {kernel} with "
            f"groups={groups} takes {wanted}; make them equal"
        )
    if kernel[0] % groups:
        raise ShapeError(f"{op}: the first axis of kernel {kernel} must divide by groups={groups}")


def unpooled_shape(op: str, rank: int, pooled: Shape, name: str, given: Ints) -> Shape:
    require_layout(op, pooled, rank)
    sizes = as_shape(op, given, name)
    shape = (*pooled[:-rank], *sizes[-rank:])
    if len(sizes) not in (rank, len(shape)) or sizes != shape[-len(sizes) :]:
        raise ShapeError(
            f"{op}: {name} {sizes} does not suit an input of shape {pooled}; give {rank} spatial "
            "sizes, or the full shape with the same batch and channels"
        )
    return shape
