"""Tracing: who looks on while a library computes, and how values are checked meanwhile."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from rawt._core.spec import Spec
from rawt._dtypes import int32
from rawt._errors import TraceError
from rawt._typing import Array, Shape

if TYPE_CHECKING:
    from rawt._core.backend import Backend


OfArrays = Callable[..., Sequence[Array]]
Advance = Callable[[Array, Sequence[Array], Sequence[Array]], Sequence[Array]]


class CustomRule(NamedTuple):
    forward: OfArrays  # gives (*results, *residuals)
    backward: OfArrays  # takes (*residuals, *the cotangents of the float results)
    results: int
    arguments: int  # the first so many arrays; `backward` gives a cotangent for each float of them


def closure_error(op: str) -> TraceError:
    return TraceError(
        f"{op}: a function with a custom_vjp rule uses a tensor from outside that is being "
        "differentiated, to which the rule gives nothing; pass it as an argument, or detach() it. "
        "If this is a third derivative by PyTorch or JAX, take it with rawt.grad"
    )


class Tracing:
    """The defaults suit a library that computes at once and takes no gradients."""

    takes_gradients = False  # and has transforms and a compiler of its own

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def records_history(self, array: Array) -> bool:
        """Whether autograd keeps the array for a backward pass."""
        return False

    def may_need_gradient(self, array: Array) -> bool:
        """False only if it is known that no derivative with respect to the array will be taken."""
        return self.records_history(array)

    def detach(self, array: Array) -> Array:
        """The same values, with no gradient flowing back."""
        return array

    def can_read(self, array: Array) -> bool:
        """Whether an op may choose its way by the values: they lie in plain memory on the CPU.

        False under any trace or transform, for a fake or lazy array, and on a GPU.
        """
        return self.backend.device_type(self.backend.device_of(array)) == "cpu"

    def has_values(self, array: Array) -> bool:
        """Whether the values could be fetched, at any cost, to be printed or validated."""
        return True

    def is_weak(self, array: Array) -> bool:
        """Whether a trace made the array out of a Python number."""
        return False

    def is_opaque(self, array: Array) -> bool:
        """Whether the array holds no numbers, and is only to be passed on."""
        return False

    def is_compiling(self) -> bool:
        """Whether calls are being recorded, to be made again with other values."""
        return False

    def mode(self) -> Hashable:
        """The library's own settings on which a recorded program depends; None if it has none."""
        return None

    def fixed(self, shape: Sequence[Any]) -> Shape:
        """A shape that a program can hold. A compiler's symbols become numbers, or raise."""
        return tuple(shape)

    def in_mode(self, mode: Any) -> AbstractContextManager[object]:
        """For the nodes that were recorded while a function had changed the mode."""
        return nullcontext()

    def has_stopped_watching(self, outer_mode: Any) -> bool:
        """Whether autograd is off now, although it is on in `outer_mode`."""
        return False

    def revalued(self, old: Array, new: Array) -> Array:
        """A write that autograd does not see: the values of `new`, with the history of `old`."""
        return new

    def record(self, kernel: Any, spec: Spec, arguments: tuple[Any, ...]) -> Any:
        """On rawt's tracing backend: note a call of a kernel, and give its traced results."""
        raise NotImplementedError(f"{self.backend.name} records no kernels")

    def as_rounded(self, spec: Spec, x: Array) -> Array:
        """Real floats that a compiler must round once for all uses, and may not fuse or factor.

        XLA fuses across a barrier, but not across a choice. Inductor does not vectorise `isnan`.
        The other choice is NaN too, and has the same gradient.
        """
        if not self.is_compiling():
            return x
        return spec.xp.where(spec.xp.equal(x, x), x, spec.xp.add(x, spec.constant(1)))

    def repetition(self) -> Hashable:
        """What tells apart the compiler, mapping or checkpoint that repeats this code, if any."""
        return None

    def mapping_depth(self) -> int:
        """How many mappings would repeat a draw, for a compiler that traces a Generator itself."""
        return 0

    def is_recomputing(self) -> bool:
        """Whether this code is running again, and must give what it gave the first time."""
        return False

    def random_key(self, spec: Spec) -> Sequence[Any] | None:
        """Four 32-bit words from the library's own generator, if its transforms manage that.

        They are ints, or 0-d arrays of uint32 on the device of `spec`.
        """
        return None

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        """`array`, provided that no element of `bad` is true. Use what it returns.

        A compiled program raises its library's error, with the message of `error`. One that cannot
        call back to Python may instead get an array of NaN, if `array` holds floats.
        """
        if self.has_values(bad) and bool(self.backend.xp.any(bad)):
            raise error
        return array

    def guard_indices(self, indices: Array, bad: Array, error: Exception) -> Array:
        """`guard` for indices into floats. It may only mark them, for `spoilt_with` to pass on."""
        return self.guard(indices, bad, error)

    def spoilt_with(self, result: Array, checked: Array, op: str | None = None) -> Array:
        """`result`, spoilt as `checked` is if a guard has marked that and not raised.

        It is for a result that the NaN would not reach by itself, or an input whose gradient it
        would not reach, and costs nothing elsewhere. Where `result` may have no NaN although
        `checked` is no index, name the `op`: the program then raises.
        """
        return result

    def repeated(
        self,
        spec: Spec,
        advance: Advance,
        most: int,
        state: Sequence[Array],
        others: Sequence[Array],
    ) -> Sequence[Array]:
        """`state = advance(k, state, others)` for `k` from 0, while `state[0]` holds a True."""
        for k in range(most):
            if not spec.xp.any(state[0]):
                break
            state = advance(spec.to(int32).constant(k), state, others)
        return state

    def repeated_with_gradient(self, spec: Spec, *loop: Any) -> Sequence[Array]:
        """`repeated` for a 0-d flag, in a form that the library can differentiate."""
        return self.repeated(spec, *loop)

    def with_slopes(self, kernel: Any, spec: Spec, arrays: Sequence[Array]) -> Array:
        """Where the library takes gradients: the result of a `Sloped` kernel, with its own."""
        raise NotImplementedError(f"{self.backend.name} takes no gradients")

    def recomputed(self, function: OfArrays, *arrays: Array) -> Sequence[Array]:
        """`function(*arrays)`, which the library's own backward pass is to run again."""
        return function(*arrays)

    def with_rule(self, rule: CustomRule, *arrays: Array) -> Sequence[Array]:
        """The results of a function whose gradient the library is to take from the user's rule."""
        return rule.forward(*arrays)[: rule.results]
