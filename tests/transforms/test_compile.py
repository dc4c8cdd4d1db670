"""Programs under `torch.compile`: settings, state, writes, breaks and Inductor."""

import functools
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import rawt

P = rawt.portable
pytestmark = [pytest.mark.rawt_backends("torch"), pytest.mark.usefixtures("fresh_compiler")]


def whole(function, **options):
    return torch.compile(function, fullgraph=True, **{"backend": "aot_eager"} | options)


def sample(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_compiling_may_be_the_first_thing_that_a_process_does():
    script = """
import rawt, torch
f = rawt.portable(lambda x: (x + 1).sum(axis=0) * rawt.arange(2))
f = torch.compile(f, fullgraph=True, backend="aot_eager")
f(torch.ones(3, 2))
with torch.compiler.set_stance("fail_on_recompile"):
    print(f(torch.zeros(3, 2)).tolist())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("[0.0, 3.0]\n", "")


def test_an_operator_may_be_the_first_thing_that_the_compiler_sees():
    script = """
import sys, rawt, torch
t = rawt.wrap(torch.tensor([[0, 1], [0, 0]]))
assert "torch._dynamo" not in sys.modules
print(torch.compile(lambda a, b: a @ b, fullgraph=True, backend="eager")(t, t.unwrap().T).tolist())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("[[1, 0], [0, 0]]\n", "")


@pytest.mark.parametrize("function", [P(lambda x: x / 2), lambda x: (rawt.wrap(x) / 2).unwrap()])
def test_the_settings_in_force_are_honoured(function):
    halve, x, seen = whole(function), torch.arange(3, dtype=torch.int16), []
    assert halve(x).dtype == torch.float32
    with rawt.config(default_float=rawt.float64):
        assert halve(x).dtype == torch.float64
        other = threading.Thread(target=lambda: seen.append(halve(x).dtype))
        other.start()
        other.join()
    assert seen == [torch.float32]
    with torch.compiler.set_stance("fail_on_recompile"):
        assert halve(x).dtype == torch.float32
    try:
        rawt.set_defaults(default_float=rawt.float16)
        assert halve(x).dtype == torch.float16
    finally:
        rawt.set_defaults(default_float="auto")


def test_turning_kernels_off_changes_the_graph():
    def runs_native_softmax(**settings):
        graphs = []

        def record(graph, inputs):
            graphs.append(torch.fx.experimental.proxy_tensor.make_fx(graph)(*inputs).code)
            return graph

        with rawt.config(**settings):
            whole(P(lambda x: x.softmax()), backend=record)(sample(3))
        return "softmax" in graphs[0]

    assert runs_native_softmax()
    assert not runs_native_softmax(native_kernels=False)


def test_config_works_inside_compiled_code():
    @rawt.config(default_float=rawt.float16)
    def in_half(x):
        return x / 2

    @P
    def program(x):
        with rawt.config(default_float=rawt.float64):
            wide = x / 2, rawt.ones(2)
            narrow = in_half(x)
        return *wide, narrow, x / 2

    dtypes = [result.dtype for result in whole(program)(torch.arange(3).short())]
    assert dtypes == [torch.float64, torch.float64, torch.float16, torch.float32]


def test_a_break_inside_a_block_keeps_its_settings_and_leaves_none():
    @P
    def program(x):
        with rawt.config(default_float=rawt.float64):
            before = x / 2
            count = x.nonzero()[0].shape[0]
            after = rawt.ones(count) / x.sum().item()
        return before, after, x / 2

    before, after, outside = torch.compile(program, backend="eager")(torch.arange(3).short())
    assert_close(before, torch.tensor([0, 0.5, 1], dtype=torch.float64))
    assert_close(after, torch.full((2,), 1 / 3, dtype=torch.float64))
    assert outside.dtype == torch.float32
    assert (rawt.ones(1).backend, rawt.ones(1).dtype) == ("numpy", rawt.float32)


def test_bad_input_gets_rawt_s_own_error():
    function = P(lambda a, b: a @ b)
    with pytest.raises(rawt.ShapeError, match="matmul"):
        torch.compile(function, backend="eager")(sample(2, 3), sample(2, 3))
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.Unsupported, match="ShapeError: matmul"):
        whole(function)(sample(2, 3), sample(2, 3))


def test_other_libraries_arrays_run_uncompiled():
    double = torch.compile(P(lambda x: x * 2 + rawt.ones(2)), backend="eager")
    np.testing.assert_array_equal(double(np.array([1, 2], np.float32)), [3, 5])
    assert_close(double(torch.tensor([1.0, 2])), torch.tensor([3.0, 5]))


def test_tensors_go_in_and_come_out_wrapped():
    function = whole(lambda t: (t.exp(), t[0], t))
    for dtype in (torch.float32, torch.float64):
        x = sample(2, 3).to(dtype)
        t = rawt.wrap(x)
        fresh, view, same = function(t)
        assert_close(fresh.unwrap(), x.exp())
        assert (fresh.dtype, fresh.is_mutable, view.is_mutable) == (t.dtype, True, False)
        assert same is t


def test_an_op_may_be_compiled_by_itself_or_wrapped():
    @functools.wraps(rawt.exp)
    def doubled(x):
        return rawt.exp(x) * 2

    x = sample(3)
    assert_close(whole(rawt.exp)(x).unwrap(), x.exp())
    assert_close(whole(P(rawt.exp))(x), x.exp())
    assert_close(whole(doubled)(x).unwrap(), x.exp() * 2)
    assert_close(whole(lambda x: doubled(x) + 1)(x).unwrap(), x.exp() * 2 + 1)


def test_each_portable_function_has_its_own_share_of_programs():
    x = sample(3)
    for name in "exp sin cos tanh abs floor ceil square sign sinh cosh atan".split():
        assert_close(whole(P(getattr(rawt, name)))(x), getattr(torch, name)(x))


def writes(x, index):
    y = x * 2
    y[0] += 1
    y[:, 1:].relu_()
    y[y < -1] = 0.5
    y[index] = x[:2] * 3
    y[index, index] = x[0, :2]
    y[::-1][0, 0]
    y.T[0].add_(x[:, 1], alpha=2)
    y[::-1, 2] = x[:, 0]
    y.scatter_into_(index[None], x[:1, :2], axis=1, reduce="add")
    y **= 2
    return y


@pytest.mark.parametrize("transform", ["compile", "dynamic", "export", "vmap"])
@pytest.mark.thorough(native_kernels=False)
def test_writes(backend, native_kernels, transform):
    x, index, function = sample(3, 4).requires_grad_(), torch.tensor([2, 2]), P(writes)
    if transform == "export":
        module = type("Writes", (torch.nn.Module,), {"forward": staticmethod(function)})()
        traced = torch.export.export(module, (x, index - 1)).module()
    elif transform == "vmap":
        traced = lambda x, index: torch.vmap(function)(x[None], index[None])[0]  # noqa: E731
    else:
        traced = whole(function, dynamic=transform == "dynamic")
    result = traced(x, index)
    assert_close(result, torch.from_numpy(function(x.detach().numpy(), index.numpy())))
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in (result, function(x, index))))


def test_a_write_reaches_a_mutable_argument_and_not_an_immutable_one():
    def increment(t):
        t[1:] += 1

    x = torch.zeros(3)
    whole(increment)(rawt.wrap(x, mutable=True))
    whole(lambda x: increment(rawt.wrap(x, mutable=True)))(x)
    with pytest.raises(rawt.ImmutableError):
        torch.compile(increment, backend="eager")(rawt.wrap(x))
    assert x.tolist() == [0, 2, 2]


def test_numbers_may_change_between_calls():
    def program(x, scale, count):
        return (
            (x * scale + count)[:count] / x.shape[0],
            x.clip(max=scale),
            x > scale,
            x[count],
            x[-1],
        )

    compiled = whole(P(program))
    for number, (size, scale, count) in enumerate([(4, 0.5, 2), (5, 1.5, 3), (9, 0.1, 4)]):
        x = sample(size)
        with torch.compiler.set_stance("fail_on_recompile" if number > 1 else "default"):
            assert_close(compiled(x, scale, count), program(x, scale, count))


def test_a_changing_number_promotes_as_a_number():
    add = whole(P(lambda x, n: x + n))
    for n in (10, 11, 12):
        assert_close(add(torch.tensor([250], dtype=torch.uint8), n), torch.tensor([n - 6]).byte())


@pytest.mark.parametrize("dynamic", [False, True])
def test_what_programs_ask_of_a_tensor(dynamic):
    @P
    def program(x):
        xp = x.__array_namespace__()
        assert x.dtype == rawt.float32 and x.backend == "torch" and x.device_type == "cpu"
        assert xp.isdtype(x.dtype, "real floating") and isinstance(x, rawt.RawTensor)
        small = rawt.finfo(x.dtype).eps
        wide = x.astype(rawt.result_type(x, rawt.float64))
        first, second = x
        sizes = rawt.asarray([len(x), x.size, x.ndim], device=x.device)
        return xp.sin(first) * np.float32(2) + small, wide, sizes, np.sqrt(4.0) * second

    x = sample(2, 3)
    expected = x[0].sin() * 2 + 2**-23, x.double(), torch.tensor([2, 6, 2]), x[1] * 2
    assert_close(whole(program, dynamic=dynamic)(x), expected)


def test_namespaces_and_fused_functions_compile():
    xp, x = rawt.namespace("torch"), sample(3)

    @rawt.fuse
    def blend(a, b):
        return a + (b - a) * 0.25

    result = whole(lambda x: blend(x, xp.ones(3)) + xp.linalg.vector_norm(x) + xp.pi)(x)
    assert_close(result.unwrap(), x + (1 - x.double()) * 0.25 + x.norm() + np.pi)


def test_transforms_work_inside_compiled_code():
    function, x = P(lambda x: (x**2).softmax()[0]), sample(4, 3).requires_grad_()

    def plain(x):
        return (x**2).softmax(-1)[0]

    per_sample = whole(torch.vmap(torch.func.grad(function)))
    assert_close(per_sample(x), torch.vmap(torch.func.grad(plain))(x))
    recomputed = whole(lambda x: checkpoint(function, x, use_reentrant=False))(x)
    assert_close(*(torch.autograd.grad(y[0], x) for y in (recomputed, plain(x))))


def test_value_checks_are_kept():
    with pytest.raises(rawt.LinAlgError, match="singular"):
        whole(P(rawt.linalg.inv))(torch.zeros(2, 2))
    with pytest.raises(ValueError, match="negative"):
        whole(P(lambda x: x**x))(torch.tensor([2, -1]))


def attention(x, weights):
    q, k, v = ((x @ w).reshape((x.shape[0], -1, 2, 4)).permute_dims((0, 2, 1, 3)) for w in weights)
    length = x.shape[1]
    scores = rawt.where(
        rawt.tril(rawt.ones((length, length), dtype=rawt.bool)), q @ k.mT / 2, -np.inf
    )
    return (scores.softmax() @ v).permute_dims((0, 2, 1, 3)).reshape(x.shape)


def plain_attention(x, weights):
    heads = ((x @ w).unflatten(-1, (2, 4)).transpose(1, 2) for w in weights)
    return F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)


def network(x, weights):
    pooled = x.conv2d(weights[0], padding="same").relu_().max_pool2d(2)
    pooled = pooled.avg_pool2d(3, 2, ceil_mode=True)
    return (pooled.mean(axis=(2, 3)) @ weights[1]).log_softmax()


def plain_network(x, weights):
    pooled = F.max_pool2d(F.conv2d(x, weights[0], padding=1).relu(), 2)
    pooled = F.avg_pool2d(pooled, 3, 2, ceil_mode=True)
    return (pooled.mean((2, 3)) @ weights[1]).log_softmax(-1)


@pytest.mark.filterwarnings("ignore:`torch.jit.script_method` is deprecated")
@pytest.mark.parametrize(
    ("program", "plain", "shape", "weight_shapes"),
    [
        (attention, plain_attention, (3, 5, 8), [(8, 8)] * 3),
        (network, plain_network, (2, 3, 8, 8), [(4, 3, 3, 3), (4, 5)]),
    ],
    ids=["attention", "network"],
)
@pytest.mark.thorough(program=network)
def test_inductor_gives_pytorch_s_values_and_gradients(program, plain, shape, weight_shapes):
    x = sample(*shape)
    weights = [sample(*sizes, seed=i).requires_grad_() for i, sizes in enumerate(weight_shapes)]
    results = whole(P(program), backend="inductor")(x, weights), plain(x, weights)
    assert_close(*results, rtol=1e-4, atol=1e-4)
    gradients = (torch.autograd.grad(result.square().sum(), weights) for result in results)
    assert_close(*gradients, rtol=1e-3, atol=1e-3)


def test_complex_ops_keep_their_special_values():
    """Their definitions hold constants, such as `infj`, that a graph cannot spell."""
    z = torch.tensor([complex(0.4, np.inf), complex(-0.0, np.nan), complex(-np.inf, -0.0), 3 + 4j])
    rounded, unit = whole(P(lambda z: (z.round(), z[3].sign())))(z)
    assert_close(torch.view_as_real(rounded), torch.view_as_real(z).round(), equal_nan=True)
    assert_close(unit, torch.tensor(0.6 + 0.8j))
