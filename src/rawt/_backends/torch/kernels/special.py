"""PyTorch's kernels for special functions. On the CPU, NumPy's are mostly faster than its own."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import sqrt

import torch

from rawt import _dtypes
from rawt._backends.numpy.lending import on_numpy
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.checks import is_exporting
from rawt._backends.torch.reading import is_compiling, is_transformed
from rawt._compiler.expanding import HAS_LLVM
from rawt._core.kernel import KERNELS
from rawt._core.libraries import backend_named
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.special import kernels

_LEAST_LENT = 2**12  # elements


@kernels.ERF.register(TorchBackend)
def _erf(spec: Spec, x: Array) -> Array:
    return torch.erf(x)


def _in_double(function: Callable[..., Array], spec: Spec, *arrays: Array) -> Array | None:
    """Its float32 has too few right digits."""
    if spec.widest.dtype is not _dtypes.float64:
        return None
    return spec.cast(function(*map(spec.widest.cast, arrays)))


def _lgamma(x: Array) -> Array:
    return torch.where(x == -torch.inf, x, torch.lgamma(x))


def _digamma(spec: Spec, x: Array) -> Array | None:
    """Beside any zero it has few right digits, but those of float64 are enough for float32."""
    return None if spec.dtype is _dtypes.float64 else _in_double(torch.digamma, spec, x)


def _log_ndtr(spec: Spec, x: Array) -> Array | None:
    """`vmap` has no rule for it."""
    return None if is_transformed() else _in_double(torch.special.log_ndtr, spec, x)


_OWN: dict[kernels.Special, Callable[..., Array | None]] = {
    kernels.DIGAMMA: _digamma,
    kernels.ENTR: lambda spec, x: torch.special.entr(x),
    kernels.ERFC: lambda spec, x: torch.erfc(x),
    kernels.ERFCX: partial(_in_double, torch.special.erfcx),
    kernels.ERFINV: lambda spec, x: torch.erfinv(x),
    kernels.EXPIT: lambda spec, x: torch.sigmoid(x),
    kernels.I0E: partial(_in_double, torch.special.i0e),
    kernels.I1E: partial(_in_double, torch.special.i1e),
    kernels.LGAMMA: partial(_in_double, _lgamma),
    kernels.LOG_EXPIT: lambda spec, x: torch.nn.functional.logsigmoid(x),
    kernels.LOG_NDTR: _log_ndtr,
    kernels.NDTR: partial(_in_double, lambda x: torch.erfc(x * -sqrt(0.5)) * 0.5),
    kernels.NDTRI: partial(_in_double, torch.special.ndtri),
    kernels.XLOG1PY: lambda spec, x, y: torch.special.xlog1py(x, y),
    kernels.XLOGY: lambda spec, x, y: torch.xlogy(x, y),
}
_NEVER_LENT = (kernels.ERFC, kernels.ERFINV, kernels.EXPIT)  # PyTorch has vector code for these


def _called(name: str, arrays: list[Array]) -> Array:
    spec = backend_named(name, "torch").spec_of(name, arrays[0])
    return KERNELS[name](spec, *[x.detach() for x in arrays]).contiguous()


def _blank(name: str, arrays: list[Array]) -> Array:
    return arrays[0].new_empty(torch.broadcast_shapes(*[x.shape for x in arrays]))


# `torch.compile` calls it in place of a definition, which could take a minute to compile.
_library = torch.library.Library("rawt", "FRAGMENT")
_library.define("special(str name, Tensor[] arrays) -> Tensor")
_library.impl("special", _called, "CPU")
torch.library.register_fake("rawt::special", _blank, lib=_library)


def _fastest(op: kernels.Special) -> Callable[..., Array | None]:
    lent, own = on_numpy(op), _OWN.get(op)

    if own and op in _NEVER_LENT:
        return own

    def native(spec: Spec, *arrays: Array) -> Array | None:
        if is_compiling() and is_exporting():
            if op not in (kernels.DIGAMMA, kernels.LGAMMA):  # ONNX has only the definition's ops
                return None
        elif own is None and is_compiling() and arrays[0].is_cpu and not is_transformed():
            return torch.ops.rawt.special(op.name, arrays)
        is_lent = own is None or (
            HAS_LLVM and any(spec.tracing.can_read(x) and x.numel() >= _LEAST_LENT for x in arrays)
        )
        result = lent(spec, *arrays) if is_lent else None
        return own(spec, *arrays) if own and result is None else result

    return native


for _op in kernels.SPECIAL:
    _op.register(TorchBackend)(_fastest(_op))
