"""One tensor type over NumPy, PyTorch, CuPy, JAX and Dask, with the same answer on each.

The public modules are `rawt`, `rawt.linalg`, `rawt.fft`, `rawt.random`, `rawt.special`,
`rawt.shapes`, `rawt.testing` and `rawt.typing`. All others are private.
"""

# ruff: noqa: I001, RUF022
# fmt: off
from math import e, inf, nan, pi

from rawt import fft, linalg, random, shapes, special, testing, typing
from rawt._core.settings import config, set_defaults
from rawt._dtypes import (
    DType, bfloat16, bool_ as bool, complex128, complex64, float16, float32, float64, int16, int32,
    int64, int8, uint16, uint32, uint64, uint8,
)
from rawt._errors import (
    BackendError, DTypeError, ImmutableError, LinAlgError, RawtError, ShapeError, TraceError,
)
from rawt._tensor.methods import RawTensor
from rawt._transforms.checkpoint import checkpoint
from rawt._transforms.custom import custom_vjp
from rawt._transforms.derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from rawt._transforms.fuse import fuse
from rawt._transforms.jit import jit
from rawt._transforms.loops import associative_scan, cond, fori_loop, scan, while_loop
from rawt._transforms.native import native
from rawt._transforms.namespace import __array_namespace_info__, namespace
from rawt._transforms.portable import portable
from rawt._transforms.vmap import vmap
from rawt._interop.pytree import register_jax_pytree
from rawt._importing import after_import as _after_import
from rawt._interop import dynamo as _dynamo
from rawt._interop import torch_loading as _torch_loading
from rawt._interop import xarray_repairs as _xarray_repairs
from rawt._interop import checkpoints as _checkpoints
from rawt._version import __version__
from rawt.ops._shared.results import _restore_result as _restore_result
from rawt.ops.creation.filling import (
    empty, empty_like, full, full_like, ones, ones_like, zeros, zeros_like,
)
from rawt.ops.creation.grids import eye, meshgrid, tril, triu
from rawt.ops.creation.images import from_image
from rawt.ops.creation.importing import asarray, from_dlpack, from_flat, wrap
from rawt.ops.creation.moving import compute_hash
from rawt.ops.creation.ranges import arange, linspace
from rawt.ops.elementwise.activations import elu, gelu, leaky_relu, relu, sigmoid, silu, softplus
from rawt.ops.elementwise.arithmetic import (
    abs, add, conj, copysign, divide, floor_divide, imag, multiply, negative, nextafter, positive,
    pow, real, reciprocal, remainder, sign, square, subtract,
)
from rawt.ops.elementwise.bitwise import (
    bitwise_and, bitwise_invert, bitwise_left_shift, bitwise_or, bitwise_right_shift, bitwise_xor,
    logical_and, logical_not, logical_or, logical_xor,
)
from rawt.ops.elementwise.casting import astype, clone, detach
from rawt.ops.elementwise.choosing import clip, fmax, fmin, maximum, minimum, where
from rawt.ops.elementwise.comparison import (
    equal, greater, greater_equal, isfinite, isinf, isnan, less, less_equal, not_equal, signbit,
)
from rawt.ops.elementwise.dtypes import can_cast, finfo, iinfo, isdtype, result_type
from rawt.ops.elementwise.rounding import ceil, floor, round, trunc
from rawt.ops.elementwise.special import digamma, erf, erfc, erfinv, lgamma
from rawt.ops.elementwise.tolerating import isclose, nan_to_num
from rawt.ops.elementwise.transcendental import (
    acos, acosh, asin, asinh, atan, atan2, atanh, cos, cosh, exp, expm1, hypot, log, log10,
    log1p, log2, logaddexp, rsqrt, sin, sinh, sqrt, tan, tanh,
)
from rawt.ops.indexing.counting import bincount, one_hot
from rawt.ops.indexing.gathering import gather, take, take_along_axis
from rawt.ops.indexing.scattering import scatter, scatter_into
from rawt.ops.indexing.slices import add_slice, get_slice
from rawt.ops.linalg.contraction import einsum
from rawt.ops.linalg.distances import cdist
from rawt.ops.linalg.products import linear, matmul, tensordot, vecdot
from rawt.ops.manipulation.joining import concat, dilate, flip, repeat, roll, stack, tile, undilate
from rawt.ops.manipulation.padding import pad
from rawt.ops.manipulation.reshaping import (
    broadcast_arrays, broadcast_shapes, broadcast_to, expand_dims, flatten, matrix_transpose,
    moveaxis, permute_dims, reshape, split, squeeze, swapaxes, unstack,
)
from rawt.ops.manipulation.sliding import sliding_window_view
from rawt.ops.networks.attending import attention
from rawt.ops.networks.avg_pooling import (
    avg_pool1d, avg_pool2d, avg_pool3d, avg_pool_reverse1d, avg_pool_reverse2d, avg_pool_reverse3d,
)
from rawt.ops.networks.convolution import (
    conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d,
)
from rawt.ops.networks.filtering import convolve
from rawt.ops.networks.max_pooling import (
    max_pool1d, max_pool2d, max_pool3d, max_unpool1d, max_unpool2d, max_unpool3d,
)
from rawt.ops.networks.norms import batch_norm, group_norm, layer_norm, rms_norm
from rawt.ops.networks.resizing import (
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d, interpolate,
)
from rawt.ops.networks.warping import grid_sample
from rawt.ops.reductions.equality import allclose, equals, max_difference
from rawt.ops.reductions.losses import cross_entropy
from rawt.ops.reductions.running import cumulative_logsumexp, cumulative_max, cumulative_min
from rawt.ops.reductions.searching import (
    argmax, argmin, max_index, max_reduce, min_index, min_reduce, nonzero,
)
from rawt.ops.reductions.sets import isin, unique_all, unique_counts, unique_inverse, unique_values
from rawt.ops.reductions.softmax import log_softmax, logsumexp, softmax
from rawt.ops.reductions.sorting import argsort, searchsorted, sort, top_k
from rawt.ops.reductions.totals import (
    all, any, count_nonzero, cumulative_prod, cumulative_sum, diff, max, min, prod, sum, sum_to,
)
from rawt.ops.statistics.histograms import histogram
from rawt.ops.statistics.interpolating import interp
from rawt.ops.statistics.moments import mean, std, var
from rawt.ops.statistics.quantiles import median, nanmedian, nanquantile, quantile
from rawt.ops.statistics.skipping import nanmax, nanmean, nanmin, nanstd, nansum, nanvar

__array_api_version__ = "2025.12"
newaxis = None

__all__ = [
    "BackendError", "DType", "DTypeError", "ImmutableError", "LinAlgError", "RawTensor",
    "RawtError", "ShapeError", "TraceError", "__array_api_version__", "__array_namespace_info__",
    "__version__", "abs", "acos", "acosh", "adaptive_avg_pool1d", "adaptive_avg_pool2d",
    "adaptive_avg_pool3d", "add", "add_slice", "all", "allclose", "any", "arange", "argmax",
    "argmin", "argsort", "asarray", "asin", "asinh", "associative_scan", "astype", "atan", "atan2",
    "atanh", "attention", "avg_pool1d", "avg_pool2d", "avg_pool3d", "avg_pool_reverse1d",
    "avg_pool_reverse2d", "avg_pool_reverse3d", "batch_norm", "bfloat16", "bincount", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "bool", "broadcast_arrays", "broadcast_shapes", "broadcast_to", "can_cast", "cdist", "ceil",
    "checkpoint", "clip", "clone", "complex128", "complex64", "compute_hash", "concat", "cond",
    "config", "conj", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
    "conv_transpose3d", "convolve", "copysign", "cos", "cosh", "count_nonzero", "cross_entropy",
    "cumulative_logsumexp", "cumulative_max", "cumulative_min", "cumulative_prod", "cumulative_sum",
    "custom_vjp", "detach", "diff", "digamma", "dilate", "divide", "e", "einsum", "elu", "empty",
    "empty_like", "equal", "equals", "erf", "erfc", "erfinv", "exp", "expand_dims", "expm1", "eye",
    "fft", "finfo", "flatten", "flip", "float16", "float32", "float64", "floor", "floor_divide",
    "fmax", "fmin", "fori_loop", "from_dlpack", "from_flat", "from_image", "full", "full_like",
    "fuse", "gather", "gelu", "get_slice", "grad", "greater", "greater_equal", "grid_sample",
    "group_norm", "hessian", "histogram", "hypot", "iinfo", "imag", "inf", "int16", "int32",
    "int64", "int8", "interp", "interpolate", "isclose", "isdtype", "isfinite", "isin", "isinf",
    "isnan", "jacobian", "jit", "jvp", "layer_norm", "leaky_relu", "less", "less_equal", "lgamma",
    "linalg", "linear", "linspace", "log", "log10", "log1p", "log2", "log_softmax", "logaddexp",
    "logical_and", "logical_not", "logical_or", "logical_xor", "logsumexp", "matmul",
    "matrix_transpose", "max", "max_difference", "max_index", "max_pool1d", "max_pool2d",
    "max_pool3d", "max_reduce", "max_unpool1d", "max_unpool2d", "max_unpool3d", "maximum", "mean",
    "median", "meshgrid", "min", "min_index", "min_reduce", "minimum", "moveaxis", "multiply",
    "namespace", "nan", "nan_to_num", "nanmax", "nanmean", "nanmedian", "nanmin", "nanquantile",
    "nanstd", "nansum", "nanvar", "native", "negative", "newaxis", "nextafter", "nonzero",
    "not_equal", "one_hot", "ones", "ones_like", "pad", "permute_dims", "pi", "portable",
    "positive", "pow", "prod", "quantile", "random", "real", "reciprocal", "register_jax_pytree",
    "relu", "remainder", "repeat", "reshape", "result_type", "rms_norm", "roll", "round", "rsqrt",
    "scan", "scatter", "scatter_into", "searchsorted", "set_defaults", "shapes", "sigmoid", "sign",
    "signbit", "silu", "sin", "sinh", "sliding_window_view", "softmax", "softplus", "sort",
    "special", "split", "sqrt", "square", "squeeze", "stack", "std", "subtract", "sum", "sum_to",
    "swapaxes", "take", "take_along_axis", "tan", "tanh", "tensordot", "testing", "tile", "top_k",
    "tril", "triu", "trunc", "typing", "uint16", "uint32", "uint64", "uint8", "undilate",
    "unique_all", "unique_counts", "unique_inverse", "unique_values", "unstack", "value_and_grad",
    "var", "vecdot", "vjp", "vmap", "where", "while_loop", "wrap", "zeros", "zeros_like",
]


_after_import("torch", _torch_loading.register_batches)
_after_import("torch", _torch_loading.register_files)
_after_import("torch.utils.checkpoint", _checkpoints.register_reentrant)
_after_import("torch.utils.checkpoint", _checkpoints.register_non_reentrant)
_after_import("xarray.core.indexing", _xarray_repairs.register_writes)
_after_import("xarray.core.dtypes", _xarray_repairs.register_dtypes)
_dynamo.give_twins(globals(), vars(fft), vars(linalg), vars(random), vars(shapes), vars(special))
