"""The table of rules.

A rule is `(g, y, *arguments)`: the cotangent of the result, the result, and the call's arguments.
With several results, `g` and `y` are lists, and `g` has None for those that got none. It gives the
cotangent of the first argument, or a tuple with one for each. Halves come as float32. What is not
needed is dropped, and a cotangent is summed over the axes along which its operand was broadcast.

A rule must be linear in `g`, as forward mode is its transpose. A kernel with no rule is
differentiated through its definition.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple, TypeVar

from rawt._core.kernel import KERNELS, Sloped
from rawt._program.rewriting import Flags, Step, chosen, spec_of

F = TypeVar("F", bound=Callable[..., Any])


class Flow(Enum):
    """Which elements of an operand one of the result depends on, so that masks can follow."""

    PASSES = "it is its first operand"
    SUMS = "the one at its place, with a slope that is always finite; `g` may be left unbroadcast"
    EACH = "likewise, with any slope"
    MOVES = "the rule only moves and adds the elements of `g`"
    LANES = "those in its lane of the first operand, along the argument `axis` or `axes`"
    ROWS = "those in its row of the first operand; the rule takes their mask as `rows`"
    ALL = "any"


class Rule(NamedTuple):
    backward: Callable[..., Any]
    flow: Flow
    applies: Callable[[Step, Flags], bool] | None = None  # given the operands that vary


RULES: dict[str, Rule] = {}
# `(spec, *arguments)`: other primitives to differentiate in a primitive's place.
REWRITES: dict[str, Callable[..., Any]] = {}


def rule_of(step: Step) -> Rule | None:
    """A kernel that states its slopes needs no entry."""
    kernel = KERNELS.get(step.name.removeprefix("rawt.")) if step.primitive.define else None
    if not isinstance(kernel, Sloped):
        return RULES.get(step.name)

    def backward(g: Any, y: Any, *arrays: Any) -> tuple[Any, ...]:
        slopes = enumerate(kernel.slopes)
        return tuple([x and g * kernel.slope(k, spec_of(y), y, *arrays) for k, x in slopes])

    def applies(step: Step, varied: Flags) -> bool:
        return all(map(kernel.require_slope, chosen(range(len(varied)), varied)))

    return Rule(backward, Flow.EACH, applies)


def rule(
    names: str, flow: Flow = Flow.ALL, applies: Callable[[Step, Flags], bool] | None = None
) -> Callable[[F], F]:
    def add(backward: F) -> F:
        RULES.update(dict.fromkeys(names.split(), Rule(backward, flow, applies)))
        return backward

    return add


def rules(flow: Flow, table: dict[str, Callable[..., Any]]) -> None:
    for names, backward in table.items():
        rule(names, flow)(backward)
