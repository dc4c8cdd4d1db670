"""Generators and coroutines, whose bodies run after the call that made them has returned."""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import partial
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from rawt._config import overridden, resumed

Convert = Callable[[Any], Any]

SUSPENDED = (GeneratorType, CoroutineType, AsyncGeneratorType)


def stepped_through(body: Any, block: overridden, inward: Convert, outward: Convert) -> Any:
    """`body` under `block`, with what is sent to it and what comes out of it converted."""
    if isinstance(body, CoroutineType):
        return _awaited(body, block, outward)
    drive = _iterated if isinstance(body, GeneratorType) else _iterated_async
    return drive(body, resumed(block), inward, outward)


async def _awaited(body: Coroutine[Any, Any, Any], block: overridden, outward: Convert) -> Any:
    with block:  # the settings belong to the task
        return outward(await body)


def _iterated(
    body: Generator[Any, Any, Any], running: resumed, inward: Convert, outward: Convert
) -> Generator[Any, Any, Any]:
    step: Callable[[], Any] = partial(body.send, None)
    while True:
        try:
            with running:
                item = step()
        except StopIteration as end:
            return outward(end.value)
        try:
            step = partial(body.send, inward((yield outward(item))))
        except BaseException as error:  # it is the body's to handle, `close` included
            step = partial(body.throw, error)


async def _iterated_async(
    body: AsyncGenerator[Any, Any], running: resumed, inward: Convert, outward: Convert
) -> AsyncGenerator[Any, Any]:
    step: Callable[[], Any] = partial(body.asend, None)
    while True:
        try:
            with running:
                item = await step()
        except StopAsyncIteration:
            return
        try:
            step = partial(body.asend, inward((yield outward(item))))
        except BaseException as error:  # likewise
            step = partial(body.athrow, error)


def of_same_kind(function: Callable[..., Any], call: Callable[..., Any]) -> Callable[..., Any]:
    """`call`, as a generator or coroutine function if `function` is one: frameworks ask."""

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from call(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    if inspect.isgeneratorfunction(function):
        return generator
    return coroutine if inspect.iscoroutinefunction(function) else call
