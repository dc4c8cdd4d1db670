// What the expressions in formulas.py call, beyond CUDA's and Thrust's own functions.
// All are templates, so a kernel pays only for those that it uses.

namespace cellwise {

// Signed overflow is undefined in C++, so integers are worked as unsigned ones.
template <int size> struct Words { typedef unsigned int type; };
template <> struct Words<8> { typedef unsigned long long type; };
template <typename T> __device__ typename Words<sizeof(T)>::type word(T x) { return x; }

template <typename To, typename From> __device__ To reinterpreted(From x) {
    To result;
    memcpy(&result, &x, sizeof(To));
    return result;
}

template <typename T> struct Found {
    T value;
    unsigned long long place;
    __device__ Found() {}
    __device__ Found(T value, long long place) : value(value), place(place) {}
};

// The more extreme of the two, where NaN beats any number; in a tie, the earlier.
template <bool is_max, typename T> __device__ Found<T> first(Found<T> a, Found<T> b) {
    const auto beats = [](T x, T y) { return (is_max ? x > y : x < y) || (x != x && y == y); };
    return beats(b.value, a.value) || (!beats(a.value, b.value) && b.place < a.place) ? b : a;
}

template <typename T> __device__ T whole_quotient(T a, T b) {
    if (b == 0) return 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

template <typename T> __device__ T whole_remainder(T a, T b) {
    if (b == 0) return 0;
    const T rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename T> __device__ T whole_power(T a, T b) {
    auto result = word(T(1));
    for (auto square = word(a); b > 0; b >>= 1, square *= square)
        if (b & 1) result *= square;
    return result;
}

template <typename T> __device__ T remainder(T a, T b) {
    const T rest = ::fmod(a, b);
    return ::copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
}

// Flooring the rounded quotient would make 1 // 0.1 equal 10.
template <typename T> __device__ T quotient(T a, T b) {
    if (b == 0) return a / b;
    const T rest = ::fmod(a, b);
    const T whole = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
    return ::copysign(::rint(whole), a / b);
}

// CUDA's `pow` can miss by a unit where other libraries are exact.
template <typename T> __device__ T power(T a, T b) {
    if (b == 2) return a * a;
    if (b == T(0.5) && a > 0) return ::sqrt(a);
    return a == 2 && b == ::rint(b) && ::fabs(b) < 9999 ? ::ldexp(T(1), int(b)) : ::pow(a, b);
}

template <typename T> __device__ T log2(T x) {
    int exponent;
    return ::frexp(x, &exponent) == T(0.5) ? T(exponent - 1) : ::log2(x);
}

// CUDA's can round the largest float up to inf, although the other side adds nothing.
template <typename T> __device__ T hypot(T a, T b) {
    const T negligible = T(1) / (1 << 30);
    a = ::fabs(a), b = ::fabs(b);
    return b < a * negligible ? a : a < b * negligible ? b : ::hypot(a, b);
}

template <typename T> __device__ T logaddexp(T a, T b) {
    if (a == b) return a + T(0.693147180559945309);
    return (a > b ? a : b) + ::log1p(::exp(-::fabs(a - b)));
}

// On the bits, of which `Signed` has as many as `T`: arithmetic would flush subnormals.
template <typename Signed, typename T> __device__ T next_after(T from, T to) {
    if (isnan(from) || isnan(to)) return isnan(from) ? from : to;
    const Signed sign = Signed(1ull << (8 * sizeof(T) - 1));
    const Signed a = reinterpreted<Signed>(from), b = reinterpreted<Signed>(to);
    const Signed here = a < 0 ? sign - a : a, there = b < 0 ? sign - b : b;
    if (here == there) return to;
    if (here == 0) return reinterpreted<T>(Signed(there < 0 ? sign + 1 : 1));
    return reinterpreted<T>(Signed((here < there) == (here > 0) ? a + 1 : a - 1));
}

template <typename T> __device__ complex<T> from_parts(T real, T imag) { return {real, imag}; }

// Smith's method. Thrust's inverts the size of the divisor, which can flush to 0.
template <typename T> __device__ complex<T> unscaled_quotient(complex<T> z, complex<T> w) {
    const T a = z.real(), b = z.imag(), c = w.real(), d = w.imag();
    if (c == 0 && d == 0) return {a / ::fabs(c), b / ::fabs(c)};
    if (::fabs(c) >= ::fabs(d)) {
        const T ratio = d / c, size = c + d * ratio;
        return {(a + b * ratio) / size, (b - a * ratio) / size};
    }
    const T ratio = c / d, size = c * ratio + d;
    return {(a * ratio + b) / size, (b * ratio - a) / size};
}

// A tiny operand is scaled up, so that no term of it is flushed.
template <typename T> __device__ complex<T> divide(complex<T> z, complex<T> w) {
    const auto scale = [](complex<T> x) {
        return ::fabs(x.real()) + ::fabs(x.imag()) < T(1e-28) ? T(1ull << 32) : T(1);
    };
    return unscaled_quotient(z * scale(z), w * scale(w)) * (scale(w) / scale(z));
}

// Thrust's cancels beside 1, overflows at the top of the range, and has no special values.
template <typename T> __device__ complex<T> log(complex<T> z) {
    const T x = ::fabs(z.real()), y = ::fabs(z.imag()), angle = ::atan2(z.imag(), z.real());
    const T larger = x < y ? y : x, smaller = x < y ? x : y;
    if (T(0.5) < larger && larger < 2)
        return {::log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2, angle};
    if (larger > T(1e30)) return {::log(::hypot(x / 4, y / 4)) + T(1.386294361119890619), angle};
    return {::log(::hypot(x, y)), angle};
}

template <typename T> __device__ complex<T> log_to_base(complex<T> z, double log_of_base) {
    return cellwise::log(z) / T(log_of_base);
}

template <typename T> __device__ complex<T> power(complex<T> z, complex<T> w) {
    if (w == complex<T>(0)) return T(1);
    return z == complex<T>(0) && w.real() > 0 ? T(0) : thrust::exp(cellwise::log(z) * w);
}

// Thrust's have NaN in both parts where the standard keeps one.
template <typename T> __device__ complex<T> acosh(complex<T> z) {
    if (z.real() == 0 && isnan(z.imag())) return {z.imag(), T(1.570796326794896619)};
    return thrust::acosh(z);
}

template <typename T> __device__ complex<T> tanh(complex<T> z) {
    if (z.real() == 0 && !isfinite(z.imag())) return {z.real(), z.imag() - z.imag()};
    return thrust::tanh(z);
}

template <typename T> __device__ complex<T> tan(complex<T> z) {
    const complex<T> turned = cellwise::tanh(complex<T>(-z.imag(), z.real()));
    return {turned.imag(), -turned.real()};
}

// A cell of `array`, or `outside` if the coordinates miss it.
template <typename Array, typename T, typename... Coordinates>
__device__ T cell_or(const Array& array, T outside, Coordinates... coordinates) {
    const long long at[] = {coordinates...};
    for (int axis = 0; axis < Array::ndim; axis++)
        if ((unsigned long long)at[axis] >= array.shape()[axis]) return outside;
    return array[at];
}

}  // namespace cellwise
