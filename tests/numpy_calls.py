"""Calls of NumPy's functions and of an array's methods. NumPy itself is the oracle of each.

Each line is an expression over the names of `inputs`, which are arrays or tensors, and of
`CONSTANTS`, which stay bare NumPy arrays.
"""

import re
from typing import NamedTuple

import numpy as np


def inputs(floats="float64", integers="int64"):
    rng = np.random.default_rng(0)
    square, holed = rng.normal(size=(4, 4)), rng.normal(size=(3, 4))
    holed[0, 1] = holed[2, 3] = np.nan
    real = {
        "a": rng.normal(size=(3, 4)),
        "b": rng.normal(size=(3, 4)),
        "c": rng.normal(size=(2, 3, 4)),
        "v": rng.normal(size=4),
        "w": rng.uniform(0.5, 2, size=4),
        "x": rng.normal(size=9),
        "t": np.cumsum(rng.uniform(0.5, 1, size=9)),
        "s": np.array(1.5),
        "m": square,
        "p": square @ square.T + 4 * np.eye(4),
        "h": holed,
    }
    whole = {
        "i": np.array([2, 0, 3, 2]),
        "j": np.array([[5, -3, 2, 2], [0, 7, -3, 1], [5, -3, 2, 2]]),
    }
    return {
        **{name: array.astype(floats) for name, array in real.items()},
        **{name: array.astype(integers) for name, array in whole.items()},
        "z": (rng.normal(size=(3, 4)) + 1j * rng.normal(size=(3, 4))).astype(
            np.result_type(floats, 1j)
        ),
        "k": np.array([[True, False, True, True], [False, False, True, False], [True] * 4]),
        "u": np.array([200, 3, 250, 0], np.uint8),
    }


CONSTANTS = {
    "np": np,
    "V": np.array([0.5, -1.0, 2.0, 4.0]),
    "I": np.array([3, 0, 1]),
    "K": np.array([True, False, False, True]),
    "windows": np.lib.stride_tricks.sliding_window_view,
}


class Call(NamedTuple):
    code: str
    traits: str

    @property
    def op(self):
        return found[0] if (found := re.search(r"[\w.]+(?=\()", self.code)) else "operator"

    @property
    def names(self):
        return sorted(set(compile(self.code, "", "eval").co_names) & set(inputs()))

    def __call__(self, **arrays):
        return eval(self.code, CONSTANTS | arrays)


def calls(text, traits=""):
    """sized: a shape depends on values. python: it gives Python's values. own: rawt's rule gives
    another dtype. tied: the gradient is not unique. wide: it names a dtype of 64 bits."""
    codes = [code.strip() for line in text.strip().splitlines() for code in line.split(";")]
    return [Call(code, traits + " wide" * bool(re.search("64|128|f8", code))) for code in codes]


UNARY = """abs absolute arccos arcsin arcsinh arctan arctanh cbrt ceil conj cos cosh
    deg2rad degrees exp exp2 expm1 fabs floor isfinite isinf isnan logical_not modf
    negative positive rad2deg radians reciprocal rint sign signbit sin sinh square tan
    tanh trunc""".split()
BINARY = """add arctan2 copysign divide divmod equal floor_divide fmax fmin fmod greater
    greater_equal heaviside hypot less less_equal logaddexp logaddexp2 logical_and
    logical_or logical_xor maximum minimum multiply not_equal remainder subtract""".split()
BITWISE = "bitwise_and bitwise_or bitwise_xor left_shift right_shift".split()
TOTALS = "sum prod max min amax amin mean var std median ptp any all argmax argmin count_nonzero"
SKIPPING = "nansum nanprod nanmax nanmin nanmean nanvar nanstd nanmedian nanargmax nanargmin"

CALLS = [
    *calls("; ".join(f"np.{name}(a / 3)" for name in UNARY)),
    *calls("; ".join(f"np.{name}(w + 1)" for name in "arccosh log log10 log1p log2 sqrt".split())),
    *calls("; ".join(f"np.{n}(a, w); np.{n}(V, a); np.{n}(a, 0.75)" for n in BINARY)),
    *calls("; ".join(f"np.{name}(j, i)" for name in BITWISE)),
    *calls(
        "; ".join(
            f"np.{n}(c); np.{n}(c, 1); np.{n}(c, axis=-1, keepdims=True)" for n in TOTALS.split()
        )
    ),
    *calls("; ".join(f"np.{name}(h); np.{name}(h, 1, keepdims=True)" for name in SKIPPING.split())),
    # Ufuncs: keywords and methods
    *calls("""
        np.power(w, a); np.power(2, i); np.float_power(i, 2); np.invert(j); np.fmod(j, 3)
        np.fmod(j, -i - 1); np.ldexp(v, i); np.ldexp(v, -3); np.sqrt(i); np.divide(j, 2)
        np.maximum(j, 0.5); np.cbrt(j); np.matmul(a, V); np.vecdot(a, b); np.vecdot(a, b, axis=0)
        np.add(a, [1, 2, 3, 4]); np.add(v, [s, s, 1, 2]); np.logical_and(k, K); np.abs(z)
        np.add(a, b, out=a); np.add(a, 1, a); np.exp(v, out=a); np.add(V, V, out=v)
        np.divide(a, j, out=np.zeros_like(a), where=j != 0); np.log(a, out=b, where=a > 0)
        np.divmod(a, w, out=(a, b)); np.multiply(u, u, dtype=np.int32); np.less(a, b, dtype=bool)
        np.multiply(a, 3, out=j, casting="unsafe"); np.add(i, i, dtype=np.float32); np.add.reduce(a)
        np.add.reduce(c, (0, 2), keepdims=True); np.add.reduce(a, None, initial=2)
        np.multiply.reduce(a, 1); np.maximum.reduce(a); np.minimum.reduce(a, 1, where=k, initial=0)
        np.maximum.reduce(c, None); np.logical_and.reduce(k); np.logical_xor.reduce(j, 1)
        np.logical_or.reduce(k, None); np.bitwise_and.reduce(j, 1, where=k)
        np.hypot.reduce(c, (1, 2)); np.logaddexp.reduce(x); np.fmax.reduce(h, 1)
        np.subtract.reduce(a); np.divide.reduce(i + 1); np.bitwise_or.reduce(j[:0])
        np.add.reduce(a, out=v); np.subtract.reduce(v, initial=3); np.add.accumulate(a)
        np.multiply.accumulate(a, 1); np.maximum.accumulate(x); np.minimum.accumulate(c, axis=2)
        np.logical_or.accumulate(k, 1); np.subtract.accumulate(v); np.logaddexp.accumulate(x)
        np.maximum.accumulate(v, out=w); np.subtract.outer(v, x); np.multiply.outer(a, V)
        np.less.outer([0, 1], v); np.add.at(v, i, w), v; np.add.at(v, [0, 0, -1], 1.5), v
        np.subtract.at(a, I % 3, b), a; np.add.at(a, (I % 3, [1, 1, 2]), x[:3]), a
        np.maximum.at(v, i, w), v; np.multiply.at(a.T, (slice(None), [0, 0]), 2), a
        np.minimum.at(j, [1, 1], 0), j; np.add.at(v, K, 1), v
    """),
    *calls("np.spacing(a); np.nextafter(a, b)", "tied narrow"),
    *calls("np.matvec(c, v); np.vecmat(z, m)" if hasattr(np, "matvec") else "a @ v"),
    *calls("np.sqrt(u); np.exp(k); np.linalg.lstsq(a.T, v); np.linalg.lstsq(a, b)", "own"),
    # Creation
    *calls("""
        np.zeros((2, 3), like=i); np.ones(3, int, like=a); np.empty((0, 2), like=a)
        np.zeros((2, 3), order="F", like=a); np.full((2, 2), 7, like=a); np.full(3, 0.1, like=i)
        np.full((3, 4), v, like=a); np.full(2, s, like=a); np.full(2, 2.5, int, like=a)
        np.zeros_like(j); np.ones_like(a, bool); np.empty_like(a, shape=(0, 5))
        np.full_like(j, 2.5); np.full_like(a, s); np.full_like(a, V)
        np.zeros_like(a, dtype=np.float32, shape=2); np.array([1, 2.5], like=a)
        np.array([s, 2 * s, 1], like=a); np.array([v, V], like=a); np.array(v, ndmin=3, like=a)
        np.array([1, 2], dtype=np.uint8, like=a); np.asarray(V, like=a)
        np.asarray(a, np.float32, like=a); np.asanyarray([[1], [2]], like=a); np.copy(a)
        np.ascontiguousarray(a.T, like=a); np.asfortranarray(a, like=a); np.copy(a, "F")
        np.astype(a, np.int32); np.arange(5, like=a); np.arange(1, 2, 0.25, like=i)
        np.arange(stop=3, like=a); np.arange(6, step=2, dtype=float, like=a); np.eye(3, like=i)
        np.eye(2, 4, 1, int, like=a); np.identity(2, like=a); np.tri(3, 4, -1, like=a)
        np.fromiter(range(3), np.int32, like=a); np.frombuffer(b"ab", np.uint8, like=a)
        np.fromfunction(np.add, (2, 3), like=a); np.fromstring("1 2", sep=" ", like=a)
        np.loadtxt(["1 2"], like=a); np.genfromtxt(["1 2"], like=a); np.linspace(0, s, 5)
        np.linspace(v, 3, 4, False, axis=1); np.linspace(s, 4, 3, retstep=True)
        np.linspace(-i, 9, 3, dtype=int); np.linspace(s, 2, 1); np.logspace(0, s, 3, base=2)
        np.geomspace(s, 100, 4); np.geomspace(-w, -9, 3, False); np.meshgrid(v, x)
        np.meshgrid(v, I, i, indexing="ij"); np.meshgrid(v, a, sparse=True)
    """),
    # Shapes
    *calls("""
        np.reshape(a, (2, -1)); np.reshape(a, 12); np.reshape(a, [4, 3], "F"); np.ravel(c)
        np.ravel(a, "F"); np.transpose(c); np.transpose(c, (1, 0, 2)); np.permute_dims(a, (1, 0))
        np.matrix_transpose(c); np.linalg.matrix_transpose(c); np.swapaxes(c, 0, 2)
        np.moveaxis(c, 0, -1); np.rollaxis(c, 2); np.rollaxis(c, 0, 3); np.rollaxis(c, 1, -1)
        np.squeeze(a[:1]); np.squeeze(c[:1, :1], 1); np.expand_dims(v, (0, 2)); np.atleast_1d(s)
        np.atleast_2d(v, s, V); np.atleast_3d(s, v, a, c); np.broadcast_to(v, (2, 4))
        np.broadcast_arrays(a, V, 2); np.flip(c); np.flip(a, 1); np.fliplr(a); np.flipud(a)
        np.rot90(a); np.rot90(c, 2, (1, 2)); np.rot90(c, -1, (2, 0)); np.rot90(a, 4); np.roll(a, 5)
        np.roll(a, -1, 1); np.roll(c, (1, 2), (0, 2)); np.roll(a, (1, 2), 1); np.roll(a, 1, (0, 1))
        np.tile(v, 2); np.tile(a, (2, 1, 2)); np.repeat(a, 2); np.repeat(a, 2, 0)
        np.repeat(a, [1, 0, 2], axis=0); np.repeat(s, 3); np.resize(v, (3, 3)); np.resize(a, 5)
        windows(x, 3); windows(c, (2, 2), (1, 2)); windows(a, (2, 3)); windows(np.tile(x, 5), 40)
        np.concatenate([a, b]); np.concatenate((a, b), 1); np.concatenate([v, V, [1, 2]])
        np.concatenate([a, v], None); np.concatenate(c); np.concatenate([i, i], dtype=np.float32)
        np.concatenate([v, w, v[:1]], out=x); np.stack([v, V], 1); np.stack([s, 2.0])
        np.stack(a, -1); np.hstack([s, v, 1]); np.hstack([a, b]); np.vstack([a, v, V])
        np.dstack([a, b]); np.column_stack([v, V, m]); np.block([[a, b], [v, V]])
        np.block([s, v, 2]); np.append(a, [1]); np.append(a, [V], 0); np.delete(v, 1)
        np.delete(a, [0, -1], 1); np.delete(x, slice(0, 9, 2)); np.delete(v, K); np.insert(v, 1, 9)
        np.insert(v, 0, w); np.insert(a, 1, x[:3], 1); np.insert(v, I, [7, 8, 9])
        np.insert(a, [0, 2], s, axis=0); np.insert(a, [1], b[:, :2], 1); np.split(x, 3)
        np.split(a, [1, 3, 7], 1); np.split(x, I); np.array_split(x, 4); np.hsplit(a, 2)
        np.hsplit(v, [1]); np.vsplit(m, 2); np.dsplit(c, [3]); np.pad(a, 1); np.pad(a, (1, 2))
        np.pad(a, [(1, 0), (0, 2)], constant_values=7.5)
        np.pad(a, [[1], [2]], constant_values=((1, 2), (3, 4))); np.pad(v, 1, constant_values=s)
        np.pad(j, 1, constant_values=2.5); np.pad(a, 2, "edge"); np.pad(a, 5, mode="reflect")
        np.pad(a, (7, 1), "wrap"); np.pad(a, (2, 6), "symmetric"); np.pad(a, 1, "maximum")
        np.pad(a, 1, "minimum"); np.pad(j, 1, "mean"); np.pad(a, 1, "median")
    """),
    *calls("np.unstack(c, axis=1)" if hasattr(np, "unstack") else "tuple(c)"),
    *calls("np.repeat(v, i); np.trim_zeros(j[1]); np.trim_zeros(u, 'b'); np.delete(x, i)", "sized"),
    # Indexing and writing
    *calls("""
        np.where(a > 0, a, 0); np.where(k, 1.0, 0); np.where(K, v, V); np.where(j, a, [1, 2, 3, 4])
        np.select([a > 1, a < 0], [b, 2]); np.select([k, K], [1, 2.5], -1)
        np.choose(i, [v, w, V, 1]); np.choose(j, [a, b], mode="clip")
        np.choose(j, [a, b, v], mode="wrap"); np.take(a, [0, 11]); np.take(a, i, 1)
        np.take(a, -1, axis=0); np.take(v, j, mode="wrap"); np.take(a, [])
        np.take(v, j, mode="clip"); np.take(v, i, out=w); np.take_along_axis(a, np.argsort(b), 1)
        np.take_along_axis(a, i, None); np.compress([0, 1], a, 0); np.compress(K, a)
        np.extract(K, v); a[:, K]; a[np.ix_(i[:2], i)]; np.ix_(i, [1, 2])
        np.unravel_index(np.argmax(c), c.shape); np.unravel_index(i, (2, 2), "F")
        np.ravel_multi_index((i, [0, 1, 2, 3]), (4, 5))
        np.ravel_multi_index(j, (3, 4, 5), ("wrap", "clip", "wrap"), "F")
        np.apply_along_axis(np.sum, 0, a); np.apply_along_axis(np.outer, 1, c, V)
        np.copyto(a, v), a; np.copyto(a, 2, where=k), a; np.copyto(j, a, "unsafe"), j
        np.copyto(u, 7), u; np.put(a, [0, 5, 7], [1, 2]), a; np.put(a.T, i, w), a
        np.put(v, 9, s, "clip"), v; np.put_along_axis(a, np.argmax(a, 1, keepdims=True), 0, 1), a
        np.putmask(a, k, b), a; np.putmask(a, k, [1, 2, 3]), a; np.place(a, k, v), a
        np.fill_diagonal(m, 0), m; np.fill_diagonal(a, v), a; np.fill_diagonal(a.T, [1, 2], True), a
        np.diag(v); np.diag(v, 1); np.diag(i, -2); np.diag(a); np.diag(a, 2); np.diagflat(a[:2, :2])
        np.diagonal(c); np.diagonal(c, 1, 2, 1); np.trace(m); np.trace(c, -1, 1, 2); np.tril(a)
        np.triu(c, 1); np.tril(v); np.vander(v); np.vander(i, 3, True); np.diag_indices_from(m)
        np.tril_indices_from(a, -1); np.triu_indices_from(m, k=1)
    """),
    *calls(
        """
        np.where(k); np.nonzero(j); np.flatnonzero(k); np.argwhere(a > 0); np.argwhere(s)
        np.extract(k, a); np.compress(v > 0, a, 1); np.ix_(k[0], i)
    """,
        "sized",
    ),
    # Reductions and statistics
    *calls("""
        np.sum(c, (0, 2)); np.sum(u); np.sum(k, 0); np.sum(j, dtype=np.float32)
        np.sum(a, 0, None, v); np.sum(a, where=k); np.sum(a, 1, initial=2)
        np.prod(a, 0, where=k, initial=3); np.sum(a[:0], 0); np.max(a, 1, None, True)
        np.max(a, 0, initial=0.5); np.min(a, 1, where=K, initial=9); np.max(a[:0], 0, initial=1)
        np.nanmax(h, 0, initial=0); np.all(k, 1, where=K); np.any(a > 0, where=k)
        np.nansum(h, where=k); np.argmax(a, 0, out=i); np.cumsum(a); np.cumsum(a, 1); np.cumsum(k)
        np.cumsum(s); np.cumprod(a, 0); np.cumsum(u, dtype=np.uint8); np.cumsum(v, out=w)
        np.nancumsum(h, 1); np.nancumprod(h); np.mean(u); np.mean(k, 1)
        np.mean(a, dtype=np.float32); np.mean(a, 1, where=k); np.nanmean(h, 1, where=K); np.mean(z)
        np.var(a, 0, ddof=1); np.std(a, correction=1); np.std(u); np.var(z); np.var(a, 1, where=K)
        np.std(a, 1, mean=np.mean(a, 1, keepdims=True)); np.nanstd(h, ddof=1, where=k); np.median(u)
        np.quantile(a, 0.3); np.quantile(a, [0.1, 0.9], 1); np.quantile(x, 0.4, method="lower")
        np.percentile(a, 25); np.percentile(c, (5, 95), axis=(0, 1), keepdims=True)
        np.percentile(x, s); np.nanpercentile(h, 60, 1); np.nanquantile(h, 0.2); np.average(a)
        np.average(a, 1, w); np.average(j, weights=k, returned=True)
        np.average(c, (2, 1), b.T**2, keepdims=True); np.average(a, 0, returned=True); np.cov(a)
        np.cov(v); np.cov(v, w, bias=True); np.cov(a, rowvar=False, ddof=0); np.cov(j); np.cov(z)
        np.cov(a, fweights=i); np.cov(a, fweights=i, aweights=w); np.cov(a, aweights=w)
        np.corrcoef(a); np.corrcoef(v, V); np.corrcoef(a, b, False); np.corrcoef(z)
        np.histogram(x, 4, (-2, 2)); np.histogram(x, [-3, 0, 1.5, 3], density=True)
        np.histogram(v, 2, (-3, 3), weights=w); np.bincount(i, minlength=6); np.bincount(i, w, 4)
        np.digitize(a, [-1, 0, 1]); np.digitize(j, [5, 2, 0], True); np.digitize(x, np.sort(v))
    """),
    *calls("np.histogram(a); np.histogram_bin_edges(x, 3); np.histogram(u, 3)", "tied"),
    *calls(
        """
        np.cumulative_sum(a, axis=1, include_initial=True); np.cumulative_prod(v)
    """
        if hasattr(np, "cumulative_sum")
        else "a.cumsum(1)"
    ),
    # Sorting and sets
    *calls("""
        np.sort(a); np.sort(a, 0); np.sort(h, None); np.sort(j, kind="stable"); np.argsort(a, 0)
        np.argsort(j, None, "mergesort"); np.argsort(j, stable=True); np.partition(x, 3)[3]
        np.sort(np.partition(a, [1, -1], 0)[:1], 0); np.argpartition(x, -2)[-2]; np.lexsort(j)
        np.lexsort((v, i)); np.searchsorted(t, 3); np.searchsorted(t, a + 3, "right")
        np.searchsorted([0, 1], v); np.searchsorted(v, w, sorter=np.argsort(v)); np.isin(j, [2, 7])
        np.isin(j, i, invert=True); np.isin(I, i)
    """),
    *calls(
        """
        np.bincount(i); np.unique(j); np.unique(j, True, True, True); np.unique(h)
        np.unique(h, True, True, True); np.unique(h, equal_nan=False); np.unique(j, axis=0)
        np.unique(j, True, True, True, 1); np.unique(i, return_counts=True, axis=0)
        np.unique_all(j); np.unique_counts(j); np.unique_inverse(j); np.sort(np.unique_values(j))
        np.union1d(i, j); np.intersect1d(j, i); np.intersect1d(i, j, return_indices=True)
        np.setdiff1d(j, [2]); np.setdiff1d(v, v[:1], True); np.setxor1d(j, i)
    """,
        "sized tied",
    ),
    # Products, calculus and polynomials
    *calls("""
        np.dot(a, v); np.dot(V, m); np.dot(v, w); np.dot(c, m); np.dot(a.T, c); np.dot(x[:3], c)
        np.dot(a, 2); np.dot(j, i); np.dot(m, v, out=w); np.vdot(z, b); np.inner(c, a)
        np.inner(s, v); np.outer(a, V); np.tensordot(c, a); np.tensordot(a, b, (0, 0))
        np.kron(a, v); np.kron(V, c); np.cross(a[:, :3], x[:3]); np.cross(a, b, axis=0)
        np.cross(a, x[:3], axisa=0, axisc=0); np.einsum("ij,kj", a, b)
        np.einsum("...i,i->...", c, V, optimize=True); np.einsum("ii", m); np.einsum("ii->i", m)
        np.einsum(a, [0, 1], v, [1], [0]); np.einsum(c, [..., 30, 2])
        np.einsum("ij,ij->j", a, b, out=v); np.einsum("i,i", u, u, dtype=np.int32)
        np.linalg.multi_dot([a, m, p, b.T]); np.linalg.multi_dot([v, m, w])
        np.linalg.multi_dot([a, v]); np.convolve(x, v); np.convolve(v, x, "same")
        np.convolve(x, V[:3], "same"); np.convolve(i, i); np.convolve(x, [1, 2], mode="valid")
        np.correlate(x, v); np.correlate(v, x, "same"); np.correlate(x, v, "same")
        np.correlate(v, x, "full"); np.correlate(z[0], z[1, :2], "full"); np.diff(a)
        np.diff(a, 2, 0); np.diff(k); np.diff(a, prepend=0); np.diff(v, append=[1, 2])
        np.ediff1d(a); np.ediff1d(v, 9, w); np.gradient(x); np.gradient(a); np.gradient(j, 0.5)
        np.gradient(x, t); np.gradient(x, t, edge_order=2); np.gradient(a, s, V, edge_order=2)
        np.gradient(c, 2.0, axis=1); np.trapezoid(x); np.trapezoid(x, t)
        np.trapezoid(a, dx=s, axis=0); np.trapezoid(c, x[:3], axis=1); np.trapezoid(a, b)
        np.trapezoid(j); np.interp(a + 3, t, x); np.interp(2.5, t, x)
        np.interp(x, [-1, 0, 1], [3, 5, 4], 0, 9); np.interp(x, V, v, period=5); np.unwrap(4 * x)
        np.unwrap(3 * a, axis=0, period=2.5); np.unwrap(4 * x, 5); np.polyval(v, a)
        np.polyval([2, 0, 1], x); np.polyval(v, 2); np.polyadd(v, x); np.polysub(x, [1, 2])
        np.polyder(v); np.polyder(x, 2); np.polyint(v); np.polyfit(t, x, 2)
        np.polyfit(v, m, 1, w=w)
    """),
    # Elementwise functions
    *calls("""
        np.clip(a, -0.5, 0.5); np.clip(a, None, w); np.clip(j, 0.5, 4); np.clip(j, 0, [1, 2, 3, 4])
        np.clip(V, v, 3); np.clip(a, 0, 1, out=a); np.round(a, 1); np.around(j * 7, -1); np.real(z)
        np.real(a); np.imag(z); np.imag(a); np.angle(z); np.angle(a, deg=True); np.sinc(a)
        np.i0(a); np.i0(j)
        np.sinc(j); np.isreal(z); np.iscomplex(a); np.isposinf(np.where(k, np.inf, a))
        np.isneginf(a); np.nan_to_num(h); np.nan_to_num(h, False, 2), h; np.isclose(a, a + 1e-9)
        np.isclose(v, V, 0.5, 1); np.isclose(h, h, equal_nan=True)
    """),
    *calls("np.fix(3 * a)" if np.lib.NumpyVersion(np.__version__) < "2.5.0" else "np.trunc(a)"),
    *calls(
        """
        np.allclose(a, a + 1e-9); np.allclose(v, a); np.allclose(i, i * 1.0); np.allclose(h, h)
        np.array_equal(a, b); np.array_equal(i, [2, 0, 3, 2]); np.array_equal(h, h, True)
        np.array_equal(a, v); np.array_equal(i, I); np.array_equiv(j[::2], j[0])
        np.array_equiv(a, x); np.shape(c); np.ndim(c); np.size(c); np.size(c, 1); np.iscomplexobj(z)
        np.isrealobj(z); a.itemsize // 8 < 2; np.result_type(u, np.int8); np.can_cast(u, np.int8)
        np.common_type(i); a.item(5) > 0; np.may_share_memory(a, a[1:]); np.may_share_memory(a, b)
        np.shares_memory(a, b); j.item((1, 1))
    """,
        "python",
    ),
    # Linear algebra and Fourier transforms
    *calls("""
        np.linalg.norm(v); np.linalg.norm(c); np.linalg.norm(a, axis=1); np.linalg.norm(v, 1)
        np.linalg.norm(a, 2); np.linalg.norm(a, np.inf, 0, True); np.linalg.norm(c, 1, (2, 0), True)
        np.linalg.norm(a, "fro"); np.linalg.norm(u); np.linalg.norm(z)
        np.linalg.vector_norm(a, ord=3); np.linalg.matrix_norm(c, ord="nuc"); np.linalg.det(m)
        np.linalg.slogdet(m); np.linalg.inv(p); np.linalg.solve(p, v); np.linalg.solve(p, a.T)
        np.linalg.solve(np.diag(V), v); np.linalg.cholesky(p); np.linalg.cholesky(p, upper=True)
        abs(np.linalg.qr(a.T).Q); abs(np.linalg.qr(m, "r")); abs(np.linalg.qr(m, "complete")[1])
        np.linalg.svd(a)[1]; abs(np.linalg.svd(a, False).Vh)
        np.linalg.svd(m, compute_uv=False, hermitian=True); np.linalg.svdvals(c)
        np.linalg.eigh(m)[0]; abs(np.linalg.eigh(m, "U").eigenvectors); np.linalg.eigvalsh(m, "U")
        np.linalg.pinv(a); np.linalg.pinv(p, 1e-3, True); np.linalg.matrix_rank(j)
        np.linalg.matrix_rank(c, 1.5); np.linalg.matrix_rank(v) + i; np.linalg.matrix_power(m, 3)
        np.linalg.matrix_power(p, -1); np.linalg.cond(p); np.linalg.cond(a, -2); np.linalg.trace(c)
        np.linalg.diagonal(c, offset=1); np.linalg.outer(v, V); np.linalg.matmul(a, m)
        np.linalg.cross(a, b, axis=0); np.linalg.tensordot(a, m, axes=1); np.linalg.vecdot(a, v)
        np.fft.fft(x); np.fft.fft(z, 6, 0, "ortho"); np.fft.ifft(z); np.fft.rfft(j)
        np.fft.irfft(z, 7); np.fft.hfft(z); np.fft.ihfft(x); np.fft.fft2(c); np.fft.ifft2(z, (2, 5))
        np.fft.rfft2(a); np.fft.irfft2(z); np.fft.fftn(c, axes=(0, 2)); np.fft.ifftn(z)
        np.fft.rfftn(c); np.fft.irfftn(z, (3, 5), (0, 1)); np.fft.fft(a, out=z); np.fft.fftshift(a)
        np.fft.ifftshift(c, 1)
    """),
    *calls("np.sort(abs(np.linalg.eigvals(m))); np.sort(np.linalg.eig(p)[0].real)", "tied"),
    *calls("np.polymul(v, j[1]); np.piecewise(x, [x < 0, x > 1], [np.sin, np.exp, 7])", "sized"),
    *calls("np.histogram2d(x, t, 2); np.histogram2d(v, w, (2, [0, 1.5, 3]), density=True)", "tied"),
    *calls("""
        np.rint(j); np.hypot.reduce(a[:1]); np.subtract.at(v, [0, 1], u[:2]), v; np.delete(v, ())
        np.multiply(u, 3, dtype="u2"); np.einsum("i,i->i", u, u, out=v); np.cumprod(u, 0, None, v)
        np.ravel(a.T, "K"); np.reshape(a.T, -1, "A"); np.ravel(a, "A"); np.bincount(I, x[:3])
        np.piecewise(a, [a > 0], [1, -1]); np.histogram2d(v, w, 2, [[-3, 3], [0, 2]], weights=i)
        v * [s, 1, 2, s]; range(4) + v; v.take(np.int64(1), 0)
        v.searchsorted(0, sorter=[0, 1, 2, 3]) * 0; np.copyto(a[:, 0].ravel(), 0), a
        np.copyto(a[1:].ravel(), 0), a; setattr(a, "flat", 3), a
    """),
    # Methods
    *calls("""
        a.copy(); a.copy("F"); c.ravel(); a.ravel("F"); a.flatten("F"); c.transpose(2, 0, 1); v.T
        a.reshape(2, 6); a.reshape(-1); a.reshape(4, 3, order="F"); a.dot(v); a.dot(V); a.cumsum()
        a.cumsum(1); a.cumprod(axis=0); a.diagonal(1); m.trace(); a.sum(0)
        a.sum(1, None, None, True); a.sum(where=k); a.sum(0, out=v); a.prod(1); a.max(1)
        a.min(0, keepdims=True); a.max(initial=9); a.mean(0); a.mean(1, np.float32)
        a.std(0, ddof=1); a.var(1, where=K); k.any(0); k.all(1); a.argmax(1); a.argmin(0, i)
        a.argsort(0); j.argsort(kind="stable"); a.take([1, 7]); a.take(i, 1); a.repeat(2, 0)
        a.repeat([1, 2, 1], axis=0); t.searchsorted([2, 3], "right"); a.round(1, b); a.clip(0, 1, b)
        a.clip(min=0); a.astype(int); a.astype("f4", order="C", casting="same_kind"); z.conjugate()
        a.compress(K, 1); i.choose([v, w, V, v]); a.fill(2), a; a.put([1, 2], 0), a
        x.partition(4), x[4]; x.argpartition(0)[0]; a.T.flat[1::3]; list(a.flat)
        a.T.flat.__setitem__(slice(None, None, 4), 1), a
    """),
]
