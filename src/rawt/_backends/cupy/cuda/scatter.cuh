// Writes that may meet in one cell, from threads that run in any order.

namespace scatter {

template <typename T> __device__ void add(T& cell, T value) { atomicAdd(&cell, value); }

__device__ inline void add(long long& cell, long long value) {
    atomicAdd((unsigned long long*)&cell, (unsigned long long)value);
}

template <typename T> __device__ void add(complex<T>& cell, complex<T> value) {
    atomicAdd((T*)&cell, value.real());
    atomicAdd((T*)&cell + 1, value.imag());
}

// CUDA's own atomic minimum and maximum take no floats. `Bits` is unsigned, and as wide as `T`.
template <typename Bits, bool is_max, typename T> __device__ void keep_extreme(T& cell, T value) {
    Bits seen = *(volatile Bits*)&cell, wanted;
    memcpy(&wanted, &value, sizeof(T));
    while (true) {
        T held;
        memcpy(&held, &seen, sizeof(T));
        if (held != held || (is_max ? held >= value : held <= value)) return;
        const Bits found = atomicCAS((Bits*)&cell, seen, wanted);
        if (found == seen) return;
        seen = found;
    }
}

// The write of the highest number wins. `winner` starts below 0, and only rises.
// A thread that stores a value looks again afterwards, and stores that of any newer winner.
// A winner that it does not see came later, and so stores later. The last store is thus right.
template <typename T, typename Number, typename Array>
__device__ void keep_last(T& cell, Number& winner, const Array& values, Number mine) {
    if (atomicMax(&winner, mine) > mine) return;
    __threadfence();
    for (Number stored = -1; stored != mine; mine = *(volatile Number*)&winner) {
        cell = values[stored = mine];
        __threadfence();
    }
}

// No atomic multiplies, so the writes to a cell are chained in a list, which one thread walks.
// Links count from 1, and 0 ends the list.
template <typename Total, typename Links, typename Array>
__device__ Total product(
    Total total, unsigned long long last, const Links& earlier, const Array& values
) {
    for (; last; last = earlier[ptrdiff_t(last - 1)]) total *= Total(values[ptrdiff_t(last - 1)]);
    return total;
}

}  // namespace scatter
