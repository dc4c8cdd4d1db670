"""CuPy's kernel for normalisation: two reductions, and one pass that uses what they found."""

from __future__ import annotations

from math import sqrt
from typing import Any

import cupy

from rawt._backends.cupy.arrays import GPUArray, is_put_off_cast, over
from rawt._backends.cupy.backend import CuPyBackend
from rawt._backends.cupy.launching import on_gpu
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, Shape
from rawt.ops.networks import norms


def _pair_reduction(name: str, inputs: str, cell: str, merge: str, finish: str) -> Any:
    """It finds two numbers for each lane, and holds them as the parts of a complex128."""
    preamble = """
        typedef complex<double> Pair;
        __device__ Pair with_square(double x) { return Pair(x, x * x); }
        __device__ double scale_for(double peak) {
            return isfinite(peak) ? ldexp(1.0, -max(ilogb(peak), -1000)) / 2 : 1.0;
        }
    """
    statement = f"found = {finish}"
    return cupy.ReductionKernel(
        inputs, "complex128 found", cell, merge, statement, "0", name, "Pair", preamble=preamble
    )


_CENTRE_AND_SCALE = _pair_reduction(
    "rawt_centre_and_scale",
    "T x, float64 share, float64 least",
    "Pair(double(x) * share, fmax(fabs(double(x)), least))",
    "Pair(a.real() + b.real(), fmax(a.imag(), b.imag()))",
    "Pair(a.real() * scale_for(a.imag()), scale_for(a.imag()))",
)
_MOMENTS = _pair_reduction(
    "rawt_moments",
    "T x, complex128 frame, bool is_centred",
    "with_square(double(x) * frame.imag() - (is_centred ? frame.real() : 0))",
    "a + b",
    "a",
)


def _before_widening(x: GPUArray) -> GPUArray:
    """The reductions widen as they read, so a cast that is still to be made need not be."""
    while is_put_off_cast(x):
        x = x.operands[0]
    return x


@norms.normalised.register(CuPyBackend)
def _normalised(
    spec: Spec, x: Array, weight: Any, bias: Any, axes: Shape, eps: float, is_centred: bool
) -> Array:
    wide, source, share = spec.widest, _before_widening(x), 1 / terms(x.shape, axes)
    cells, xp = source.stored(), wide.xp
    with on_gpu(x.gpu):
        frame = _CENTRE_AND_SCALE(cells, share, sqrt(eps), axis=axes, keepdims=True)
        totals = _MOMENTS(cells, frame, is_centred, axis=axes, keepdims=True)
    centre, scale, total, squares = (
        part(over(pair)) for pair in (frame, totals) for part in (xp.real, xp.imag)
    )
    deviations, variance = wide.cast(source) * scale, squares * share
    if is_centred:
        offset = total * share
        deviations = deviations - centre - offset
        variance = xp.maximum(variance - offset * offset, wide.constant(0))
    # The root and the quotient are costly in 64 bits, and need no more than the result has.
    spread = norms.scaled_spread(spec, spec.cast(variance + scale * eps * scale), eps)
    return norms.affine(spec.cast(deviations) / spread, weight, bias)
