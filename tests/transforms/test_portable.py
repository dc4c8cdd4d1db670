"""What `portable` converts: containers, generators and coroutines."""

import asyncio
import dataclasses
import inspect
from collections import OrderedDict, UserDict, defaultdict, namedtuple
from types import MappingProxyType

import numpy as np
import pytest
import torch

import rawt

P = rawt.portable


def default_backend():
    return rawt.ones(1).backend


def test_portable_wraps_and_unwraps_nested_arguments(backend):
    Pair = namedtuple("Pair", "left right")

    @rawt.portable
    def combine(pair, *, extra):
        assert not pair.left.is_mutable
        return {"sum": [pair.left + pair.right[0] * extra["scale"] + rawt.ones(2)], "label": "kept"}

    x = backend.array([1, 2], "float32")
    with rawt.config(backend="numpy"):
        result = combine(Pair(x, [x]), extra={"scale": np.float64(2)})
        wrapped = combine(Pair(rawt.wrap(x), [x]), extra={"scale": 2})
    assert (type(result["sum"][0]), result["label"]) == (type(x), "kept")
    assert rawt.wrap(result["sum"][0]).tolist() == wrapped["sum"][0].tolist() == [4, 7]


def test_portable_refuses_mixed_backends():
    with pytest.raises(rawt.BackendError, match=r"numpy.*torch"):
        rawt.portable(lambda a, b: a)(rawt.wrap(np.ones(1)), torch.ones(1))


@dataclasses.dataclass(frozen=True, slots=True)
class State:
    position: object
    rest: object = None
    name: str = dataclasses.field(init=False, default="state")


@pytest.mark.parametrize(
    "mapping", [dict, OrderedDict, lambda x: defaultdict(list, x), UserDict, MappingProxyType]
)
def test_deep_reaches_into_dataclasses_and_mappings(backend, mapping):
    @P(deep=True)
    def advance(state):
        speed = state.rest["speed"]
        return State(state.position.add(speed), mapping({"speed": speed.negative()}))

    x = backend.array([1, 2], "float32")
    given = State(x, mapping({"speed": x}))
    result = advance(given)
    assert given.position is given.rest["speed"] is x
    assert (type(result.rest), result.name) == (type(given.rest), "state")
    assert type(result.position) is type(result.rest["speed"]) is type(x)
    assert rawt.stack([result.position, result.rest["speed"]]).tolist() == [[2, 4], [-1, -2]]


def test_without_deep_dataclasses_and_mappings_stay_as_they_are():
    given = State(np.ones(1)), UserDict(a=np.ones(1))

    @P
    def look(state, mapping):
        assert state is given[0] and mapping is given[1]
        return State(rawt.ones(1))

    assert isinstance(look(*given).position, rawt.RawTensor)


@pytest.mark.rawt_backends("torch", "jax", "dask")
def test_a_generator_has_its_backend_only_while_it_runs(backend):
    @P
    def running_total(x):
        with rawt.config(default_float=rawt.float16):
            while (more := (yield x + rawt.ones(1, dtype=x.dtype), rawt.ones(1).dtype)) is not None:
                x = x.add(more)
        return x * rawt.ones(1)

    assert inspect.isgeneratorfunction(running_total)
    x = backend.array([1.0], "float32")
    with rawt.config(backend="numpy"):
        totals = running_total(x)
        first, dtype = next(totals)
        assert (default_backend(), rawt.ones(1).dtype) == ("numpy", rawt.float32)
        second, later_dtype = totals.send(x)
        with pytest.raises(StopIteration) as end:
            next(totals)
    results = [first, second, end.value.value]
    assert (dtype, later_dtype) == (rawt.float16, rawt.float16)
    assert [(type(y), rawt.wrap(y).item()) for y in results] == [(type(x), n) for n in (2, 3, 2)]


def test_errors_and_closing_reach_a_generator():
    seen = []

    @P
    def careful(x):
        try:
            yield x
        except KeyError:
            yield -x
        finally:
            seen.append(default_backend())

    steps = careful(torch.ones(1))
    next(steps)
    assert torch.equal(steps.throw(KeyError()), -torch.ones(1))
    steps.close()
    assert (seen, default_backend()) == (["torch"], "numpy")


def test_a_returned_generator_is_converted_too():
    rows = P(lambda x: (row + rawt.ones(1) for row in x))(torch.zeros(2, 1))
    assert torch.equal(torch.cat(list(rows)), torch.ones(2))


def test_coroutines_keep_their_own_backends():
    @P
    async def later(x):
        await asyncio.sleep(0)
        return x + rawt.ones(1)

    @P
    async def stream(x):
        for _ in range(2):
            x = await later(x)
            yield x

    async def main():
        streamed = [(x, default_backend()) async for x in stream(torch.zeros(1))]
        return await asyncio.gather(later(torch.ones(1)), later(np.ones(1))), streamed

    assert inspect.iscoroutinefunction(later)
    (first, second), streamed = asyncio.run(main())
    assert [(type(y), y.item()) for y in (first, second)] == [(torch.Tensor, 2), (np.ndarray, 2)]
    assert streamed == [(torch.tensor([1.0]), "numpy"), (torch.tensor([2.0]), "numpy")]
    assert type(streamed[0][0]) is torch.Tensor


@pytest.mark.usefixtures("fresh_compiler")
def test_containers_are_converted_in_compiled_code():
    Pair = namedtuple("Pair", "left right")
    State = dataclasses.make_dataclass("State", ["position", ("rest", object, None)], frozen=True)

    @P(deep=True)
    def advance(state, pair):
        return State(state.position.add(pair.left), {"pair": Pair(pair.right.negative(), 1)})

    x = torch.ones(1)
    result = torch.compile(advance, fullgraph=True, backend="eager")(State(x), Pair(x, x))
    assert torch.cat([result.position, result.rest["pair"].left]).tolist() == [2, -1]
