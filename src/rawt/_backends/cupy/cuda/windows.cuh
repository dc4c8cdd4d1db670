// Pools, and the sums of a transposed convolution. Each thread makes one cell of the result, at
// the coordinates `here`, from arrays of shape (N, C, spatial...).

namespace windows {

typedef long long Index;

// Window w covers the cells w * stride - before + tap * dilation.
// An average counts the places from `low` up to `high`.
struct Axis { Index kernel, stride, dilation, before, low, high; };

__device__ inline Index places_averaged(const Axis& along, Index window) {
    const Index start = window * along.stride - along.before;
    return min(start + along.kernel, along.high) - max(start, along.low);
}

// Set `at` to each cell under the window `here` in row-major order, and call `visit`.
template <int axis, int rank, typename Array, typename Visit>
__device__ void each_cell(
    const Array& x, const Axis (&axes)[rank], const ptrdiff_t* here, Index* at, Visit visit
) {
    if constexpr (axis == rank) {
        visit();
    } else {
        const Axis& along = axes[axis];
        Index& cell = at[axis + 2] = here[axis + 2] * along.stride - along.before;
        for (Index tap = 0; tap < along.kernel; tap++, cell += along.dilation)
            if (0 <= cell && cell < x.shape()[axis + 2])
                each_cell<axis + 1>(x, axes, here, at, visit);
    }
}

// Set `at` to each window over the cell `here`, and call `visit` with the row-major tap.
template <int axis, int rank, typename Array, typename Visit>
__device__ void each_window(
    const Array& x, const Axis (&axes)[rank], const ptrdiff_t* here, Index* at, Index outer_tap,
    Visit visit
) {
    if constexpr (axis == rank) {
        visit(outer_tap);
    } else {
        const Axis& along = axes[axis];
        const Index place = here[axis + 2] + along.before;
        if (place < 0) return;
        const Index step = along.dilation == 1 ? along.stride : 1;
        for (Index tap = place % step; tap < along.kernel; tap += step) {
            const Index start = place - tap * along.dilation, window = start / along.stride;
            if (start < 0) return;
            if (window * along.stride != start || window >= x.shape()[axis + 2]) continue;
            at[axis + 2] = window;
            each_window<axis + 1>(x, axes, here, at, outer_tap * along.kernel + tap, visit);
        }
    }
}

// The first maximum or first NaN. `offset` gets its place in the plane.
template <typename T, int rank, typename Array>
__device__ T largest(
    const Array& x, const Axis (&axes)[rank], const ptrdiff_t* here, Index& offset
) {
    Index at[rank + 2] = {here[0], here[1]}, found = -1;
    T best = T(0);
    each_cell<0>(x, axes, here, at, [&] {
        const T value = x[at];
        if (found >= 0 && (value <= best || best != best)) return;
        best = value, found = 0;
        for (int axis = 2; axis < rank + 2; axis++) found = found * x.shape()[axis] + at[axis];
    });
    offset = found;
    return best;
}

template <typename T, int rank, typename Array>
__device__ T largest(const Array& x, const Axis (&axes)[rank], const ptrdiff_t* here) {
    Index unused;
    return largest<T>(x, axes, here, unused);
}

// For the second of two passes: `earlier` has the offsets that the cells of `x` came from.
template <typename T, int rank, typename Array, typename Offsets>
__device__ T largest(
    const Array& x, const Axis (&axes)[rank], const ptrdiff_t* here, Index& offset,
    const Offsets& earlier
) {
    const T best = largest<T>(x, axes, here, offset);
    const Index planes = x.shape()[0] * x.shape()[1], plane = here[0] * x.shape()[1] + here[1];
    offset = earlier[ptrdiff_t(plane * (x.size() / planes) + offset)];
    return best;
}

// `Total` is the type to add in, `Real` that of its parts, and `Cell` the type to read through.
template <typename Total, typename Real, typename Cell, int rank, typename Array>
__device__ Total average(const Array& x, const Axis (&axes)[rank], const ptrdiff_t* here) {
    const Real headroom = Real(1) / (1ll << 40);
    Index at[rank + 2] = {here[0], here[1]}, count = 1;
    Total total = Real(0), shrunken = Real(0);  // the second stands in if the first overflows
    each_cell<0>(x, axes, here, at, [&] {
        const Total value = Total(Cell(x[at]));
        total += value, shrunken += value * headroom;
    });
    for (int axis = 0; axis < rank; axis++) count *= places_averaged(axes[axis], here[axis + 2]);
    return isfinite(total) ? total / Real(count) : shrunken / Real(count) / headroom;
}

template <typename Total, typename Real, typename Cell, int rank, typename Array>
__device__ Total shares(const Array& x, const Axis (&axes)[rank], const ptrdiff_t* here) {
    Index at[rank + 2] = {here[0], here[1]};
    Total total = Real(0);
    each_window<0>(x, axes, here, at, 0, [&](Index) {
        Index count = 1;
        for (int axis = 0; axis < rank; axis++) count *= places_averaged(axes[axis], at[axis + 2]);
        total += Total(Cell(x[at])) / Real(count);
    });
    return total;
}

// `terms` has shape (N, C, windows..., taps). Integers are added as unsigned ones, which wrap.
template <typename Total, int rank, typename Array>
__device__ Total folded(const Array& terms, const Axis (&axes)[rank], const ptrdiff_t* here) {
    Index at[rank + 3] = {here[0], here[1]};
    Total total = Total(0);
    each_window<0>(terms, axes, here, at, 0, [&](Index tap) {
        at[rank + 2] = tap;
        total += Total(terms[at]);
    });
    return total;
}

}  // namespace windows
