"""Narrow weights and halves stay narrow, and long axes keep no taps, also for a backward pass."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from peaks import numpy_peak, torch_peak
from torch.utils.checkpoint import checkpoint

import rawt

HALVES = [torch.bfloat16, torch.float16]


def leaves(dtype, *shapes):
    generator = torch.Generator().manual_seed(0)
    return [(torch.randn(x, generator=generator) / 4).to(dtype).requires_grad_() for x in shapes]


def kept_bytes(call):
    kept = {}

    def pack(x):
        kept[x.untyped_storage().data_ptr()] = x.untyped_storage()
        return x

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda x: x):
        call()
    return sum(storage.nbytes() for storage in kept.values())


def gradients(function, arrays):
    result = function(*arrays)
    weights = torch.linspace(0.5, 1.5, result.numel()).bfloat16().reshape(result.shape)
    return result, *torch.autograd.grad(result, arrays, weights.to(result.dtype))


def assert_near(found, wanted, share):
    for got, true in zip(found, wanted, strict=True):
        torch.testing.assert_close(got.double(), true, rtol=0, atol=share * true.abs().max().item())


def block(xp, norm, attend, x, scale, shift, inward, offsets, upward, downward):
    heads = xp.linear(norm(x, scale, shift), inward, offsets).reshape((2, 64, 3, 4, 8))
    mixed = attend(*(heads[:, :, part].swapaxes(1, 2) for part in range(3)))
    x = x + xp.linear(mixed.swapaxes(1, 2).reshape(x.shape), inward[:32], shift)
    return x + xp.linear(xp.gelu(xp.linear(norm(x, scale, shift), upward)), downward, shift)


@rawt.portable
def our_block(*arrays):
    return block(rawt, rawt.layer_norm, lambda *x: rawt.attention(*x, causal=True), *arrays)


def their_block(*arrays):
    def attend(*heads):
        return F.scaled_dot_product_attention(*heads, is_causal=True)

    return block(F, lambda x, *others: F.layer_norm(x, (32,), *others), attend, *arrays)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("has_fast_product", [False, True])
@pytest.mark.parametrize("transform", [rawt.portable, rawt.jit])
def test_a_block_of_halves_keeps_what_pytorchs_does(
    dtype, has_fast_product, transform, monkeypatch
):
    name = "rawt._backends.torch.kernels.products._has_fast_product"
    monkeypatch.setattr(name, lambda dtype: has_fast_product)
    arrays = leaves(dtype, (2, 64, 32), 32, 32, (96, 32), 96, (128, 32), (32, 128))
    ours = transform(our_block)
    assert kept_bytes(lambda: ours(*arrays)) <= 1.02 * kept_bytes(lambda: their_block(*arrays))
    wanted = gradients(their_block, [x.double() for x in arrays])
    assert_near(gradients(ours, arrays), wanted, 3 * torch.finfo(dtype).eps)


STEPS = {
    "silu": (rawt.silu, F.silu),
    "softmax": (rawt.softmax, lambda x: x.softmax(-1)),
    "rms_norm": (rawt.rms_norm, lambda x: F.rms_norm(x, (8,), eps=1e-6)),
    "group_norm": (lambda x: rawt.group_norm(x, 2), lambda x: F.group_norm(x, 2)),
    "attention": (
        lambda x: rawt.attention(x, x, x, mask=np.arange(6) < 5, scale=2.0),
        lambda x: (2 * x @ x[:, :5].mT).softmax(-1) @ x[:, :5],
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_on_halves_is_repeated_for_its_gradient(name):
    ours, theirs = rawt.portable(STEPS[name][0]), STEPS[name][1]
    (x,) = leaves(torch.float16, (3, 6, 8))
    assert kept_bytes(lambda: ours(x)) < (3.1 if name == "attention" else 1.1) * x.nbytes

    def written(x):
        result = ours(source := x.clone())
        source.zero_()
        return result.mul_(1)

    wanted = gradients(theirs, [x.double()])
    for function in (written, lambda x: checkpoint(ours, x, use_reentrant=False)):
        assert_near(gradients(function, [x]), wanted, 0.01)
    jacobian = torch.autograd.functional.jacobian
    assert_near([jacobian(ours, x, vectorize=True)], [jacobian(theirs, x.double())], 0.01)
    if name != "attention":  # PyTorch's fused kernel has no second derivative

        def slope(function):
            return lambda x: torch.autograd.grad((function(x) * x).sum(), x, create_graph=True)[0]

        assert_near(gradients(slope(ours), [x]), gradients(slope(theirs), [x.double()]), 0.01)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", ["gelu", "silu"])
def test_an_activation_of_halves_rounds_once_both_ways(name, dtype):
    x = torch.linspace(-3, 30, 5000).to(dtype).requires_grad_()
    found = gradients(rawt.portable(getattr(rawt, name)), [x])
    for got, true in zip(found, gradients(getattr(F, name), [x.double()])):
        torch.testing.assert_close(got.double(), true, rtol=torch.finfo(dtype).eps, atol=1e-6)


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize(
    ("dtype", "stored"),
    [(torch.float32, torch.int8), (torch.float32, torch.bfloat16), *zip(HALVES, HALVES)],
)
def test_backward_does_not_widen_a_frozen_weight(dtype, stored, rows):
    x, weight, bias = leaves(dtype, (rows, 1000), (3000, 1000), 3000)
    weight = (weight.detach() * 20).to(stored)

    def ours(x, bias):
        return rawt.linear(x, weight, bias).unwrap().mul_(1)

    found, peak = torch_peak(lambda: gradients(ours, [x, bias]))
    assert peak < 3 * weight.numel()
    wide = [x.double(), bias.double()]
    wanted = gradients(lambda x, bias: F.linear(x, weight.double(), bias), wide)
    assert_near(found, wanted, max(torch.finfo(dtype).eps, 1e-5))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("rows", [1, 9])
def test_halves_are_rounded_after_the_bias(dtype, rows):
    x, weight = torch.ones(2, rows, 64, dtype=dtype)[..., ::2], torch.zeros(300, 32, dtype=dtype)
    weight[:, :2] = torch.tensor([4096, 1])
    assert (rawt.linear(x[:1], weight, -weight[:, 0]) == 1).all()
    assert (rawt.linear(x, weight, -weight[:, 0]) == 1).all()


@pytest.mark.parametrize("dtype", ["bfloat16", "int8"])
def test_products_by_narrow_weights_under_transforms(dtype, backend):
    if not backend.supports(dtype):
        pytest.skip(f"no {dtype}")
    rng = np.random.default_rng(0)
    x, weight = rng.integers(-3, 4, (2, 5, 700)), rng.integers(-9, 9, (801, 700))
    t, w = backend.tensor(x, "float32"), backend.tensor(weight, "int8").astype(dtype)
    for function in (lambda t: t.linear(w), lambda t: t @ w.T):
        for found in (function(t), rawt.vmap(function)(t), rawt.jvp(function, (t,), (t,))[1]):
            np.testing.assert_array_equal(found.to_numpy(), x @ weight.T)
    found = rawt.grad(lambda t: t.linear(w).square().sum() / 2)(t)
    np.testing.assert_allclose(found.to_numpy(), x @ weight.T @ weight, atol=1)
    if dtype == "bfloat16":
        found = rawt.grad(lambda w: t.linear(w).sum())(w).astype("float32").to_numpy()
        np.testing.assert_array_equal(found, np.broadcast_to(x.sum((0, 1)), weight.shape))


@pytest.mark.parametrize("dtype", ["bfloat16", "int8"])
def test_jax_and_grad_do_not_widen_a_weight_whole(dtype):
    import jax

    x, weight = np.ones((70, 1000), "f4"), rawt.ones((3000, 1000), dtype=dtype, backend="numpy")
    slope = rawt.grad(lambda x: x.linear(weight).square().sum())
    slope(x)
    assert numpy_peak(lambda: slope(x))[1] < 2 * weight.size
    x, weight = jax.numpy.asarray(x), weight.to_backend("jax").unwrap()
    program = jax.jit(rawt.portable(rawt.linear)).lower(x, weight).compile()
    assert program.memory_analysis().temp_size_in_bytes < 3 * weight.size
    found = jax.grad(lambda x: rawt.linear(x, weight).unwrap().sum())(x)
    np.testing.assert_array_equal(found, 3000)


def test_without_llvmlite_a_weight_is_not_widened_whole():
    program = """import sys; sys.modules['llvmlite'] = None
import numpy as np, rawt, tracemalloc
x, weight = np.ones(1000, 'f4'), np.ones((3000, 1000), 'i1')
for function in (rawt.linear, rawt.jit(rawt.linear)):
    function(x, weight), tracemalloc.start()
    assert function(x, weight)[-1] == 1000 and tracemalloc.get_traced_memory()[1] < weight.size
    tracemalloc.stop()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("shape", [(1, 1, 2**20), (1, 2, 2**19)])
def test_cubic_resizing_of_a_long_axis_holds_few_taps(shape):
    (x,) = leaves(torch.float32, shape)
    sizes = (shape[1], 2 * shape[2]) if shape[1] > 1 else 2 * shape[2]

    def resized(x):
        return rawt.interpolate(x, sizes, mode="cubic")

    assert torch_peak(lambda: resized(x.detach()))[1] < 5 * x.nbytes
    assert torch_peak(lambda: resized(x).unwrap().mul_(2).sum().backward())[1] < 8 * x.nbytes
    host, slope = x.detach().numpy(), rawt.grad(lambda x: resized(x).sum())
    slope(host)
    assert numpy_peak(lambda: slope(host))[1] < 8 * x.nbytes


@pytest.mark.thorough(on=("jax", "dask", "strict"))
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((3, 2**18), {"mode": "cubic"}),
        ((2, 2**12), {"mode": "cubic", "antialias": True}),
        ((2, 2**19), {"mode": "nearest"}),
    ],
)
def test_gradients_of_resizing_a_long_axis(sizes, options, backend):
    (x,) = leaves(torch.float64, (1, 1, 2, 2**17))  # PyTorch's float32 positions are exact
    own = options | {"mode": {"cubic": "bicubic", "nearest": "nearest-exact"}[options["mode"]]}

    def ours(x):
        return rawt.interpolate(x, sizes, **options)

    result = F.interpolate(x, sizes, **own)
    (wanted,) = torch.autograd.grad(result.square().sum() / 2, x)
    t = backend.tensor(x.detach().numpy(), "float32")
    found = [rawt.grad(lambda t: ours(t).square().sum() / 2)(t), rawt.jvp(ours, (t,), (t,))[1]]
    assert_near([torch.tensor(y.to_numpy()) for y in found], [wanted, result.detach()], 1e-5)
    if backend.name == "torch":
        (slope,) = torch.autograd.grad(ours(x).unwrap().square().sum() / 2, x, create_graph=True)
        (again,) = torch.autograd.grad(slope, x, x.detach())  # the slope is linear, and symmetric
        assert_near([slope, again], [wanted, wanted], 1e-5)


@pytest.mark.rawt_backends("torch")
def test_a_constant_from_the_host_does_not_stop_machine_code(backend, machine_code):
    x = backend.tensor(np.ones((50, 2)), "float32")
    total, _ = rawt.scan(lambda total, row: (total + row * [1.0, 2.0], None), x[0], x)
    assert total.tolist() == [51, 101] and machine_code
