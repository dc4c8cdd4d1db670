"""`checkpoint`: trade time for memory in a gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt._core.base import RawTensor
from rawt._program.primitives import CHECKPOINT
from rawt._program.tracing.control import holding
from rawt._program.tracing.staging import Stage, staged
from rawt._transforms.once import portably
from rawt._transforms.results import Anything
from rawt._transforms.wrapping import require_functions, standing_for


def call_checkpointed(op: str, f: Any, args: Any, kwargs: Any) -> Any:
    def record(args: Any, kwargs: Any) -> Any:
        stage, results = Stage(op), []
        stage.floor = stage  # all of its work stays in it

        def function(_: list[RawTensor]) -> list[RawTensor]:
            results.append(Anything(op, f(*args, **kwargs)))
            return results[0].tensors

        body, operands, _ = recorded = staged(stage, function, [])
        values = holding(CHECKPOINT, operands, body.output_types, body=body, is_again=False)
        return results[0].like(recorded.finished(values))

    return portably(op, record, args, kwargs)


def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, whose inner results a gradient works out again instead of keeping them.

    Only the tensors that `f` takes are kept. It also holds under `backward()` and `jax.grad`.

    Args:
        f: such as one layer of a deep network, or the body of a long `scan`.

    >>> layer = rawt.checkpoint(lambda x: rawt.tanh(x) * 2)
    >>> rawt.grad(lambda x: layer(layer(x)))(0.0).item()
    4.0
    """
    require_functions("checkpoint", f=f)
    return standing_for(f, call_checkpointed, "checkpoint")
