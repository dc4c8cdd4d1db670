"""PyTorch's own settings that change what an op gives: gradients, inference and autocast."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

Mode = tuple[Any, ...]  # the two flags, and autocast's dtype or False for each type of device

_DEVICE_TYPES = ("cpu", "cuda")


def current() -> Mode:
    return (
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu"),
        torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda"),
    )


@contextmanager
def entered(mode: Mode) -> Iterator[None]:
    (takes_gradients, is_inferring, *dtypes), now = mode, current()
    with ExitStack() as stack:
        if is_inferring != now[1]:
            stack.enter_context(torch.inference_mode(is_inferring))
        stack.enter_context(torch.set_grad_enabled(takes_gradients))
        for kind, dtype, present in zip(_DEVICE_TYPES, dtypes, now[2:]):
            if dtype != present:
                stack.enter_context(torch.autocast(kind, dtype or None, enabled=bool(dtype)))
        yield
