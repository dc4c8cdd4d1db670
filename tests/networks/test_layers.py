"""Norms, activations, `linear` and losses, where the case table's small numbers do not reach."""

import mmap
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import assert_values

import rawt

inf = float("inf")


def standardised(x, eps, is_centred=True):
    x = x.astype(np.longdouble)
    x = x - x[..., :1] if is_centred else x
    x = x - x.mean(-1, keepdims=True) if is_centred else x
    return (x / np.sqrt((x * x).mean(-1, keepdims=True) + eps)).astype(float)


@pytest.mark.rawt_backends(skip=["torch-cuda", "torch-cuda-gpu1"])
@pytest.mark.parametrize(
    ("offset", "size", "eps"), [(1e6, 1, 1e-5), (0, 1e30, 1e-5), (0, 1e-30, 0), (0, 1e-30, 1e-5)]
)
def test_norms_mind_neither_offset_nor_size(offset, size, eps, backend, native_kernels):
    host = (np.random.default_rng(0).normal(size=(3, 300)) * size + offset).astype("f4")
    x, expected = backend.tensor(host), standardised(host, eps)
    assert_values(x.layer_norm(eps=eps), expected)
    assert_values(x.group_norm(1, eps=eps), expected)
    assert_values(x.rms_norm(eps=eps), standardised(host, eps, False))
    assert_values(x[0].rms_norm(eps=eps), standardised(host[0], eps, False))


@pytest.mark.rawt_backends(skip=["torch-cuda", "torch-cuda-gpu1"])
def test_constant_lanes_and_far_means(backend, native_kernels):
    x = backend.tensor([[0.1] * 7, [3e38] * 7], "float32")
    assert x.layer_norm().tolist() == [[0] * 7] * 2
    mean, var = backend.tensor([1e7], "float32"), backend.tensor([9.0], "float32")
    assert_values(
        (mean + rawt.arange(3)[:, None]).batch_norm(mean, var, eps=0), [[0], [1 / 3], [2 / 3]]
    )


@pytest.mark.rawt_backends("numpy", "torch")
def test_a_long_lane_does_not_drift(backend, native_kernels):
    host = np.tile(np.float32([0.1, 0.7]), (1, 2**20))
    x = backend.tensor(host)
    assert_values(x.layer_norm(), standardised(host, 1e-5))
    assert_values(x.group_norm(1), standardised(host, 1e-5))
    assert_values(x.rms_norm(), standardised(host, 1e-6, False))


@pytest.mark.rawt_backends(skip=["strict"])
def test_halves_are_rounded_once(backend, native_kernels):
    host = np.random.default_rng(0).normal(0, 300, (64, 64)).astype("f2")
    x, wide = backend.tensor(host), torch.from_numpy(host).double()
    for ours, exact in [
        (x.leaky_relu(0.1), F.leaky_relu(wide, 0.1)),
        (x.layer_norm(x[0], x[1]), F.layer_norm(wide, (64,), wide[0], wide[1])),
        (x.linear(x / 256, x[0]), F.linear(wide, wide / 256, wide[0])),
    ]:
        assert np.mean(ours.to_numpy() == exact.numpy().astype("f2")) > 0.99


@pytest.mark.parametrize("size", [1, 70_001])
def test_activations_reach_their_limits(size, backend, native_kernels):
    x = backend.tensor(np.repeat(np.float32([-inf, -3e38, 3e38, inf, np.nan]), size))
    for op in (rawt.gelu, partial(rawt.gelu, approximate=True), rawt.silu):
        np.testing.assert_array_equal(
            op(x).to_numpy()[::size], np.float32([0, 0, 3e38, inf, np.nan])
        )
    np.testing.assert_array_equal(x.erf().to_numpy()[::size], [-1, -1, 1, 1, np.nan])
    assert backend.tensor([0.0, -0.0], "float32").erf().signbit().tolist() == [False, True]


def test_a_confident_loss_keeps_its_digits(backend, native_kernels):
    logits = backend.tensor([[30.0, 0, 0], [0, 0, -inf], [0, 2, 0]], "float32")
    losses = logits.cross_entropy(backend.tensor([0, 2, 0], "int8")).to_numpy()
    np.testing.assert_allclose(losses, [2 * np.exp(-30), inf, np.log(2 + np.exp(2))], rtol=1e-5)


@pytest.mark.parametrize("label", [3, -1, -100])
def test_a_label_out_of_range_is_refused(label, backend):
    with pytest.raises(IndexError, match=r"cross_entropy: a label .* \(2, 3\)"):
        rawt.zeros((2, 3)).cross_entropy(rawt.asarray([0, label])).to_numpy()


def test_one_hot_counts_from_the_end_and_no_further(backend):
    assert rawt.asarray([-1]).one_hot(3, dtype="int8").tolist() == [[0, 0, 1]]
    with pytest.raises(IndexError, match=r"one_hot: .* \(1, 3\)"):
        rawt.asarray([3]).one_hot(3).to_numpy()


X, Z = np.zeros((2, 6, 5)), np.zeros


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: rawt.linear(X, Z((5, 4))), rawt.ShapeError, r"weight \(5, 4\).*\(2, 6, 5\)"),
        (lambda: rawt.linear(X, Z((4, 5)), Z(1)), rawt.ShapeError, r"bias .*\(1,\).*\(4,\)"),
        (
            lambda: rawt.layer_norm(X, Z(6)),
            rawt.ShapeError,
            r"weight .*\(6,\).*\(2, 6, 5\).*\(5,\)",
        ),
        (lambda: rawt.layer_norm(X, None, Z(5), axis=(1, 2)), rawt.ShapeError, r"bias .*\(6, 5\)"),
        (lambda: rawt.layer_norm(X, axis=()), ValueError, "axis"),
        (lambda: rawt.rms_norm(X, eps=-1), ValueError, "eps"),
        (lambda: rawt.group_norm(X, 4), rawt.ShapeError, r"\(2, 6, 5\).*4 groups"),
        (lambda: rawt.batch_norm(X, Z(6), Z(5)), rawt.ShapeError, r"var .*\(5,\).*\(6,\)"),
        (lambda: rawt.cross_entropy(X, Z(2, int)), rawt.ShapeError, r"\(2,\).*\(2, 6\)"),
        (lambda: rawt.cross_entropy(X, Z((2, 6))), rawt.DTypeError, "labels"),
        (lambda: rawt.gelu(X, approximate="none"), ValueError, "approximate"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=rf"^\w+: .*{words}"):
        call()


def unaligned(kind, values, tmp_path):
    data = b"\0" + values.tobytes()
    if kind is mmap.mmap:
        (tmp_path / "weights").write_bytes(data)
        return np.memmap(tmp_path / "weights", values.dtype, "r", 1, values.shape)
    return np.frombuffer(kind(data), values.dtype, offset=1).reshape(values.shape)


@pytest.mark.parametrize("kind", [bytes, bytearray, mmap.mmap])
def test_products_of_unaligned_weights(kind, tmp_path):
    rng = np.random.default_rng(0)
    host = rng.normal(size=(700, 400)).astype("f4")
    weight = rawt.wrap(unaligned(kind, host, tmp_path))
    assert not weight.unwrap().flags.aligned
    for shape in [(400,), (3, 400), (2, 50, 400)] * 2:
        x = rng.normal(size=shape).astype("f4")
        expected = x.astype(float) @ host.T
        assert_values(rawt.linear(x, weight), expected)
        assert_values(x @ weight.T, expected)
        assert_values(rawt.linear(x[..., 1:], weight[5:, 1:]), x[..., 1:] @ host[5:, 1:].T)
        assert_values(weight @ x.reshape(-1, 400).T, expected.reshape(-1, 700).T)


def test_strided_channel_values_give_the_right_gradient(native_kernels):
    x, values = (
        torch.ones(2, 3, requires_grad=True),
        torch.tensor([[1.0, 9], [4, 9], [16, 9]])[:, 0],
    )
    rawt.batch_norm(x, values, values, values, eps=0).unwrap().backward(torch.ones(2, 3))
    assert x.grad.tolist() == [[1, 2, 4]] * 2


@pytest.mark.rawt_backends("numpy", "torch")
def test_a_loss_over_many_classes_does_not_drift(backend, native_kernels):
    logits = rawt.zeros(10**6 + 1)
    logits[0] = 13
    assert logits.cross_entropy(rawt.asarray(0)).item() == pytest.approx(
        np.log1p(1e6 * np.exp(-13)), 1e-5
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: x.layer_norm(w),
        lambda x, w: x.group_norm(2, w),
        lambda x, w: x.attention(w[None], w[None]),
        lambda x, w: (x * w).interpolate(3),
        lambda x, w: rawt.einsum("bi,i->b", x, w),
    ],
)
def test_an_empty_batch_has_a_gradient(call):
    weight = torch.ones(4, requires_grad=True)
    rawt.portable(call)(torch.ones(0, 4), weight).sum().backward()
    assert weight.grad.tolist() == [0] * 4
