"""Ignored labels, smoothing and probabilities, against PyTorch in float64."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import assert_values, values

import rawt

inf, nan = np.inf, np.nan
RNG = np.random.default_rng(0)
LOGITS = RNG.normal(size=(3, 5, 2)).astype("float32") * 3 + 1000
CLASSES = np.int32([[0, 4], [-100, 2], [2, -100]])
ODDS = RNG.dirichlet(np.ones(5), (3, 2)).swapaxes(1, 2).astype("float32")


@pytest.mark.parametrize("smoothing", [0, 0.1, 1])
@pytest.mark.parametrize("labels", [CLASSES, ODDS], ids=["classes", "probabilities"])
def test_losses_and_gradients(labels, smoothing, backend, native_kernels):
    options = {"ignore_index": -100, "label_smoothing": smoothing}
    x = torch.tensor(LOGITS, dtype=torch.float64, requires_grad=True)
    y = (
        torch.tensor(labels).double().requires_grad_()
        if labels is ODDS
        else torch.tensor(labels).long()
    )
    wanted = F.cross_entropy(x, y, reduction="none", **options)
    wanted.square().sum().backward()

    def losses(x, y):
        return x.cross_entropy(y, axis=1, **options)

    given = backend.tensor(LOGITS), backend.tensor(labels)
    assert_values(losses(*given), wanted.detach().numpy())
    slopes = rawt.grad(lambda x, y: losses(x, y).square().sum(), (0, 1)[: 1 + y.requires_grad])
    for got, own in zip(slopes(*given), (x, y)):
        assert_values(got, own.grad.numpy())


@pytest.mark.parametrize("smoothing", [0, 0.5])
def test_nothing_of_an_ignored_lane_gets_through(smoothing, backend):
    host = np.float32([[nan, 1], [-inf, -inf], [0, 0]])
    labels = backend.tensor([1, 1, 0], "uint8")

    @rawt.portable
    def total(x):
        return x.cross_entropy(labels, ignore_index=1, label_smoothing=smoothing).sum()

    slope = (1 - smoothing) / 2
    assert_values(total(backend.tensor(host)), np.log(2))
    assert_values(rawt.grad(total)(backend.tensor(host)), [[0, 0], [0, 0], [-slope, slope]])
    if backend.name == "torch":
        total(x := backend.array(host).requires_grad_()).backward()
        assert x.grad.tolist() == [[0, 0], [0, 0], [-slope, slope]]


def test_a_class_that_cannot_happen(backend, native_kernels):
    logits = backend.tensor([[0, -inf, 0]] * 2, "float32")
    odds = backend.tensor([[1, 0, 0], [0.5, 0.5, 0]], "float32")
    assert_values(logits.cross_entropy(odds), [np.log(2), inf])
    assert_values(logits.cross_entropy([0, 1], label_smoothing=0.1), [inf, inf])


def test_a_tiny_loss_keeps_its_digits(backend):
    logits = backend.tensor([[0, -30]], "float32")
    for found, wanted in [
        (logits.cross_entropy([[1.0, 0.0]]), np.exp(-30)),
        (logits.cross_entropy([0], label_smoothing=1e-14), np.exp(-30) + 15e-14),
    ]:
        np.testing.assert_allclose(values(found), wanted, 1e-5)


@pytest.mark.rawt_backends("numpy", "torch")
def test_probabilities_promote_with_the_logits(backend):
    for logits, odds, wanted in [
        ("float16", "float16", "float16"),
        ("float32", "float64", "float64"),
        ("int32", "float32", "float32"),
    ]:
        x = backend.tensor([[2**30, 2**30 + 1]] if logits == "int32" else [[0, 1]], logits)
        found = x.cross_entropy(backend.tensor([[1, 0]], odds))
        assert found.dtype == wanted
        assert_values(found, [np.log(1 + np.e)])


@pytest.mark.parametrize(
    ("labels", "options", "error", "words"),
    [
        ([0, -1], {"ignore_index": -100}, IndexError, "ignore_index="),
        ([0, 1], {"ignore_index": 0.5}, ValueError, "ignore_index must be an int"),
        ([0, 1], {"label_smoothing": 1.5}, ValueError, "label_smoothing must be from 0 to 1"),
        ([0, 1], {"label_smoothing": nan}, ValueError, "label_smoothing must be from 0 to 1"),
        ([0.0, 1.0], {}, rawt.DTypeError, "to integers"),
        ([[1.0, 0.0]] * 2, {}, rawt.ShapeError, r"shape of the logits, \(2, 3\)"),
        ([[1.0, 0, 0]] * 2, {"ignore_index": 0}, ValueError, "probabilities of 0"),
    ],
)
def test_bad_arguments(labels, options, error, words, backend):
    with pytest.raises(error, match=f"cross_entropy: .*{words}"):
        rawt.zeros((2, 3)).cross_entropy(labels, **options).to_numpy()


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("offset", [0, 1e5])
def test_smoothing_over_many_classes(offset, backend):
    host = (np.random.default_rng(0).normal(size=(2, 5000)) + offset).astype("float32")
    x, labels = torch.tensor(host, dtype=torch.float64), torch.tensor([7, 4999])
    wanted = F.cross_entropy(x, labels, reduction="none", label_smoothing=0.3).numpy()
    found = backend.tensor(host).cross_entropy([7, 4999], label_smoothing=0.3)
    np.testing.assert_allclose(values(found), wanted, 2e-6)
