"""JAX's binding, repairs and kernels."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np

from rawt import _dtypes
from rawt._backends.base import Backend, HostArray, Namespace, singular
from rawt._backends.jax import accuracy as jax_accuracy
from rawt._backends.jax import gradients as jax_gradients
from rawt._backends.jax import reductions as jax_reductions
from rawt._backends.scheduling.tiling import WindowJob
from rawt._backends.spec import Spec
from rawt._config import settings
from rawt._dtypes import DType
from rawt._typing import Array, Device


def _is_concrete(array: Array) -> bool:
    return not isinstance(array, jax.core.Tracer)


@jax.jit  # type: ignore[untyped-decorator]
def _integer_pow(base: Array, exponent: Array) -> Array:
    """JAX reads only the lowest six bits of an exponent."""

    def square_and_multiply(
        _: int, state: tuple[Array, Array, Array]
    ) -> tuple[Array, Array, Array]:
        result, power, bits = state
        return jnp.where(bits & 1, result * power, result), power * power, bits >> 1

    base, exponent = jnp.broadcast_arrays(base, exponent)
    state = (jnp.ones_like(base), base, exponent)
    return jax.lax.fori_loop(0, 8 * base.dtype.itemsize, square_and_multiply, state)[0]


def _pow(base: Array, exponent: Array) -> Array:
    return (_integer_pow if base.dtype.kind in "iu" else jax_gradients.power)(base, exponent)


# A zero remainder has the divisor's sign too.
_float_remainder = jax_gradients.with_slopes(
    lambda dividend, divisor: jnp.copysign(jnp.remainder(dividend, divisor), divisor),
    jax_gradients.of_remainder,
)


def _remainder(dividend: Array, divisor: Array) -> Array:
    return (jnp.remainder if dividend.dtype.kind in "iu" else _float_remainder)(dividend, divisor)


def _pivot_checked(name: str) -> Callable[..., Array]:
    """JAX gives infinities where other libraries raise."""

    def call(matrix: Array, *others: Array) -> Array:
        result = getattr(jnp.linalg, name)(matrix, *others)
        if settings().check_values and _is_concrete(result) and not jnp.isfinite(result).all():
            pivots = jnp.linalg.diagonal(jax.lax.linalg.lu(matrix)[0])
            if name == "cholesky" or (pivots == 0).any():
                raise singular(name, matrix.shape)
        return result

    return call


def _det_by_elimination(matrix: Array) -> Array:
    """Below 4 x 4 JAX multiplies out a formula that cancels, so border it with the identity."""
    size = matrix.shape[-1]
    if size in (2, 3):
        border = jnp.broadcast_to(jnp.eye(4, dtype=matrix.dtype), (*matrix.shape[:-2], 4, 4))
        matrix = border.at[..., :size, :size].set(matrix)
    return jnp.linalg.det(matrix)


def _eig(matrix: Array) -> Any:
    """JAX differentiates eigenvectors only on request, as that needs distinct eigenvalues."""
    known = inspect.signature(jax.lax.linalg.eig).parameters
    request = {"enable_eigvec_derivs": True} if "enable_eigvec_derivs" in known else {}
    return jax.lax.linalg.eig(matrix, compute_left_eigenvectors=False, **request)


def _convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array] | None:
    if not spec.is_plain or not x.size:
        return None
    if job.options["groups"] > 1 and spec.dtype is _dtypes.float64:
        return None  # XLA joins the groups with zeros, through which NaN and inf leak
    window = job.window
    result = jax.lax.conv_general_dilated(
        x,
        kernel,
        [axis.stride for axis in window],
        [(axis.before, axis.after) for axis in window],
        rhs_dilation=[axis.dilation for axis in window],
        feature_group_count=job.options["groups"],
        precision="highest",
    )
    return [result if bias is None else result + bias.reshape(-1, *(1,) * len(window))]


def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array | None:
    if reduce == "multiply":  # JAX cannot differentiate it where indices repeat
        return None
    key = list(jnp.indices(indices.shape, sparse=True))
    order, key[axis] = key[axis], indices
    if reduce is not None:
        return getattr(base.at[tuple(key)], reduce)(spec.cast(values))
    # JAX lets any of several writers win, so elect the last one first.
    last = jnp.full(base.shape, -1, order.dtype).at[tuple(key)].max(order)
    return jnp.where(last >= 0, jnp.take_along_axis(values, last, axis), base)


_run_compiled = jax.jit(lambda program, *arrays: program(*arrays), static_argnums=0)


class JaxBackend(Backend):
    kernels: ClassVar = {"conv": _convolve, "scatter": _scatter}
    shares_memory = False

    def repair(self, library: Any) -> Any:
        checked = {name: _pivot_checked(name) for name in ("inv", "solve", "cholesky")}
        det = jax_gradients.with_derivative_of(jnp.linalg.det, _det_by_elimination)
        return Namespace(
            library,
            **jax_accuracy.FUNCTIONS,
            **jax_gradients.FUNCTIONS,
            **jax_reductions.FUNCTIONS,
            pow=_pow,
            remainder=_remainder,
            matmul=lambda left, right: jnp.matmul(left, right, precision="highest"),
            # A bare Python int is read as int32 first, and may overflow.
            full=lambda shape, value, dtype, device: jnp.full(
                shape, np.array(value, dtype), device=device
            ),
            linalg=Namespace(library.linalg, det=det, eig=_eig, **checked),
        )

    def native_dtype(self, dtype: DType) -> Any:
        return dtype.dtype

    def supports(self, dtype: DType, device: Device) -> bool:
        return dtype not in _dtypes.STAND_INS or bool(jax.config.jax_enable_x64)

    def device_of(self, array: Array) -> Device:
        """Traced, uncommitted and sharded arrays are placed by JAX."""
        if _is_concrete(array) and array.committed and isinstance(array.device, jax.Device):
            return array.device
        return None

    def public_device(self, device: Device) -> Device:
        return device or jax.devices()[0]

    def devices(self) -> Sequence[Device]:
        return tuple(dict.fromkeys([*jax.devices(), *jax.devices("cpu")]))

    def default_device(self) -> Device:
        return None

    def device_type(self, device: Device) -> str:
        platform: str = self.public_device(device).platform
        return "cuda" if platform == "gpu" else platform

    def device_name(self, device: Device) -> str:
        return f"{self.device_type(device)}:{self.public_device(device).id}"

    def to_host(self, array: Array) -> HostArray:
        return np.asarray(array)

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        # JAX may keep the buffer and assumes that it never changes, so it gets its own.
        return jax.device_put(np.array(host, spec.native, order="C"), spec.device)

    def move(self, array: Array, device: Device, stream: Any = None) -> Array:
        return jax.device_put(array, device)

    def copy(self, array: Array) -> Array:
        return jnp.array(array, copy=True)  # immutable, but its buffer can be donated or deleted

    def may_overlap(self, first: Array, second: Array) -> bool:
        return first is second

    def exportable(self, array: Array) -> Array:
        return self.copy(array)  # a consumer could write to what JAX holds constant

    def write(self, array: Array, key: Any, value: Array) -> Array:
        return array.at[key].set(value)

    def is_writable(self, array: Array) -> bool:
        return True

    def is_concrete(self, array: Array) -> bool:
        return _is_concrete(array)

    def detach(self, array: Array) -> Array:
        return jax.lax.stop_gradient(array)

    def is_compiling(self) -> bool:
        return not _is_concrete(jnp.negative(np.float32(0)))  # `jit` stages even constants

    def run_fused(self, program: Any, arrays: list[Array]) -> list[Array]:
        return list(_run_compiled(program, *arrays))


def bind() -> Backend:
    return JaxBackend("jax", jnp)
