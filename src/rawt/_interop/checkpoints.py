"""Making PyTorch's checkpoints recompute under the settings of their forward pass.

A checkpoint restores autocast and the random state, but has no hook for another library's state.
So the function that it keeps for later is wrapped on the way in. Nothing else about it changes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from rawt._config import all_settings, overridden


def _under(earlier: dict[str, Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if all_settings() == earlier:
        return function(*args, **kwargs)
    with overridden(earlier):
        return function(*args, **kwargs)


def _keeping_settings(original: Callable[..., Any]) -> Callable[..., Any]:
    """`original`, whose second argument is the function to recompute."""

    @wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and callable(args[1]):
            args = (args[0], partial(_under, all_settings(), args[1]), *args[2:])
        return original(*args, **kwargs)

    return call


def register_reentrant() -> None:
    from torch.utils.checkpoint import CheckpointFunction

    CheckpointFunction.forward = staticmethod(_keeping_settings(CheckpointFunction.forward))


def register_non_reentrant() -> None:
    from torch.utils.checkpoint import _CheckpointFrame

    _CheckpointFrame.__init__ = _keeping_settings(_CheckpointFrame.__init__)
