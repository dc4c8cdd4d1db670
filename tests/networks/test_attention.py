"""`attention` across its blocks, masks and heads, against PyTorch's in float64."""

import numpy as np
import pytest
import torch
from cases import networks
from peaks import working_memory
from support import assert_values, on_backend

import rawt
from rawt._core.scheduling import scheduler

oracle = networks.in_torch(networks.attention)


def check(backend, shapes, size=1.0, **options):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=shape).astype("f4") for shape in shapes]
    arrays[0] *= size
    if callable(options.get("mask")):
        options["mask"] = options["mask"](rng)
    placed, keywords = on_backend(backend, (arrays, options))
    expected = oracle(*(x.astype(float) for x in arrays), **options)
    np.testing.assert_allclose(
        rawt.attention(*placed, **keywords).to_numpy(), expected, rtol=0, atol=1e-5 * size
    )


def sparse(*shape):
    return lambda rng: rng.random(shape) < 0.3


@pytest.mark.parametrize(
    ("query", "key", "options"),
    [
        ((2, 6, 1, 8), (2, 2, 9, 8), {"causal": True, "mask": sparse(2, 6, 1, 9)}),
        ((2, 6, 1, 8), (2, 2, 9, 8), {"mask": sparse(2, 1, 1, 9)}),
        ((3, 2, 4, 5, 8), (2, 1, 7, 8), {"mask": sparse(3, 1, 4, 5, 1)}),
        ((4, 5, 8), (3, 4, 5, 8), {"causal": True, "scale": -0.5}),
        ((7, 8), (3, 8), {"causal": True, "scale": 0}),
        (
            (2, 9, 8),
            (2, 9, 8),
            {"mask": lambda rng: np.where(np.tri(9, k=-1), 0.5, -np.inf).astype("f4")},
        ),
        ((2, 9, 8), (2, 9, 8), {"size": 300.0, "causal": True}),
    ],
)
def test_heads_masks_and_scales(query, key, options, backend, native_kernels):
    check(backend, (query, key, key), **options)


@pytest.mark.rawt_backends("numpy", "torch", "jax")
@pytest.mark.parametrize(
    ("length", "keys", "options"),
    [
        (601, 601, {"causal": True, "size": 30.0}),
        (601, 300, {"causal": True}),
        (531, 1100, {"causal": True, "mask": sparse(2, 1, 531, 1100)}),
        (531, 1100, {"mask": sparse(1100)}),
    ],
)
def test_blocks_join_up(length, keys, options, backend, native_kernels, monkeypatch):
    monkeypatch.setattr(scheduler, "_CPU_TILE_BYTES", 2**19)
    check(backend, ((2, 4, length, 8), (2, 2, keys, 8), (2, 2, keys, 8)), **options)


def test_a_cache_gives_the_last_rows(backend, native_kernels):
    host = np.random.default_rng(0).normal(size=(2, 6, 4))
    x = backend.tensor(host, "float32")
    expected = oracle(host, host, host, causal=True)
    assert_values(x[:, 4:].attention(x, x, causal=True), expected[:, 4:])


def test_no_keys_give_zeros_and_nan_stays_in_its_row(backend, native_kernels):
    x = backend.tensor([[[1.0, 2], [np.nan, 0]]], "float32")
    assert x.attention(x[:, :0], x[:, :0]).tolist() == [[[0, 0], [0, 0]]]
    assert x[:0].attention(x, x, mask=x[:0] > 0).shape == (0, 2, 2)
    key = rawt.ones((1, 3, 2))
    assert_values(x.attention(key, key), [[[1, 1], [np.nan, np.nan]]])


@pytest.mark.rawt_backends("numpy", "torch")
def test_halves_do_not_overflow(backend, native_kernels):
    x = backend.tensor([[[300.0, 300], [300, 299]]], "float16")
    assert x.attention(x, x).tolist() == [[[300, 300], [300, 300]]]


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("masked", [False, True])
def test_the_scores_are_never_all_held(masked, backend, native_kernels, thorough):
    """All of them would take 2 GiB, or 256 MiB in the quick run."""
    x = rawt.ones((8, 8192, 64) if thorough else (1, 8192, 4))
    mask = rawt.arange(8192) < 8000 if masked else None
    assert working_memory(backend, lambda x: x.attention(x, x, mask=mask, causal=masked), x) < 64


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([(6, 5, 8), (4, 5, 8), (4, 5, 8)], "6 heads must be a multiple of the key's 4"),
        ([(4, 5, 8), (2, 5, 8), (4, 5, 8)], "same heads and length"),
        ([(4, 5, 8), (4, 5, 8), (4, 6, 8)], "same heads and length"),
        ([(4, 5, 8), (4, 5, 7), (4, 5, 8)], "one depth"),
        ([(2, 4, 5, 8), (3, 4, 5, 8), (3, 4, 5, 8)], "must broadcast"),
        ([(8,), (5, 8), (5, 8)], "heads, length, depth"),
    ],
)
def test_shapes_that_do_not_fit_are_named(shapes, words):
    with pytest.raises(rawt.ShapeError, match=f"^attention: .*{words}") as caught:
        rawt.attention(*map(np.zeros, shapes))
    assert all(str(shape) in str(caught.value) for shape in shapes)


def test_a_bad_mask_is_named():
    x = rawt.zeros((4, 5, 8))
    with pytest.raises(rawt.ShapeError, match=r"mask: shape \(2, 5, 5\).*\(4, 5, 5\)"):
        x.attention(x, x, mask=np.ones((2, 5, 5), bool))
    with pytest.raises(rawt.DTypeError, match="attention: mask"):
        x.attention(x, x, mask=np.ones((5, 5), int))


@pytest.mark.usefixtures("fresh_compiler")
def test_grouped_heads_over_a_cache_export_with_any_length():
    cache = torch.randn(1, 2, 9, 8)

    class Layer(torch.nn.Module):
        def forward(self, x):
            keys = torch.cat([cache, x[:, :2]], 2)
            return rawt.attention(x, keys, keys, causal=True).unwrap()

    sizes = [{2: torch.export.Dim("length", min=2, max=4096)}]
    exported = torch.export.export(Layer(), (torch.ones(1, 4, 3, 8),), dynamic_shapes=sizes)
    keys = torch.cat([cache, (x := torch.randn(1, 4, 7, 8))[:, :2]], 2)
    assert_values(exported.module()(x), networks.attention(x, keys, keys, causal=True))
