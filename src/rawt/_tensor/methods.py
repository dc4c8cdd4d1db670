"""RawTensor: a table of contents that binds the ops as methods."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from types import ModuleType
from typing import Any

from rawt._core.base import FROZEN, MUTABLE, Operand, TensorLike, completing, new, renewed
from rawt._core.operands import tensor
from rawt._core.recording import RECORDINGS, recorder
from rawt._core.spec import Spec
from rawt._core.views import Link, alias
from rawt._core.weak import WeakTensor
from rawt._core.writing import unlocked
from rawt._dtypes import DType
from rawt._errors import ShapeError
from rawt._interop import accommodations, dask_collection, interchange, pickling
from rawt._interop.numpy import conversion, functions
from rawt._interop.torch_functions import refuse_length_to_subscript, torch_function
from rawt._tensor import filling, ndarray, operators
from rawt._tensor.writes import in_place_method
from rawt._transforms.namespace import API_VERSIONS, namespace
from rawt._typing import Array, Device, Shape
from rawt.ops.creation import importing, moving, printing
from rawt.ops.elementwise import (
    activations,
    arithmetic,
    bitwise,
    casting,
    choosing,
    comparison,
    rounding,
    special,
    tolerating,
    transcendental,
)
from rawt.ops.indexing import assignment, counting, gathering, reading, scattering, slices
from rawt.ops.linalg import distances, factorisations, products, solvers
from rawt.ops.manipulation import joining, padding, reshaping, sliding
from rawt.ops.networks import (
    attending,
    avg_pooling,
    convolution,
    filtering,
    max_pooling,
    norms,
    resizing,
    warping,
)
from rawt.ops.reductions import equality, losses, running, searching, sets, sorting, totals
from rawt.ops.reductions import softmax as softmaxes
from rawt.ops.statistics import histograms, interpolating, quantiles, skipping
from rawt.shapes._arguments import require_choice
from rawt.shapes._sizes import is_symbolic


@completing
class RawTensor:
    """An array of any library, wrapped without a copy. `RawTensor(array)` is `wrap(array)`.

    >>> t = rawt.RawTensor(np.arange(3))
    >>> t.backend, t.dtype, t.shape, t.is_mutable
    ('numpy', rawt.int64, (3,), False)
    """

    __module__ = "rawt"

    _array: Array
    _spec: Spec
    _access: int
    _link: Link  # set only where views do not share memory

    def __init__(self, array: TensorLike) -> None:
        source = importing.wrap(array)
        self._array, self._spec, self._access = source._array, source._spec, source._access
        if RECORDINGS and (scope := recorder.get()):
            scope.note(self)
        if not source._spec.shares_memory:
            alias(self, source)

    def unwrap(self) -> Any:
        """The library's own array, without a copy. Nothing guards it against writes.

        >>> rawt.asarray([1, 2]).unwrap()
        array([1, 2])
        """
        t = tensor("unwrap", self)
        if type(t._spec) is not Spec:  # as a pytree, it may hold anything
            return t._array
        return t if t._spec.is_recorded else t._spec.memory.released(t._array)

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return tuple(self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._array.ndim  # type: ignore[no-any-return]

    def dim(self) -> int:
        """The number of axes, as a method because PyTorch's layers call it.

        >>> rawt.zeros((2, 3)).dim()
        2
        """
        return self.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        count: int = prod(self._array.shape)
        return count if is_symbolic(count) else int(count)

    @property
    def nbytes(self) -> int:
        """The number of elements times the bytes of each, whatever memory they share."""
        return self.size * self.dtype.itemsize

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def flat(self) -> ndarray.Flat:
        """The elements in row-major order, to be indexed, assigned to or iterated over."""
        return ndarray.Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        ndarray.Flat(self)[:] = values

    @property
    def dtype(self) -> DType:
        """One of rawt's dtype objects."""
        spec = self._spec
        return renewed(self)._spec.dtype if spec.may_change else spec.dtype

    @property
    def backend(self) -> str:
        """The package name of the array's library, such as "numpy" or "torch"."""
        return self._spec.backend.name

    @property
    def device(self) -> Device:
        """The library's own device object."""
        backend = renewed(self)._spec.backend
        return backend.public_device(backend.device_holding(self._array, self._spec.device))

    @property
    def device_type(self) -> str:
        """The kind of device, such as "cpu" or "cuda"."""
        backend = renewed(self)._spec.backend
        return backend.device_type(backend.device_holding(self._array, self._spec.device))

    @property
    def is_mutable(self) -> bool:
        """Whether rawt may write to this tensor."""
        return self._access == MUTABLE

    def set_mutable(self, mutable: bool = True) -> RawTensor:
        """Allow or forbid writes to this tensor, and return it. Earlier views are not affected.

        Args:
            mutable: which. True is an ImmutableError for a broadcast or read-only memory.

        >>> rawt.wrap(np.zeros(2)).set_mutable().add_(1).tolist()
        [1.0, 1.0]
        """
        if mutable:
            unlocked("set_mutable", tensor("set_mutable", self))
        else:
            t = renewed(self)
            t._access = max(t._access, FROZEN)
        return self

    @property
    def T(self) -> RawTensor:
        """The transpose of a matrix, as a view. With fewer than two axes, the same elements."""
        array, spec = self._array, self._spec
        if array.ndim < 2:
            return self[...]
        if array.ndim > 2:
            raise ShapeError(f"T: shape {self.shape} is not a matrix; use mT or transpose()")
        if type(self) is not RawTensor or not spec.shares_memory or RECORDINGS:
            return self.mT
        return new(spec.xp.matrix_transpose(array), spec, self._access)

    @property
    def mT(self) -> RawTensor:
        """The last two axes exchanged, as a view."""
        return reshaping.matrix_transpose(self)

    def transpose(self, *axes: Any) -> RawTensor:
        """A view with the axes reordered, as in NumPy. To exchange two, use `swapaxes`.

        Args:
            axes: every axis in its new order, one by one or as a sequence. Leave them out to
                reverse them.

        >>> rawt.zeros((2, 3, 4)).transpose(2, 0, 1).shape
        (4, 2, 3)
        """
        order = axes[0] if len(axes) == 1 else axes or None
        return reshaping.permute_dims(self, range(self.ndim)[::-1] if order is None else order)

    @property
    def real(self) -> RawTensor:
        """The real part, as a view."""
        return arithmetic.real(self)

    @property
    def imag(self) -> RawTensor:
        """The imaginary part, as a view."""
        return arithmetic.imag(self)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        require_choice("__array_namespace__", "api_version", api_version, (None, *API_VERSIONS))
        return namespace(self.backend)

    def __len__(self) -> int:
        shape: Shape = self._array.shape
        if self._spec.backend.name == "torch":
            refuse_length_to_subscript()
        if not shape:
            raise TypeError("len: a 0-d tensor has no length; use item() for its value")
        return shape[0]

    def __iter__(self) -> Iterator[RawTensor]:
        if accommodations.is_iterated_by_bytearray(self):
            return iter(bytes(self))  # type: ignore[arg-type]
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Operand) -> bool:
        return bool(comparison.equal(self, value).any())

    def __int__(self) -> int:
        return int(moving.as_number("int", self, "biuf"))

    def __float__(self) -> float:
        return float(moving.as_number("float", self, "biuf"))

    def __complex__(self) -> complex:
        return complex(moving.only_value("complex", self))

    def __format__(self, format_spec: str) -> str:
        return format(moving.only_value("format", self), format_spec) if format_spec else str(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> RawTensor:
        return casting.clone(self)

    abs = arithmetic.abs
    add = arithmetic.add
    ceil = rounding.ceil
    conj = arithmetic.conj
    copysign = arithmetic.copysign
    divide = arithmetic.divide
    floor = rounding.floor
    floor_divide = arithmetic.floor_divide
    multiply = arithmetic.multiply
    negative = arithmetic.negative
    nextafter = arithmetic.nextafter
    positive = arithmetic.positive
    pow = arithmetic.pow
    reciprocal = arithmetic.reciprocal
    remainder = arithmetic.remainder
    sign = arithmetic.sign
    square = arithmetic.square
    subtract = arithmetic.subtract
    trunc = rounding.trunc

    bitwise_and = bitwise.bitwise_and
    bitwise_invert = bitwise.bitwise_invert
    bitwise_left_shift = bitwise.bitwise_left_shift
    bitwise_or = bitwise.bitwise_or
    bitwise_right_shift = bitwise.bitwise_right_shift
    bitwise_xor = bitwise.bitwise_xor
    logical_and = bitwise.logical_and
    logical_not = bitwise.logical_not
    logical_or = bitwise.logical_or
    logical_xor = bitwise.logical_xor

    clone = casting.clone
    detach = casting.detach

    equal = comparison.equal
    fmax = choosing.fmax
    fmin = choosing.fmin
    greater = comparison.greater
    greater_equal = comparison.greater_equal
    isfinite = comparison.isfinite
    isinf = comparison.isinf
    isnan = comparison.isnan
    less = comparison.less
    less_equal = comparison.less_equal
    maximum = choosing.maximum
    minimum = choosing.minimum
    not_equal = comparison.not_equal
    signbit = comparison.signbit

    conv1d = convolution.conv1d
    conv2d = convolution.conv2d
    conv3d = convolution.conv3d
    conv_transpose1d = convolution.conv_transpose1d
    conv_transpose2d = convolution.conv_transpose2d
    conv_transpose3d = convolution.conv_transpose3d

    attention = attending.attention

    batch_norm = norms.batch_norm
    group_norm = norms.group_norm
    layer_norm = norms.layer_norm
    rms_norm = norms.rms_norm

    adaptive_avg_pool1d = resizing.adaptive_avg_pool1d
    adaptive_avg_pool2d = resizing.adaptive_avg_pool2d
    adaptive_avg_pool3d = resizing.adaptive_avg_pool3d
    interpolate = resizing.interpolate
    grid_sample = warping.grid_sample

    allclose = equality.allclose
    equals = equality.equals
    max_difference = equality.max_difference

    gather = gathering.gather
    take_along_axis = gathering.take_along_axis

    add_slice = slices.add_slice
    get_slice = slices.get_slice

    dilate = joining.dilate
    flip = joining.flip
    roll = joining.roll
    tile = joining.tile
    undilate = joining.undilate

    compute_hash = moving.compute_hash
    item = moving.item
    to_backend = moving.to_backend
    to_device = moving.to_device
    to_numpy = moving.to_numpy
    to_string = printing.to_string
    tobytes = moving.to_bytes
    tolist = moving.tolist

    pad = padding.pad
    sliding_window_view = sliding.sliding_window_view

    avg_pool1d = avg_pooling.avg_pool1d
    avg_pool2d = avg_pooling.avg_pool2d
    avg_pool3d = avg_pooling.avg_pool3d
    avg_pool_reverse1d = avg_pooling.avg_pool_reverse1d
    avg_pool_reverse2d = avg_pooling.avg_pool_reverse2d
    avg_pool_reverse3d = avg_pooling.avg_pool_reverse3d
    convolve = filtering.convolve
    max_pool1d = max_pooling.max_pool1d
    max_pool2d = max_pooling.max_pool2d
    max_pool3d = max_pooling.max_pool3d
    max_unpool1d = max_pooling.max_unpool1d
    max_unpool2d = max_pooling.max_unpool2d
    max_unpool3d = max_pooling.max_unpool3d

    cdist = distances.cdist
    linear = products.linear
    matmul = products.matmul
    tensordot = products.tensordot
    vecdot = products.vecdot

    count_nonzero = totals.count_nonzero
    cumulative_prod = totals.cumulative_prod
    cumulative_sum = totals.cumulative_sum
    diff = totals.diff
    sum_to = totals.sum_to

    cumulative_logsumexp = running.cumulative_logsumexp
    cumulative_max = running.cumulative_max
    cumulative_min = running.cumulative_min

    broadcast_to = reshaping.broadcast_to
    expand_dims = reshaping.expand_dims
    matrix_transpose = reshaping.matrix_transpose
    moveaxis = reshaping.moveaxis
    permute_dims = reshaping.permute_dims
    split = reshaping.split
    squeeze = reshaping.squeeze
    swapaxes = reshaping.swapaxes
    unstack = reshaping.unstack

    bincount = counting.bincount
    one_hot = counting.one_hot
    scatter = scattering.scatter
    scatter_into = scattering.scatter_into

    max_index = searching.max_index
    max_reduce = searching.max_reduce
    min_index = searching.min_index
    min_reduce = searching.min_reduce
    nonzero = searching.nonzero
    top_k = sorting.top_k

    isin = sets.isin
    unique_all = sets.unique_all
    unique_counts = sets.unique_counts
    unique_inverse = sets.unique_inverse
    unique_values = sets.unique_values

    cross_entropy = losses.cross_entropy
    log_softmax = softmaxes.log_softmax
    logsumexp = softmaxes.logsumexp
    softmax = softmaxes.softmax

    nanmax = skipping.nanmax
    nanmean = skipping.nanmean
    nanmin = skipping.nanmin
    nanstd = skipping.nanstd
    nansum = skipping.nansum
    nanvar = skipping.nanvar
    median = quantiles.median
    nanmedian = quantiles.nanmedian
    nanquantile = quantiles.nanquantile
    quantile = quantiles.quantile
    histogram = histograms.histogram
    interp = interpolating.interp

    digamma = special.digamma
    erf = special.erf
    erfc = special.erfc
    erfinv = special.erfinv
    lgamma = special.lgamma
    isclose = tolerating.isclose
    nan_to_num = tolerating.nan_to_num

    acos = transcendental.acos
    acosh = transcendental.acosh
    asin = transcendental.asin
    asinh = transcendental.asinh
    atan = transcendental.atan
    atan2 = transcendental.atan2
    atanh = transcendental.atanh
    cos = transcendental.cos
    cosh = transcendental.cosh
    exp = transcendental.exp
    expm1 = transcendental.expm1
    hypot = transcendental.hypot
    log = transcendental.log
    log10 = transcendental.log10
    log1p = transcendental.log1p
    log2 = transcendental.log2
    logaddexp = transcendental.logaddexp
    rsqrt = transcendental.rsqrt
    sin = transcendental.sin
    sinh = transcendental.sinh
    sqrt = transcendental.sqrt
    tan = transcendental.tan
    tanh = transcendental.tanh

    elu = activations.elu
    gelu = activations.gelu
    leaky_relu = activations.leaky_relu
    relu = activations.relu
    sigmoid = activations.sigmoid
    silu = activations.silu
    softplus = activations.softplus

    det = factorisations.det
    inv = factorisations.inv
    solve = solvers.solve

    # NumPy's arrays have these too, with call forms that the ops lack.
    all = ndarray.all
    any = ndarray.any
    argmax = ndarray.argmax
    argmin = ndarray.argmin
    argsort = ndarray.argsort
    astype = ndarray.astype
    clip = ndarray.clip
    compress = ndarray.compress
    copy = ndarray.copy
    fill = ndarray.fill
    flatten = ndarray.flatten
    max = ndarray.max
    mean = ndarray.mean
    min = ndarray.min
    partition = ndarray.partition
    prod = ndarray.prod
    repeat = ndarray.repeat
    reshape = ndarray.reshape
    round = ndarray.round
    searchsorted = ndarray.searchsorted
    sort = ndarray.sort
    std = ndarray.std
    sum = ndarray.sum
    take = ndarray.take
    var = ndarray.var
    argpartition = ndarray.numpys("argpartition")
    choose = ndarray.numpys("choose")
    conjugate = ndarray.numpys("conjugate")
    cumprod = ndarray.numpys("cumprod")
    cumsum = ndarray.numpys("cumsum")
    diagonal = ndarray.numpys("diagonal")
    dot = ndarray.numpys("dot")
    put = ndarray.numpys("put")
    ravel = ndarray.numpys("ravel")
    trace = ndarray.numpys("trace")

    abs_ = in_place_method(abs, arithmetic.ABS)
    acos_ = in_place_method(acos, transcendental.ACOS)
    add_ = in_place_method(add, arithmetic.ADD)
    asin_ = in_place_method(asin, transcendental.ASIN)
    atan_ = in_place_method(atan, transcendental.ATAN)
    ceil_ = in_place_method(ceil, rounding.CEIL)
    clip_ = in_place_method(choosing.clip, choosing.CLIP)
    cos_ = in_place_method(cos, transcendental.COS)
    cosh_ = in_place_method(cosh, transcendental.COSH)
    divide_ = in_place_method(divide, arithmetic.DIVIDE)
    equal_ = in_place_method(equal, comparison.EQUAL)
    exp_ = in_place_method(exp, transcendental.EXP)
    floor_ = in_place_method(floor, rounding.FLOOR)
    greater_ = in_place_method(greater, comparison.GREATER)
    greater_equal_ = in_place_method(greater_equal, comparison.GREATER_EQUAL)
    less_ = in_place_method(less, comparison.LESS)
    less_equal_ = in_place_method(less_equal, comparison.LESS_EQUAL)
    log_ = in_place_method(log, transcendental.LOG)
    log10_ = in_place_method(log10, transcendental.LOG10)
    multiply_ = in_place_method(multiply, arithmetic.MULTIPLY)
    negative_ = in_place_method(negative, arithmetic.NEGATIVE)
    not_equal_ = in_place_method(not_equal, comparison.NOT_EQUAL)
    pow_ = in_place_method(pow, arithmetic.POW)
    relu_ = in_place_method(relu, activations.RELU)
    round_ = in_place_method(rounding.round, rounding.ROUND)
    sigmoid_ = in_place_method(sigmoid, activations.SIGMOID)
    sign_ = in_place_method(sign, arithmetic.SIGN)
    sin_ = in_place_method(sin, transcendental.SIN)
    sinh_ = in_place_method(sinh, transcendental.SINH)
    softplus_ = in_place_method(softplus, activations.SOFTPLUS)
    sqrt_ = in_place_method(sqrt, transcendental.SQRT)
    subtract_ = in_place_method(subtract, arithmetic.SUBTRACT)
    tan_ = in_place_method(tan, transcendental.TAN)
    tanh_ = in_place_method(tanh, transcendental.TANH)
    matmul_ = in_place_method(products.full_matmul)
    scatter_into_ = scattering.scatter_into_
    add_slice_ = filling.add_slice_
    copy_ = filling.copy_
    fill_ = filling.fill_
    integers_ = filling.integers_
    normal_ = filling.normal_
    uniform_ = filling.uniform_

    __add__ = operators.planned(arithmetic.ADD)
    __radd__ = operators.reflected(arithmetic.ADD.binary)
    __iadd__ = add_
    __sub__ = operators.planned(arithmetic.SUBTRACT)
    __rsub__ = operators.reflected(arithmetic.SUBTRACT.binary)
    __isub__ = subtract_
    __mul__ = operators.planned(arithmetic.MULTIPLY)
    __rmul__ = operators.reflected(arithmetic.MULTIPLY.binary)
    __imul__ = multiply_
    __truediv__ = operators.planned(arithmetic.DIVIDE)
    __rtruediv__ = operators.reflected(arithmetic.DIVIDE.binary)
    __itruediv__ = divide_
    __floordiv__ = operators.planned(arithmetic.FLOOR_DIVIDE)
    __rfloordiv__ = operators.reflected(arithmetic.FLOOR_DIVIDE.binary)
    __ifloordiv__ = in_place_method(floor_divide, arithmetic.FLOOR_DIVIDE)
    __mod__ = operators.planned(arithmetic.REMAINDER)
    __rmod__ = operators.reflected(arithmetic.REMAINDER.binary)
    __imod__ = in_place_method(remainder, arithmetic.REMAINDER)
    __pow__ = operators.forward(pow)
    __rpow__ = operators.reflected(pow)
    __ipow__ = pow_
    __matmul__ = operators.forward(matmul)
    __rmatmul__ = operators.reflected(matmul)
    __imatmul__ = matmul_
    __lshift__ = operators.planned(bitwise.BITWISE_LEFT_SHIFT)
    __rlshift__ = operators.reflected(bitwise.BITWISE_LEFT_SHIFT.binary)
    __ilshift__ = in_place_method(bitwise_left_shift, bitwise.BITWISE_LEFT_SHIFT)
    __rshift__ = operators.planned(bitwise.BITWISE_RIGHT_SHIFT)
    __rrshift__ = operators.reflected(bitwise.BITWISE_RIGHT_SHIFT.binary)
    __irshift__ = in_place_method(bitwise_right_shift, bitwise.BITWISE_RIGHT_SHIFT)
    __xor__ = operators.planned(bitwise.BITWISE_XOR)
    __rxor__ = operators.reflected(bitwise.BITWISE_XOR.binary)
    __ixor__ = in_place_method(bitwise_xor, bitwise.BITWISE_XOR)
    __and__ = operators.planned(bitwise.BITWISE_AND)
    __rand__ = operators.reflected(bitwise.BITWISE_AND.binary)
    __iand__ = in_place_method(bitwise_and, bitwise.BITWISE_AND)
    __or__ = operators.planned(bitwise.BITWISE_OR)
    __ror__ = operators.reflected(bitwise.BITWISE_OR.binary)
    __ior__ = in_place_method(bitwise_or, bitwise.BITWISE_OR)
    __eq__ = operators.planned(comparison.EQUAL)  # type: ignore[assignment]
    __ne__ = operators.planned(comparison.NOT_EQUAL)  # type: ignore[assignment]
    __lt__ = operators.planned(comparison.LESS)
    __le__ = operators.planned(comparison.LESS_EQUAL)
    __gt__ = operators.planned(comparison.GREATER)
    __ge__ = operators.planned(comparison.GREATER_EQUAL)
    __divmod__ = operators.forward(arithmetic.quotient_and_remainder)
    __rdivmod__ = operators.reflected(arithmetic.quotient_and_remainder)
    __round__ = operators.rounded
    __abs__ = abs
    __invert__ = bitwise_invert
    __neg__ = negative
    __pos__ = positive
    __hash__ = None  # type: ignore[assignment]

    __getitem__ = reading.getitem
    __setitem__ = assignment.setitem
    __bool__ = accommodations.truth
    __index__ = accommodations.index
    __bytes__ = moving.to_bytes
    __repr__ = printing.describe
    __copy__ = casting.clone
    __reduce_ex__ = pickling.reduce
    __getstate__ = pickling.get_state
    __setstate__ = pickling.set_state
    __array__ = conversion.to_ndarray
    __array_interface__ = property(conversion.array_interface)
    __array_struct__ = property(conversion.array_struct)
    strides = property(conversion.strides)
    flags = property(conversion.flags)
    ctypes = property(conversion.ctypes_handle)
    __array_priority__ = 0.0  # Dask asks a chunk for it
    __array_function__ = functions.array_function
    __array_ufunc__ = interchange.ArrayUfunc()
    __torch_function__: Any = classmethod(torch_function)
    __dask_graph__ = property(dask_collection.graph)
    __dask_keys__ = dask_collection.forwarded("__dask_keys__")
    __dask_layers__ = dask_collection.forwarded("__dask_layers__")
    __dask_optimize__ = dask_collection.forwarded("__dask_optimize__")
    __dask_scheduler__ = dask_collection.forwarded("__dask_scheduler__")
    __dask_postcompute__ = dask_collection.postcompute
    __dask_postpersist__ = dask_collection.postpersist
    to_dask_array = property(dask_collection.to_dask_array)
    __dlpack__ = interchange.export_dlpack
    __dlpack_device__ = interchange.dlpack_device
    __cuda_array_interface__ = property(interchange.cuda_array_interface)
    __cupy_override_elementwise_kernel__ = interchange.cupy_kernel


# A weak tensor stands for a number, for which `n += 1` makes a new one.
for _name in [name for name in vars(RawTensor) if name.startswith("__i")]:
    if f"__{_name[3:]}" in vars(RawTensor):
        setattr(WeakTensor, _name, vars(RawTensor)[f"__{_name[3:]}"])
