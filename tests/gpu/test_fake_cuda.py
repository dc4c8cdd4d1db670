"""What PyTorch's fake CUDA tensors can show without a GPU: dtypes, devices, and the calls made."""

import ctypes
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cases import each_case
from cases.table import DTYPES, kind_of
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from tracing import arrays_of, as_call, dtype_under_autocast, is_static

import rawt
from rawt._backends.torch import cuda

GPU = torch.device("cuda:1")
aten = torch.ops.aten


@pytest.fixture(autouse=True, scope="module")
def device_guard():
    """Indexing asks for CUDA's device guard, which a CPU build lacks. Meta's does nothing."""
    if torch.backends.cuda.is_built():
        yield
        return
    library = Path(torch.__file__).parent / "lib" / "libc10.so"
    if not library.exists():
        pytest.skip("only on Linux can a CPU build index fake CUDA tensors")
    symbol, for_cuda, for_meta = "_ZN3c104impl26device_guard_impl_registryE", 1, 14
    guards = (ctypes.c_void_p * (for_meta + 1)).in_dll(ctypes.CDLL(str(library)), symbol)
    guards[for_cuda] = guards[for_meta]
    yield
    guards[for_cuda] = None


@contextmanager
def on_fake_gpu(autocast=None):
    """`torch.autocast` would turn itself off, for want of a GPU."""
    before = torch.get_autocast_dtype("cuda")
    torch.set_autocast_enabled("cuda", autocast is not None)
    torch.set_autocast_dtype("cuda", autocast or before)
    try:
        with FakeTensorMode(), rawt.config(backend="torch", device=GPU):
            yield
    finally:
        torch.set_autocast_enabled("cuda", False)
        torch.set_autocast_dtype("cuda", before)


def fake(*shape, dtype="float32", **options):
    array = torch.empty(shape, dtype=getattr(torch, dtype), device=GPU, **options)
    return rawt.wrap(array, mutable=True)


def check(case, dtype, autocast):
    arrays, call = arrays_of(case, dtype), as_call(case, dtype)
    shapes = [np.shape(x) for x in case.expected(*case.arguments(dtype))]
    with on_fake_gpu(autocast):
        results = call(*[fake(*array.shape, dtype=array.dtype.name) for array in arrays])
    for place, (t, shape) in enumerate(zip(results, shapes, strict=True)):
        array, name = t.unwrap(), case.result_dtype(place, dtype)
        if autocast is not None:
            name = dtype_under_autocast(case, name, str(autocast).removeprefix("torch."))
        assert (array.dtype, t.dtype.name) == (getattr(torch, name), name), dtype
        assert (array.device, t.device, t.shape) == (GPU, GPU, shape), dtype


@pytest.mark.sampled(1)
@each_case(is_static)
@pytest.mark.thorough(native_kernels=False)
def test_dtypes_and_devices(case, native_kernels, thorough):
    names = [name for name in DTYPES if kind_of(name) in case.kinds]
    floats = [name for name in names if kind_of(name) == "f"]
    runs = [(name, None) for name in names]
    runs += [(name, autocast) for name in floats for autocast in (torch.float16, torch.bfloat16)]
    few = [("int32", None), ("float16", torch.float16), ("float32", torch.bfloat16)]
    for dtype, autocast in runs if thorough else [run for run in runs if run in few] or runs[:1]:
        check(case, dtype, autocast)


class Calls(TorchDispatchMode):
    """The arguments of each call of some operators, and cuDNN's precision at the time."""

    def __init__(self, *operators):
        super().__init__()
        self.operators, self.arguments, self.precisions = operators, [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket in self.operators:
            self.arguments.append(args)
            self.precisions.append(torch.backends.cudnn.conv.fp32_precision)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "divide",
    [rawt.mean, lambda t: t / 41, lambda t: t / 41.0, lambda t: (t / 41.0).divide_(41.0)],
)
def test_a_divisor_is_a_tensor_on_the_gpu(divide):
    """CUDA's kernel multiplies by the reciprocal of any other."""
    with on_fake_gpu(), Calls(aten.div, aten.div_) as calls:
        divide(fake(41))
    assert {divisor.device for _, divisor in calls.arguments} == {GPU}


@pytest.mark.parametrize("descending", [False, True])
def test_no_nan_with_its_sign_bit_set_reaches_the_sort(descending):
    x = torch.tensor([2, -torch.nan, -torch.inf, torch.nan, 1], requires_grad=True)
    with on_fake_gpu():
        xp = fake()._spec.xp
    with Calls(aten.sort) as calls:
        values, order = xp.sort(x, descending=descending), xp.argsort(x, descending=descending)
    assert [(keys.isnan() & keys.signbit()).any() for keys, *_ in calls.arguments] == [False] * 2
    assert order.tolist() == ([1, 3, 0, 4, 2] if descending else [2, 4, 0, 1, 3])
    torch.testing.assert_close(values, x[order], equal_nan=True)
    assert torch.autograd.grad(values.sum(), x)[0].tolist() == [1] * 5


@pytest.mark.parametrize("is_deterministic", [False, True])
def test_convolution_refuses_tf32_and_follows_the_deterministic_mode(is_deterministic):
    """On the CPU, which takes the same entry point as real CUDA tensors."""
    torch.use_deterministic_algorithms(is_deterministic)
    try:
        with Calls(aten._convolution) as calls:
            rawt.conv1d(torch.ones(1, 2, 5), torch.ones(3, 2, 2))
    finally:
        torch.use_deterministic_algorithms(False)
    ((*_, deterministic, _, allows_tf32),) = calls.arguments
    assert (deterministic, allows_tf32) == (is_deterministic, False)


def test_a_convolution_that_records_history_gets_rawts_backward_pass(monkeypatch):
    """A CPU build cannot record history on CUDA, so the call stops where that would start."""
    with on_fake_gpu():
        marked = fake(1, 3, 4).unwrap()
        monkeypatch.setattr(cuda.ConvolutionInFullPrecision, "apply", lambda *_: marked)
        assert fake(1, 2, 5).conv1d(fake(3, 2, 2, requires_grad=True)).unwrap() is marked


@pytest.mark.parametrize("transposed", [False, True])
def test_the_backward_pass_refuses_tf32_too(transposed):
    """On the CPU, as fake CUDA tensors have no backward pass."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(2, 4, 9), (4, 2, 3), (4,)]]
    result = cuda.ConvolutionInFullPrecision.apply(*inputs, ([2], [1], [1], transposed, [0], 2))
    expected = (F.conv_transpose1d if transposed else F.conv1d)(*inputs, 2, 1, groups=2)
    with Calls(aten.convolution_backward) as calls:
        gradients = torch.autograd.grad(result.square().sum(), inputs)
    torch.testing.assert_close(gradients, torch.autograd.grad(expected.square().sum(), inputs))
    assert (calls.precisions, torch.backends.cudnn.conv.fp32_precision) == (["ieee"], "tf32")
    assert torch.backends.cudnn.allow_tf32


def test_apples_gpu_is_listed_where_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert torch.device("mps:0") in rawt.namespace("torch").__array_namespace_info__().devices()


def test_a_tensor_without_memory_offers_no_cuda_interface():
    with on_fake_gpu():
        assert not hasattr(fake(2), "__cuda_array_interface__")
    assert not hasattr(rawt.ones(2), "__cuda_array_interface__")
