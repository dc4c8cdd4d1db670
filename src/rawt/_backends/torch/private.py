"""The private parts of PyTorch that eager code uses, each with a slower public way to do without.

PyTorch may rename or change any of them. Each is looked up and tried once, here.
"""

from __future__ import annotations

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, TypeVar

import torch
from torch.autograd import forward_ad

from rawt._typing import Array

F = TypeVar("F", bound=Callable[..., Any])

_CHANGES = (ImportError, AttributeError, TypeError, RuntimeError, ValueError)
# Made without an operator, so that a trace which is under way does not record it.
_SAMPLE = torch.Tensor()


def _in_place_of(name: str, *sample: Any) -> Callable[[F], F]:
    """PyTorch's function of that name if it still answers for `sample`, or the one decorated."""

    def choose(public: F) -> F:
        try:
            function: F = resolve_name(name)
            return function if isinstance(function(*sample), int) else public
        except _CHANGES:
            return public

    return choose


def _found(name: str) -> Any:
    try:
        return resolve_name(name)
    except _CHANGES:
        return None


@_in_place_of("torch:_C._is_tracing")
def is_jit_tracing() -> bool:
    return bool(torch.jit.is_tracing())


@_in_place_of("torch:_C._len_torch_dispatch_stack")
def may_have_modes() -> int:
    """Nonzero if a dispatch mode, such as a compiler's, may be looking on in this thread."""
    return True


def _mode_finder() -> Callable[[], bool]:
    find, keys = _found("torch:_C._get_dispatch_mode"), _found("torch:_C._TorchDispatchModeKey")

    def is_recording() -> bool:
        # PyTorch's own flag is also set in threads that do not compile.
        return find(keys.PROXY) is not None or (
            torch.compiler.is_compiling() and find(keys.FAKE) is not None
        )

    try:
        find(keys.PROXY), find(keys.FAKE)
    except _CHANGES:
        return _is_recording_publicly
    return is_recording


def _is_recording_publicly() -> bool:
    from torch.fx.experimental.proxy_tensor import get_proxy_mode  # slow to import

    return get_proxy_mode() is not None or (
        torch.compiler.is_compiling() and type(torch.empty(0)) is not torch.Tensor
    )


# Whether `torch.compile`, `torch.export` or `make_fx` records this thread's ops.
is_recording = _mode_finder()


class _RefusedByTransforms(torch.autograd.Function):  # type: ignore[misc]
    """`torch.func` takes no Function that lacks a `setup_context`."""

    @staticmethod
    def forward(context: Any) -> None:
        return None


@_in_place_of("torch:_C._are_functorch_transforms_active")
def are_transforms_active() -> bool:
    try:
        _RefusedByTransforms.apply()
    except RuntimeError:
        return True
    return False


@_in_place_of("torch:_C._functorch.is_functorch_wrapped_tensor", _SAMPLE)
def is_wrapped(x: Array) -> bool:
    """Whether `x` is a stand-in that a transform of `torch.func` has made."""
    return torch.func.debug_unwrap(x, recurse=False) is not x


_get_unwrapped = _found("torch:_C._functorch.get_unwrapped")


def unwrapped_once(x: Array) -> Array:
    """What a stand-in of `torch.func` holds. Under `vmap` that is the whole batch."""
    try:
        return _get_unwrapped(x)
    except TypeError:
        return torch.func.debug_unwrap(x, recurse=False)


@_in_place_of("torch._subclasses.fake_tensor:is_fake", _SAMPLE)
def is_fake(x: Array) -> bool:
    try:
        return bool(x.untyped_storage().device.type == "meta" and not x.is_meta)
    except RuntimeError:  # it has no storage at all
        return True


def may_have_tangents() -> bool:
    """Whether forward-mode differentiation may be under way."""
    try:
        return bool(forward_ad._current_level >= 0)
    except (AttributeError, TypeError):
        return True


def count_repeating_maps() -> int | None:
    """The `vmap`s under way that do not give their whole batch one draw; None if that is hidden."""
    try:
        functorch = torch._C._functorch
        levels = functorch.get_interpreter_stack() or ()
        maps = [functorch.CVmapInterpreterPtr(x) for x in levels if x.key().name == "Vmap"]
        return sum(x.randomness().name != "Same" for x in maps)
    except _CHANGES:
        return None


def count_derivatives() -> tuple[int, int]:
    """The forward and the reverse modes of `torch.func` under way; a guess if that is hidden."""
    try:
        kinds = [x.key().name for x in torch._C._functorch.get_interpreter_stack() or ()]
    except _CHANGES:
        return (2, 1) if are_transforms_active() else (0, 0)
    return kinds.count("Jvp"), kinds.count("Grad")


@_in_place_of("torch:_C._current_graph_task_id")
def backward_pass() -> int:
    """A number that tells the backward pass under way from one that it has started."""
    return 0


def may_have_aliases(x: Array) -> bool:
    try:
        return bool(x._is_view() or x._use_count() > 1)  # a view holds on to its base
    except (AttributeError, TypeError):
        return True


def may_be_aliases(first: Array, second: Array) -> bool:
    """For stand-ins, which have no addresses to compare."""
    while is_wrapped(first) or is_wrapped(second):
        first, second = (unwrapped_once(x) if is_wrapped(x) else x for x in (first, second))
    try:
        return bool(torch._C._is_alias_of(first, second))
    except _CHANGES:
        return True


def assert_in_graph(holds: Array, message: str) -> None:
    """Make the program that is being recorded raise where the 0-d bool `holds` is false."""
    try:
        torch._assert_async(holds, message)
    except (AttributeError, TypeError):
        torch._check(holds.item())


def solve_with_factors(matrix: Array, right: Array) -> tuple[Array, Array]:
    """The solutions, and the LU factors that gave them."""
    try:
        return torch._linalg_solve_ex(matrix, right)[:2]  # type: ignore[no-any-return]
    except (AttributeError, TypeError):
        factors = torch.linalg.lu_factor_ex(matrix.detach())[0]
        return torch.linalg.solve_ex(matrix, right)[0], factors


def convolution_without_tf32(*arguments: Any) -> Array | None:
    """`torch.convolution` by the one entry point that can refuse TF32; None if that is gone."""
    cudnn = torch.backends.cudnn
    is_deterministic = cudnn.deterministic or torch.are_deterministic_algorithms_enabled()
    flags = cudnn.benchmark, is_deterministic, cudnn.enabled, False
    try:
        return torch._convolution(*arguments, *flags)
    except (AttributeError, TypeError):
        return None
