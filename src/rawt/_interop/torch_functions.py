"""PyTorch's functions and layers, called with RawTensors. PyTorch's compiler traces this file."""

from __future__ import annotations

import inspect
import sys
from opcode import opmap
from types import FrameType
from typing import Any

from rawt._core.base import BROADCAST, MUTABLE, RawTensor, new
from rawt._core.operands import tensor
from rawt._core.recording import recorder
from rawt._core.spec import Spec
from rawt._core.writing import require_mutable
from rawt._errors import BackendError
from rawt._program.tracing.scope import refusal
from rawt._transforms.native import call_natively
from rawt._transforms.nesting import map_nested, unwrapped
from rawt._typing import Array
from rawt.ops.creation.importing import wrap

# `bare + t` arrives as `bare.add(t)`, so these methods stand for operators: each for the one
# that has its operands the other way round.
_REFLECTED = {
    "add": "__radd__", "sub": "__rsub__", "mul": "__rmul__", "div": "__rtruediv__",
    "remainder": "__rmod__", "pow": "__rpow__", "matmul": "__rmatmul__",
    "__floordiv__": "__rfloordiv__", "__and__": "__rand__", "__or__": "__ror__",
    "__xor__": "__rxor__", "__lshift__": "__rlshift__", "__rshift__": "__rrshift__",
    "eq": "__eq__", "ne": "__ne__", "lt": "__gt__", "le": "__ge__", "gt": "__lt__", "ge": "__le__",
}  # fmt: skip
_AUGMENTED = {
    "add_": "__iadd__", "sub_": "__isub__", "mul_": "__imul__", "div_": "__itruediv__",
    "remainder_": "__imod__", "pow_": "__ipow__", "floor_divide_": "__ifloordiv__",
    "__idiv__": "__itruediv__", "__iand__": "__iand__", "__ior__": "__ior__",
    "__ixor__": "__ixor__", "__ilshift__": "__ilshift__", "__irshift__": "__irshift__",
}  # fmt: skip
# With these options the functions write to their weight, or to their running statistics.
_ALSO_WRITING = {
    "embedding": "max_norm", "embedding_bag": "max_norm", "batch_norm": "training",
    "instance_norm": "use_input_stats",
}  # fmt: skip
_SUBSCRIPTS = (opmap.get("BINARY_SUBSCR") or opmap["BINARY_OP"], opmap["STORE_SUBSCR"])


def _is_in_subscript(asker: FrameType | None) -> bool:
    if asker is None:
        return False
    if asker.f_code.co_name == "__torch_function__":  # a mode, such as export's, passes it on
        name = getattr(asker.f_locals.get("func"), "__name__", None)
        return name in ("__getitem__", "__setitem__")
    return asker.f_code.co_code[asker.f_lasti] in _SUBSCRIPTS


def refuse_length_to_subscript() -> None:
    """In `bare[t]`, PyTorch takes a short sequence for a tuple of indices, one for each axis.

    It decides that before it looks for `__torch_function__`, unless it cannot learn the length.
    """
    if _is_in_subscript(sys._getframe(1).f_back):
        raise TypeError("len: inside square brackets a tensor is one index; use tolist()")


def refuse_split_index(key: Any) -> None:
    """With no square brackets to go by, PyTorch before 2.9 passes that tuple in place of `t`."""
    import torch

    if torch.__version__ >= "2.9" or type(key) is not tuple:
        return
    may_be_split = key and all(isinstance(entry, RawTensor) for entry in key)
    if may_be_split and not _is_in_subscript(sys._getframe(1).f_back):
        raise BackendError(
            f"getitem: PyTorch {torch.__version__} takes a RawTensor for several indices here; "
            "index with square brackets, pass t.unwrap(), or upgrade to PyTorch 2.9"
        )


def name_of(function: Any) -> str:
    return str(function.__name__)


def _is_method(function: Any, name: str) -> bool:
    import torch

    operators = {"pow": "__pow__", "pow_": "__ipow__"}  # these two have wrappers of their own
    return function is getattr(torch.Tensor, operators.get(name, name), None)


def write_to_bare(name: str, bare: Array, t: RawTensor) -> Array:
    """`bare += t` and the like, by the RawTensor method of that name."""
    try:
        getattr(wrap(bare, mutable=True), name)(t)
    except TypeError as error:
        # PyTorch takes a TypeError for NotImplemented, and Python would then rebind the name.
        raise RuntimeError(str(error)) from error
    return bare


def is_being_recorded() -> bool:
    return recorder.get() is not None


def torch_function(cls: type, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    import torch

    name, kwargs = name_of(function), kwargs or {}
    if len(args) == 2 and not kwargs and _is_method(function, name):
        if name in _REFLECTED:
            return getattr(args[1], _REFLECTED[name])(args[0])
        if name in _AUGMENTED:
            return write_to_bare(_AUGMENTED[name], *args)
    if name == "__getitem__":
        refuse_split_index(args[1])
    given: list[RawTensor] = []

    def collect(value: Any) -> Any:
        if isinstance(value, RawTensor):
            given.append(value)
        return value

    map_nested(collect, (args, kwargs))
    if is_being_recorded():
        if _written(name, args, kwargs):
            raise refusal(name, "PyTorch cannot write in a recorded function; use rawt's methods")
        return call_natively(function, args, kwargs)
    if (sized := as_sizes_only(function, given, args, kwargs)) is not None:
        return sized[0]
    for t in given:
        if t.backend != "torch":
            raise BackendError(
                f"{name}: the tensor is on {t.backend}, not PyTorch; use to_backend('torch')"
            )
    for t in _written(name, args, kwargs):
        require_mutable(name, t)
    bare_args, bare_kwargs = map_nested(unwrapped, (args, kwargs))
    result = function(*bare_args, **bare_kwargs)
    return map_nested(
        lambda x: adopted(name, x, given) if isinstance(x, torch.Tensor) else x, result
    )


def as_sizes_only(
    function: Any, given: list[RawTensor], args: Any, kwargs: Any
) -> list[Any] | None:
    """The bare result, in a list, if the RawTensors serve as ints, as in `torch.zeros(n)`."""
    import torch

    if inspect.isfunction(function) or any(t.ndim or t.dtype.kind not in "iu" for t in given):
        return None
    try:
        with torch._C.DisableTorchFunction():
            return [function(*args, **kwargs)]
    except (TypeError, AttributeError):  # the block is private to PyTorch
        return None


def _written(name: str, args: Any, kwargs: dict[str, Any]) -> list[RawTensor]:
    targets, name = [kwargs.get("out")], name.partition(".")[0]  # an operator's overload follows
    if name in _ALSO_WRITING and kwargs.get(_ALSO_WRITING[name]):
        if name.startswith("embedding"):
            targets.append(args[1])
        else:
            targets += [*args[1:3], kwargs.get("running_mean"), kwargs.get("running_var")]
    if (name.endswith("_") and not name.endswith("__")) or kwargs.get("inplace"):
        targets.append(args[0] if args else kwargs.get("input", kwargs.get("tensor")))
    members = [
        x for target in targets for x in (target if isinstance(target, (list, tuple)) else [target])
    ]
    return [x for x in members if isinstance(x, RawTensor)]


def _is_alias(spec: Spec, first: Array, second: Array) -> bool:
    import torch

    try:
        return bool(torch._C._is_alias_of(first, second))
    except (AttributeError, TypeError):  # it is private to PyTorch
        return spec.memory.may_overlap(first, second)


def adopted(op: str, array: Array, given: list[RawTensor]) -> RawTensor:
    """A result of PyTorch's, which is no more writable than an argument whose memory it shares."""
    spec = tensor(op, array)._spec
    access = MUTABLE if spec.memory.is_writable(array) else BROADCAST
    for t in given:
        if t._array is array:
            return t
        if t._access != MUTABLE and _is_alias(spec, t._array, array):
            access = max(access, t._access)
    return new(array, spec, access)
