"""Worked values for the rules that hold on every backend, at the inputs where libraries differ."""

import numpy as np
import pytest
from cases.table import DTYPES, kind_of
from support import assert_tensor, assert_values

import rawt

inf, nan = float("inf"), float("nan")
SHORT = dict(zip("b i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128".split(), DTYPES))

pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")


def evaluate(expression, backend):
    """`i8([1])` is an int8 tensor on the backend."""

    def maker(dtype):
        def make(data):
            if not backend.supports(dtype):
                pytest.skip(f"{backend.label} has no {dtype}")
            return backend.tensor(data, dtype)

        return make

    names = {short: maker(dtype) for short, dtype in SHORT.items()}
    return eval(expression, vars(rawt) | names | {"np": np, "rawt": rawt})


WORKED = [
    # Where a library's own answer is wrong
    ("mean(full((1080, 1920, 3), 200, dtype=uint8), axis=(0, 1))", "f32", [200] * 3),
    ("max(f32([0] * 4095 + [nan]))", "f32", nan),
    ("(lambda x: x / x.max() * 255)(f32([41, 3])).astype(uint8)", "u8", [255, 18]),
    ("linalg.vector_norm(f32([3 * 2.0**66, 4 * 2.0**66]))", "f32", 5 * 2.0**66),
    ("isfinite(cosh(f32([89] * 32))).all()", "b", True),
    ("floor(log2(f64([8])))", "f64", [3]),
    ("c64([1000j]) ** 2", "c64", [-1e6]),
    ("c64([0j]) ** 0", "c64", [1]),
    # Thresholds, each alone in its tensor so that no other cell sends it down a slower path
    ("f32([128]).astype(int8)", "i8", [127]),
    ("f32([256.5]).astype(uint8)", "u8", [255]),
    ("f32([-129]).astype(int8)", "i8", [-128]),
    ("f32([-1]).astype(uint8)", "u8", [0]),
    ("f32([2**31]).astype(int32)", "i32", [2**31 - 1]),
    ("linalg.matrix_rank(eye(2, 100) * f32([[1], [2e-6]]))", "i64", 1),
    ("linalg.matrix_rank(eye(2, 100) * f32([[1], [2e-5]]))", "i64", 2),
    (
        "asarray([allclose(f32([1]), f32([2]), 0.6), allclose(f32([2]), f32([1]), 0.6)])",
        "b",
        [1, 0],
    ),
    # Promotion
    ("i8([100]) + i64(100)", "i64", [200]),
    ("i64([3]) + f32([0.5])", "f32", [3.5]),
    ("sqrt(i8([4]))", "f32", [2]),
    ("i32([1]) / i32([4])", "f64", [0.25]),
    ("u8([200]) + i8([-1])", "i16", [199]),
    ("u32([1]) + i8([1])", "i64", [2]),
    ("f16([1]) + bf16([1])", "f32", [2]),
    ("f16([1]) + i64([1])", "f16", [2]),
    ("f16([1]) + 1j", "c64", [1 + 1j]),
    ("f64([1]) + 1j", "c128", [1 + 1j]),
    ("f64([1]) + c64([1j])", "c128", [1 + 1j]),
    ("i8([1]) + 1j", "c64", [1 + 1j]),
    ("b([True]) + 1", "i64", [2]),
    ("i8([1]) + 0.5", "f32", [1.5]),
    ("f32([1]) + np.float64(1)", "f32", [2]),
    ("np.uint64(3) * i8([2])", "i8", [6]),
    ("f32([[1]]) @ f64([[1]])", "f64", [[1]]),
    ("concat([u64([1]), i64([2]), f32([3])])", "f32", [1, 2, 3]),
    ("where(b([True, False]), i8([1, 2]), 0.5)", "f32", [1, 0.5]),
    ("f16([0]) * 1e6", "f16", [0]),
    ("add(u8([200]), u8([100]), alpha=0.5)", "f32", [250]),
    ("add(f32([0]), i8([100]), alpha=2)", "f32", [200]),
    ("add(i32([1]), i8([100]), alpha=2)", "i32", [201]),
    ("add(f32([0]), u8([200]), alpha=-1)", "f32", [-200]),
    ("asarray([i8(1), 300], dtype=int32)", "i32", [1, 300]),
    ("asarray([i8(1), 0.1], dtype=f64(0).dtype)", "f64", [1, 0.1]),
    ("asarray(np.array([2.0**24 + 1]), dtype=int32, like=i32(0))", "i32", [2**24 + 1]),
    ("scatter_into(i8([1]), i32([0]), i32([200]), reduce='min')", "i8", [1]),
    ("u32([2**32 - 1, 0]) > i32([0, 0])", "b", [True, False]),
    ("i8([-1, 1]) != u32([2**32 - 1, 1])", "b", [True, False]),
    # Python ints are exact in comparisons and clip
    ("u8([44]) == 300", "b", [False]),
    ("u8([44]) != 300", "b", [True]),
    ("u8([0]) > -1", "b", [True]),
    ("less(300, u8([255]))", "b", [False]),
    ("less_equal(-200, i8([-128]))", "b", [True]),
    ("i8([127]) >= 2**70", "b", [False]),
    ("f32([3e38, inf, nan]) < 10**400", "b", [True, False, False]),
    ("f16([2048]) == 2049", "b", [False]),
    ("f32([2**24, 2**24 + 2]) < 2**24 + 1", "b", [True, False]),
    ("f32([2**24 + 2, 2**24 + 4]) >= 2**24 + 3", "b", [False, True]),
    ("f16([inf]) == 70000", "b", [False]),
    ("clip(u8([0, 255]), -5, 2**70)", "u8", [0, 255]),
    ("clip(i8([-100, 100]), i32([-300, -300]), i32(50))", "i8", [-100, 50]),
    ("clip(f32([1, nan]), 3, 2)", "f32", [2, nan]),
    ("clip(f32([1, 5]), nan, 2)", "f32", [nan, nan]),
    # Integers
    ("i32([7, -7]) // i32([0, 0])", "i32", [0, 0]),
    ("i32([7, -7]) % 0", "i32", [0, 0]),
    ("i32([-2**31]) // -1", "i32", [-(2**31)]),
    ("i32([-2**31]) % -1", "i32", [0]),
    ("u16([1]) + u16([1])", "u16", [2]),
    ("max(u64([1, 2**63]))", "u64", 2**63),
    ("maximum(u8([5]), u8([3]))", "u8", [5]),
    ("u64([2**64 - 1, 2**63]) // u64([3, 2**63 + 1])", "u64", [(2**64 - 1) // 3, 0]),
    ("u32([2**32 - 1]) % 10", "u32", [5]),
    ("u32([2**31]) >> 31", "u32", [1]),
    ("i8([-8, 8]) >> 100", "i8", [-1, 0]),
    ("i8([1]) << 8", "i8", [0]),
    ("i32([3]) ** 100", "i32", [pow(3, 100, 2**32) - 2**32]),
    ("u16([3, 2]) ** 65535", "u16", [pow(3, 65535, 2**16), 0]),
    ("i8([127]) + 1", "i8", [-128]),
    ("sum(u8([255, 255]))", "u64", 510),
    ("sum(b([True, True]))", "i64", 2),
    ("b([True, False]) + b([True, False])", "b", [True, False]),
    ("i64([[2**53 + 1]]) @ i64([[3]])", "i64", [[3 * 2**53 + 3]]),
    ("conv1d(i64([[2**53 + 1]]), i64([[[1]]]))", "i64", [[2**53 + 1]]),
    ("f32([nan, inf, -inf]).astype(int32)", "i32", [0, 2**31 - 1, -(2**31)]),
    ("f32([-0.9, -1, 255.9, 256]).astype(uint8)", "u8", [0, 0, 255, 255]),
    ("f64([2.0**63, 2.0**64]).astype(uint64)", "u64", [2**63, 2**64 - 1]),
    ("f16([65504, -inf]).astype(int32)", "i32", [65504, -(2**31)]),
    # Floats
    ("f16(np.ones((3000, 2))).sum(axis=0)", "f16", [3000, 3000]),
    ("bf16(np.ones(300)).sum()", "bf16", 300),
    ("f16(np.ones(3000)).cumulative_sum()[-1]", "f16", 3000),
    ("f16(np.ones(3000)) @ f16(np.ones(3000))", "f16", 3000),
    ("f16([60000, 60000]).mean()", "f16", 60000),
    ("round(f32([0.5, 1.5, 2.5, -0.5]))", "f32", [0, 2, 2, 0]),
    ("stack([max(f32([1, nan])), relu(f32(nan)), sign(f32(nan))])", "f32", [nan] * 3),
    ("f32([-inf, 4]) ** 0.5", "f32", [inf, 2]),
    ("f32([inf, 1]) // f32([2, -inf])", "f32", [inf, 0]),
    ("f32([2.0**127]) % f32([3 * 2.0**-20])", "f32", [2.0**-19]),
    ("sort(f32([nan, 1, inf]))", "f32", [1, inf, nan]),
    ("argsort(f32([nan, 1, nan, 1]), descending=True)", "i64", [0, 2, 1, 3]),
    ("top_k(f32([1, nan, inf]), 2).indices", "i64", [1, 2]),
    ("top_k(f32([nan, 2, 1]), 2, mode='smallest').indices", "i64", [2, 1]),
    ("searchsorted(f32([1, inf, nan, nan]), f32([0, 2, inf, nan]))", "i64", [0, 1, 1, 2]),
    ("unique_values(f32([3, nan, 1, 3, nan]))", "f32", [1, 3, nan, nan]),
    ("fmax(f32([nan, 1, nan]), f32([2, nan, nan]))", "f32", [2, 1, nan]),
    ("var(f32([1]), correction=1)", "f32", nan),
    # Indexing
    ("i32([1, 2, 3])[::-1]", "i32", [3, 2, 1]),
    ("i32([10, 20, 30])[u8([1, 0, 1])]", "i32", [20, 10, 20]),
    ("argmax(i32([[0, 0, 9], [9, 0, 0]]))", "i64", 2),
    ("argmin(f32([1, nan, 0, nan]))", "i64", 1),
    ("scatter_into(i32([0, 0]), i32([0, 0]), 1, reduce='add')", "i32", [2, 0]),
    ("scatter(f32([-1, -2]), i32([0, 0]), (2,), reduce='max')", "f32", [-1, 0]),
    ("scatter(f32([nan, 1]), i32([0, 0]), (1,), reduce='min')", "f32", [nan]),
    ("scatter(f32([1e30, 1, 2]), i32([0, 1, 1]), (2,), reduce='add')", "f32", [1e30, 3]),
    ("scatter(f16(np.ones(3000)), i32(np.zeros(3000)), (1,), reduce='add')", "f16", [3000]),
    ("pad(i32([1, 2, 3]), [(5, -4)], value=9)", "i32", [9, 9, 9, 9]),
    # Linear algebra
    ("linalg.cholesky(f32([[4, 2], [2, 5]]))", "f32", [[2, 0], [1, 2]]),
    ("linalg.cholesky(f32([[4, 77], [2, 5]]))", "f32", [[2, 0], [1, 2]]),
    ("linalg.det(f32([[1, 2], [2, 4]]))", "f32", 0),
    ("linalg.inv(f32([[0, 2], [4, 0]]))", "f32", [[0, 0.25], [0.5, 0]]),
    # Windows
    ("conv_transpose1d(f32([[2]]), f32([[[1, 3]]]), 2**70)", "f32", [[2, 6]]),
    ("conv1d(f32([[2, 5]]), f32([[[3]]]), 2**70, dilation=2**70)", "f32", [[6]]),
    ("avg_pool1d(f32([[2, 4, 9]]), 2, 2**70, ceil_mode=True)", "f32", [[3]]),
    ("max_pool1d(f32([[-inf, -inf]]), 2, 2, 1, return_indices=True).indices", "i64", [[0, 1]]),
    ("max_pool1d(u8([[0, 0]]), 2, 2, 1, return_indices=True).indices", "i64", [[0, 1]]),
    ("max_pool2d(f32([[[1, nan], [nan, 9]]]), 2, return_indices=True).indices", "i64", [[[1]]]),
    ("max_pool2d(f32([[[1, 9], [9, 9]]]), 2, return_indices=True).indices", "i64", [[[1]]]),
    ("max_pool1d(f32([[nan, 1, 2, 3]]), 2)", "f32", [[nan, 3]]),
    ("avg_pool1d(f32([[1, 2, 3, 4, 5]]), 2, ceil_mode=True)", "f32", [[1.5, 3.5, 5]]),
    ("avg_pool_reverse1d(f32([[2, 2]]), (1, 3), 2, 1)", "f32", [[1, 2, 1]]),
    ("conv_transpose1d(f32([[inf, 1]]), f32([[[1, 2, 3]]]), 2)", "f32", [[inf, inf, inf, 2, 3]]),
]


@pytest.mark.quick(on="jax", native_kernels=True)
@pytest.mark.thorough(on="jax", native_kernels=False)
@pytest.mark.parametrize(("expression", "dtype", "expected"), WORKED)
def test_worked_value(expression, dtype, expected, backend, native_kernels):
    assert_tensor(evaluate(expression, backend), expected, SHORT[dtype], backend)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("softplus(f32([-30, 100, 3e38, -inf]))", [9.357623e-14, 100, 3e38, 0]),
        ("sigmoid(f32([-80, 200, -3e38, nan]))", [1.8048513e-35, 1, 0, nan]),
        ("softmax(f32([3e38, -3e38, -inf]))", [1, 0, 0]),
        (
            "logsumexp(f32([[0, -30], [-inf, -inf], [inf, 0], [3e38, 3e38]]), axis=1)",
            [9.357623e-14, -inf, inf, 3e38],
        ),
        ("log_softmax(f32([0, -30, -inf]))", [-9.357623e-14, -30, -inf]),
        ("log1p(c64([1e-10 + 1e-10j])).real", [1e-10]),
    ],
)
def test_accurate_and_quiet_over_the_whole_range(expression, expected, backend, native_kernels):
    with np.errstate(all="raise"):
        result = evaluate(expression, backend).to_numpy()
    np.testing.assert_allclose(result, expected, rtol=2e-6)


BAD_INPUT = [
    ("u8([1]) + 300", OverflowError, "add: 300 does not fit uint8"),
    ("full((1,), -1, dtype=uint8)", OverflowError, "full: -1"),
    ("asarray([300], dtype=uint8)", OverflowError, "asarray: 300"),
    ("asarray([2**63])", OverflowError, "asarray"),
    ("arange(300, dtype=int8)", OverflowError, "arange"),
    ("f32([1]) * 10**400", OverflowError, "multiply"),
    ("u64([1]) + i8([1])", rawt.DTypeError, "add: .*uint64.*astype"),
    ("b([True]) - b([True])", rawt.DTypeError, "subtract"),
    ("i32([2]) ** i32([-1])", ValueError, "pow: .*negative"),
    ("i32([2]) ** -1", ValueError, "pow: .*negative"),
    ("f32([1, 2]) + f32([1, 2, 3])", rawt.ShapeError, r"add: shapes \(2,\) and \(3,\)"),
    ("f32([[1, 2]]) @ f32([[1, 2]])", rawt.ShapeError, r"matmul: shapes \(1, 2\) and \(1, 2\)"),
    ("asarray([[1, 2], [3]])", rawt.ShapeError, "asarray: .*ragged"),
    ("asarray([f32([1, 2]), f32([3])])", rawt.ShapeError, "asarray: .*ragged"),
    ("asarray(['a'])", rawt.DTypeError, "asarray"),
    ("asarray([None])", rawt.DTypeError, "asarray"),
    ("zeros(2, dtype='float8')", rawt.DTypeError, "zeros"),
    ("zeros((2, -1))", rawt.ShapeError, "zeros: .*negative"),
    ("zeros(2.5)", ValueError, "zeros: shape must be an int"),
    ("zeros(2, device='tpu:9')", rawt.BackendError, "zeros: .*no device"),
    ("zeros(2, backend='nope')", rawt.BackendError, "zeros: backend 'nope'"),
    ("exp([1.0])", rawt.BackendError, "exp: .*rawt.asarray"),
    ("add(1, 2)", rawt.BackendError, "add: at least one"),
    ("arange(0, 5, 0)", ValueError, "arange: .*nonzero step"),
    ("f32([1]).sum(axis=1)", IndexError, r"sum: axis 1 .* shape \(1,\)"),
    ("f32([[1]]).sum(axis=(0, -2))", ValueError, "sum: .*repeat"),
    ("f32([]).max()", rawt.ShapeError, "max: .*no cells"),
    ("f32([1, 2]).reshape((3,))", rawt.ShapeError, r"reshape: shape \(2,\)"),
    ("f32([[1, 2]]).flatten(1, 0)", rawt.ShapeError, "flatten: end_axis 0 is before"),
    ("f32([1, 2]).squeeze(0)", rawt.ShapeError, "squeeze"),
    ("f32([1, 2]).split([1, 2])", rawt.ShapeError, "split: .*not cut points"),
    ("f32([1, 2]).top_k(3)", rawt.ShapeError, "top_k"),
    ("f32([1, 2]).item()", rawt.ShapeError, "item"),
    ("f32([1, 2]).item(2)", IndexError, "item"),
    ("not f32([1, 2])", rawt.ShapeError, "bool"),
    ("concat([f32([[1]]), f32([[1, 2]])])", rawt.ShapeError, r"concat: shapes \(1, 1\)"),
    ("f32([1, 2])[2]", IndexError, r"index 2 .* shape \(2,\)"),
    ("f32([1, 2])[[2**70]]", IndexError, "out of range"),
    ("concat(3)", ValueError, "concat: expected a list"),
    ("fuse(lambda x: x**-1)(i32([2]))", ValueError, "pow: .*negative"),
    ("f32([1, 2])[0, 0]", IndexError, "too many"),
    ("f32([1, 2])[0.5]", IndexError, "not an index"),
    ("f32([1, 2])[f32([0])]", IndexError, "integer or bool"),
    ("f32([1, 2])[b([True])]", IndexError, "mask"),
    ("f32([1, 2])[i32([-3])]", IndexError, "out of range"),
    ("f32([1, 2])[u32([2**32 - 1])]", IndexError, "out of range"),
    ("f32([1, 2])[u64([2**64 - 1])]", IndexError, "out of range"),
    ("take_along_axis(i32([[1, 2, 3]]), i32([[5]]), axis=1)", IndexError, "take_along_axis"),
    ("f32([1, 2]).gather(i32([2]))", IndexError, "gather"),
    ("f32([[1, 2]]).gather(i32([0]))", rawt.ShapeError, "gather"),
    ("f32([1]).scatter(i32([3]), (3,))", IndexError, "scatter"),
    ("f32([1]).scatter(i32([0]), (3,), reduce='mean')", ValueError, "scatter: reduce"),
    ("i32([1]).scatter_into(i32([0]), 0.5)", rawt.DTypeError, "scatter_into"),
    ("f32([1, 2]).get_slice([(0, 2, 0)])", IndexError, "get_slice"),
    ("f32([1, 2]).add_slice([1], f32([1, 2]))", IndexError, "add_slice"),
    ("i32([-1]).bincount()", ValueError, "bincount: .*negative"),
    ("f32([1]).pad([(-1, -1)])", rawt.ShapeError, "pad: .*crop"),
    ("f32([1]).pad([1, 1])", ValueError, "pad: widths"),
    ("f32([]).pad([(1, 1)], mode='edge')", rawt.ShapeError, "pad"),
    ("f32([[1, 2], [2, 4]]).inv()", rawt.LinAlgError, "inv: .*singular"),
    ("f32([[1, 2], [2, 4]]).solve(f32([1, 1]))", rawt.LinAlgError, "solve: .*singular"),
    ("linalg.cholesky(f32([[1, 2], [2, 1]]))", rawt.LinAlgError, "cholesky"),
    ("linalg.eigvals(f32([[nan, 2], [2, 1]]))", rawt.LinAlgError, "eigvals"),
    ("linalg.svdvals(f32([[inf, 2], [2, 1]]))", rawt.LinAlgError, "svdvals"),
    ("f32([[1, 2]]).det()", rawt.ShapeError, "det: .*square"),
    ("fft.fft(f32([]))", rawt.ShapeError, "fft"),
    (
        "ones((1, 2, 4)).conv1d(ones((1, 3, 2)))",
        rawt.ShapeError,
        r"conv1d: input \(1, 2, 4\) has 2",
    ),
    ("ones((4, 4)).conv2d(ones((1, 1, 2, 2)))", rawt.ShapeError, r"conv2d: input \(4, 4\)"),
    ("ones((1, 4, 4)).conv2d(ones((1, 2, 2)))", rawt.ShapeError, r"conv2d: kernel \(1, 2, 2\)"),
    (
        "ones((1, 4)).conv1d(ones((1, 1, 5)))",
        rawt.ShapeError,
        r"conv1d: .*larger than input \(1, 4\)",
    ),
    ("ones((1, 4)).conv1d(ones((1, 1, 2)), 0)", ValueError, "conv1d: stride must be at least 1"),
    ("ones((1, 4)).conv1d(ones((1, 1, 2)), 1, -1)", ValueError, "conv1d: padding"),
    ("ones((1, 4)).conv1d(ones((1, 1, 2)), 1, 'full')", ValueError, "conv1d: padding"),
    ("ones((2, 4)).conv1d(ones((3, 1, 2)), groups=2)", rawt.ShapeError, "conv1d: .*groups"),
    ("ones((1, 4)).conv1d(ones((1, 1, 2)), bias=ones(2))", rawt.ShapeError, "conv1d: bias"),
    (
        "ones((1, 4)).conv_transpose1d(ones((1, 1, 2)), output_padding=1)",
        ValueError,
        "output_padding",
    ),
    (
        "ones((1, 4)).max_pool1d(2, padding=2)",
        rawt.ShapeError,
        "max_pool1d: .*wholly in the padding",
    ),
    ("ones((1, 1)).max_pool1d(2, 1, 1, dilation=2)", rawt.ShapeError, "wholly in the padding"),
    ("tensordot(eye(3), eye(3), axes=10**30)", IndexError, "tensordot: axes"),
    ("random.Generator(0).spawn(10**30)", ValueError, "spawn: n"),
    ("ones((1, 2)).max_unpool1d(i32([[0, 4]]), (4,))", IndexError, "max_unpool1d"),
    ("ones((1, 2)).avg_pool_reverse1d((1, 9), 2)", rawt.ShapeError, "avg_pool_reverse1d"),
]


@pytest.mark.parametrize(("expression", "error", "message"), BAD_INPUT)
def test_bad_input(expression, error, message, backend, native_kernels):
    with pytest.raises(error, match=message) as caught:
        evaluate(expression, backend).to_numpy()
    assert caught.type is error


@pytest.mark.parametrize(
    "value", [np.ma.masked_array([1, 2], [0, 1]), np.array([1]).view(np.matrix)]
)
def test_arrays_with_other_semantics_are_refused_by_name(value, backend):
    for call in (rawt.wrap, rawt.asarray, rawt.ones(2).add, rawt.ones(2).__add__):
        with pytest.raises(rawt.BackendError, match=type(value).__name__):
            call(value)


def test_sparse_arrays_are_refused():
    import scipy.sparse
    import torch

    for value in (scipy.sparse.eye_array(2), torch.eye(2).to_sparse()):
        with pytest.raises(rawt.BackendError, match="sparse"):
            rawt.asarray(value)


@pytest.mark.parametrize("dtype", [object, "U1", "datetime64[D]", "timedelta64[s]"])
def test_dtypes_that_are_not_numbers_are_refused(dtype):
    with pytest.raises(rawt.DTypeError, match="wrap: dtype"):
        rawt.wrap(np.zeros(2, dtype))


@pytest.mark.rawt_backends(skip=["numpy"])
def test_mixed_backends_name_both_and_the_remedy(backend):
    t, stray = rawt.ones((1, 1, 2)), rawt.wrap(np.ones((1, 1, 2), np.float32))
    for call in (
        t.add,
        t.add_,
        t.matmul,
        t.conv1d,
        t.equals,
        t.copy_,
        lambda x: x + t,
        lambda x: t[rawt.wrap(x > 0)],
    ):
        with pytest.raises(
            rawt.BackendError, match=rf"(?=.*numpy)(?=.*{backend.name}).*to_backend"
        ):
            call(stray)


@pytest.mark.rawt_backends("strict", "jax", "torch")
def test_mixed_devices_are_refused(backend):
    devices = rawt.__array_namespace_info__().devices()
    here, there = ("cpu", "meta") if backend.name == "torch" else devices[:2]
    first, second = rawt.ones(2, device=here), rawt.ones(2, device=there)
    with pytest.raises(rawt.BackendError, match="to_device"):
        first + second
    assert (first.to_device(there) + second).device == second.device != first.device


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("maximum(u32([3e9]), i16([1]))", 3e9),
        ("u32([3e9]) + i8([1])", 3e9 + 1),
        ("concat([u32([3e9]), i32([1])])[:1]", 3e9),
        ("where(b([True]), u32([3e9]), i32([1]))", 3e9),
        ("u32([[3e9]]) @ i32([1])", 3e9),
        ("fuse(maximum)(u32([3e9]), i16([1]))", 3e9),
    ],
)
def test_uint32_never_wraps_into_a_stand_in_for_int64(expression, expected, backend):
    if backend.supports("int64"):
        assert evaluate(expression, backend).tolist() == [expected]
    else:
        with pytest.raises(rawt.DTypeError, match="jax_enable_x64"):
            evaluate(expression, backend)


def test_value_checks_can_be_turned_off(backend):
    with rawt.config(check_values=False):
        assert (backend.tensor([2], "int32") ** -1).to_numpy().shape == (1,)
        assert_values(backend.tensor([1.0, 2.0], "float32")[[-1]], [2.0])


def test_promotion_matches_the_standard_within_a_kind():
    for first in DTYPES:
        for second in DTYPES:
            kinds, halves = {kind_of(first), kind_of(second)}, {"float16", "bfloat16"}
            if (kinds <= set("iu") or kinds <= set("fc")) and not halves & {first, second}:
                expected = np.promote_types(first, second)
                if expected.kind == "f" and kinds == set("iu"):
                    with pytest.raises(rawt.DTypeError):
                        rawt.result_type(first, second)
                else:
                    assert rawt.result_type(first, second).name == expected.name


def test_the_integer_product_for_gpus_is_exact():
    """PyTorch has no integer matmul on a GPU. The replacement runs anywhere, so check it here."""
    import torch

    from rawt._backends.torch.products import _integer_matmul

    rng = np.random.default_rng(0)
    for first, second in [((2, 300, 70), (70, 400)), ((3, 0), (0, 2))]:
        left, right = (rng.integers(-(2**31), 2**31, shape, np.int32) for shape in (first, second))
        result = _integer_matmul(torch.from_numpy(left), torch.from_numpy(right))
        np.testing.assert_array_equal(result.numpy(), left @ right, strict=True)
