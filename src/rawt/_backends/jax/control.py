"""Loops and branches as `lax`'s. Each also carries the number of the first failed check."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from rawt._backends.jax import custom
from rawt._backends.jax.checks import Failures, noting, only_if
from rawt._config import overridden
from rawt._core.tracing import CustomRule
from rawt._program.form import Operation
from rawt._program.running.writer import Compiled
from rawt._typing import Array

Arrays = Sequence[Array]


class Body:
    """A program within a loop or a branch. It takes and gives the number of the failed check."""

    def __init__(self, function: Compiled, operation: Operation, may_fail: bool) -> None:
        self._function, self.may_fail = function, may_fail
        self._settings = overridden(dict(operation.settings))  # JAX may trace it again later

    def within(self, outer: Failures | None) -> Callable[[Any, Arrays], tuple[Any, Arrays]]:
        def run(code: Any, arrays: Arrays) -> tuple[Any, Arrays]:
            inner = outer and Failures(outer.errors, code)
            with self._settings, noting(inner):
                outputs = self._function(*arrays)
            return inner.code if inner and self.may_fail else code, outputs

        return run


def checking(run: Callable[..., tuple[Any, Arrays]], bodies: list[Body], *arrays: Array) -> Arrays:
    """`run(code, *functions, *arrays)`, whose code is None unless failures are being noted."""
    outer = Failures.current() if any(body.may_fail for body in bodies) else None
    code, results = run(outer and outer.code, *[body.within(outer) for body in bodies], *arrays)
    if outer:
        outer.code = code
    return results


def scan(operation: Operation, index: Any, code: Any, body: Any, *arrays: Array) -> Any:
    count, mapped, start, length, reverse = map(
        operation.option, ("carries", "xs", "start", "length", "reverse")
    )
    others = arrays[count + mapped :]

    def step(state: Any, rows: Arrays) -> Any:
        code, i, carries = state
        code, outputs = body(code, [i, *carries, *rows, *others])
        return (code, None if i is None else i - 1 if reverse else i + 1, outputs[:count]), outputs[
            count:
        ]

    first = None if index is None else jnp.asarray(start + (length - 1) * reverse, index)
    state = code, first, list(arrays[:count])
    (code, _, carries), ys = lax.scan(step, state, arrays[count : count + mapped], length, reverse)
    return code, [*carries, *ys]


def while_loop(
    count: int, most: int | None, is_stepwise: bool, code: Any, test: Any, body: Any, *arrays: Array
) -> Any:
    def asked(code: Any, carries: Arrays, others: Arrays) -> Any:
        """The flag is part of the state, as the test may fail a check too."""
        code, (goes_on,) = test(code, [*carries, *others])
        return goes_on if code is None else goes_on & (code == 0), code, carries

    def step(others: Arrays, state: Any) -> Any:
        with only_if(state[0]):
            code, carries = body(state[1], [*state[2], *others])
            return asked(code, carries, others)

    def unbounded(state: Any, others: Arrays) -> Any:
        return lax.while_loop(lambda state: state[0], partial(step, others), state)

    @jax.custom_jvp  # type: ignore[untyped-decorator]
    def bounded(state: Any, others: Arrays) -> Any:
        return lax.while_loop(
            lambda pair: (pair[0] < most) & pair[1][0],
            lambda pair: (pair[0] + 1, step(others, pair[1])),
            (0, state),
        )[1]

    def every_step(state: Any, others: Arrays) -> Any:
        """Unlike a loop of unknown length, this can be differentiated in reverse."""

        def maybe(state: Any, _: None) -> Any:
            return lax.cond(state[0], partial(step, others), lambda state: state, state), None

        return lax.scan(maybe, state, None, most)[0]

    bounded.defjvp(partial(jax.jvp, every_step))
    others = list(arrays[count:])
    state = asked(code, list(arrays[:count]), others)
    loop = unbounded if most is None else every_step if is_stepwise else bounded
    return loop(state, others)[1:]


def cond(code: Any, if_true: Any, if_false: Any, flag: Array, *arrays: Array) -> Any:
    def taken(branch: Any, is_taken: Array) -> Any:
        with only_if(is_taken):
            return branch(code, arrays)

    return lax.cond(flag, lambda: taken(if_true, flag), lambda: taken(if_false, ~flag))


def checkpoint(is_again: bool, code: Any, body: Any, *arrays: Array) -> Any:
    """Without the barrier, XLA would merge the run of rawt's backward pass with the first."""
    return jax.checkpoint(body)(code, lax.optimization_barrier(arrays) if is_again else arrays)


def with_rule(
    results: int, arguments: int, code: Any, forward: Any, backward: Any, *arrays: Array
) -> Any:
    """The number of the failed check is one more operand and one more result."""
    none = None if code is None else np.int32(0)

    def checked(*given: Array) -> Arrays:
        failed, outputs = forward(None if code is None else given[-1], given[:-1])
        return [np.int32(0) if failed is None else failed, *outputs]

    rule = CustomRule(checked, lambda *given: backward(none, given)[1], results + 1, arguments)
    failed, *outputs = custom.with_rule(rule, *arrays, np.int32(0) if code is None else code)
    return None if code is None else failed, outputs
