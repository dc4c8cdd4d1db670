"""Run as a script: changes PyTorch's private parts as a later version might, and uses rawt.

Each change has a process of its own, forked so that PyTorch is imported once. What went wrong in
each is printed as JSON.
"""

import json
import multiprocessing
import sys
import traceback
from contextlib import contextmanager
from functools import reduce
from pkgutil import resolve_name
from unittest import mock

import pytest
import torch
import torch._dynamo
import torch.nn.functional as F
from torch._dynamo import variables
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.testing import assert_close

import rawt

X = torch.tensor([[1.0, 2.0], [3.0, 5.0]])


def owner_and_name(path):
    module, _, inside = path.partition(":")
    *owners, name = inside.split(".")
    return reduce(getattr, owners, resolve_name(module)), name


@contextmanager
def without(path, stand_in=None):
    """PyTorch's own Python needs most of these, so they are away only while rawt looks."""
    owner, name = owner_and_name(path)
    original = vars(owner)[name]
    delattr(owner, name) if stand_in is None else setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, original)


def with_another_signature(first, second, third, /, *, fourth):
    raise AssertionError("it cannot be called")


def eager_code_works():
    t, softmax = rawt.wrap(X), rawt.portable(lambda x: x.softmax()[..., 0])
    assert_close((t @ X + 1).unwrap(), X @ X + 1)
    assert_close(softmax(X), X.softmax(-1)[:, 0])
    assert_close(torch.vmap(softmax)(X), X.softmax(-1)[:, 0])
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        assert_close(transform(softmax)(X), transform(lambda x: x.softmax(-1)[:, 0])(X))
    with forward_ad.dual_level():
        dual = rawt.wrap(forward_ad.make_dual(X, torch.ones(2, 2))).sqrt().unwrap()
        assert_close(forward_ad.unpack_dual(dual).tangent, 0.5 / X.sqrt())
    assert_close(t[None].conv1d(t[None]).unwrap(), F.conv1d(X[None], X[None]))
    assert torch.zeros(rawt.wrap(torch.tensor(2))).tolist() == [0, 0]
    with pytest.raises(rawt.ImmutableError):
        torch.flatten(t).fill_(0)
    assert_close(rawt.linalg.inv(t).unwrap(), X.inverse())
    with pytest.raises(rawt.LinAlgError):
        rawt.linalg.inv(t * 0)
    with pytest.raises(IndexError):
        t.take(rawt.wrap(torch.tensor([2])), axis=0)
    assert rawt.random.uniform(2, like=t).shape == rawt.full(2, t[0, 0], like=t).shape == (2,)
    with FakeTensorMode():
        assert rawt.linalg.inv(torch.zeros(2, 2)).shape == (2, 2)
    module = type("Softmax", (torch.nn.Module,), {"forward": staticmethod(softmax)})()
    exported = torch.export.export(module, (X * 0,), strict=False).module()
    assert_close(exported(X), X.softmax(-1)[:, 0])


class Halver:
    """So that other code meets each part of Dynamo that rawt corrects."""

    def __mul__(self, x):
        return self.halved(x)

    def halved(self, x):
        return x / 2


def other_code_works():
    def program(x, halver):
        y = torch.cat((x, x @ x * (halver * 4)))
        y[0] = halver.halved(x)[1]
        return y

    torch.optim.Adam([torch.zeros(1, requires_grad=True)])
    compiled = torch.compile(program, fullgraph=True, backend="eager")
    assert_close(compiled(X, Halver()), program(X, Halver()))


def compiling_is_refused():
    t = rawt.wrap(X)
    for function in (rawt.portable(lambda t: t.exp()), lambda t: t @ X.T):
        with pytest.raises(rawt.BackendError, match=r"PyTorch 2\.7 to .*compiler\.disable"):
            torch.compile(function, backend="eager")(t)
    exp = torch.compiler.disable(rawt.portable(rawt.exp))
    assert_close(torch.compile(lambda x: exp(x) + 1, backend="eager")(X), X.exp() + 1)
    assert_close((t @ X.T).unwrap(), X @ X.T)


def eager_parts(stand_in):
    """All at once, and so no way of doing without one may rest on another."""
    paths = """torch:_C._is_tracing torch:_C._len_torch_dispatch_stack torch:_C._get_dispatch_mode
        torch:_C._are_functorch_transforms_active torch:_C._functorch.is_functorch_wrapped_tensor
        torch:_C._functorch.get_unwrapped torch:_C._current_graph_task_id
        torch._subclasses.fake_tensor:is_fake""".split()
    with mock.patch("rawt._core.libraries.ON_BINDING", {}):
        blocks = [without(path, stand_in) for path in paths]
        for block in blocks:
            block.__enter__()
        import rawt._backends.torch.private as private

        for block in blocks:
            block.__exit__(None, None, None)
    private.forward_ad = object()
    del torch._C._is_alias_of
    for path in ("torch:_convolution", "torch:_linalg_solve_ex", "torch:_C.DisableTorchFunction"):
        owner, name = owner_and_name(path)
        delattr(owner, name) if stand_in is None else setattr(owner, name, stand_in)
    eager_code_works()


def missing_when_corrected(path):
    with without(path):
        rawt.wrap(X).exp()
    other_code_works()
    compiling_is_refused()


def missing_when_first_compiled(path):
    rawt.wrap(X).exp()
    with without(path), pytest.raises(rawt.BackendError, match="has changed"):
        import rawt._interop.dynamo.node as _  # noqa: F401
    other_code_works()
    compiling_is_refused()


def handlers_made_from_other_arguments():
    builtin = variables.BuiltinVariable
    usual = builtin._make_handler
    builtin._make_handler = staticmethod(lambda *, request: usual(*request))
    rawt.wrap(X).exp()
    corrected = builtin._make_handler
    builtin._make_handler = staticmethod(lambda *request: corrected(request=request))
    other_code_works()
    compiling_is_refused()


def handlers_made_elsewhere():
    usual = variables.BuiltinVariable._make_handler
    rawt.wrap(X).exp()
    variables.BuiltinVariable._make_handler = staticmethod(usual)
    other_code_works()
    compiling_is_refused()


def arguments_found_lazily():
    usual = variables.torch_function._get_all_args
    variables.torch_function._get_all_args = lambda *args: iter(usual(*args))
    rawt.wrap(X).exp()
    other_code_works()
    compiling_is_refused()


def a_class_is_renamed_later():
    rawt.wrap(X).exp()
    with without("torch._dynamo.variables:TupleVariable"):
        variables.torch_function._get_all_args([variables.ConstantVariable.create(1)], {})
    other_code_works()
    compiling_is_refused()


def too_old():
    with mock.patch("rawt._interop.dynamo.support.OLDEST", (99, 0)):
        with pytest.raises(rawt.BackendError, match=r"too old\. Install PyTorch 99\.0 to"):
            torch.compile(lambda t: 3 < t, fullgraph=True, backend="eager")(rawt.wrap(X))
        other_code_works()


BUILTIN = "torch._dynamo.variables:BuiltinVariable"
CHANGES = [
    (eager_parts, None),
    (eager_parts, with_another_signature),
    (missing_when_corrected, f"{BUILTIN}._make_handler"),
    (missing_when_corrected, f"{BUILTIN}.call_function_handler_cache"),
    (missing_when_corrected, "torch._dynamo.variables.torch_function:_get_all_args"),
    (missing_when_first_compiled, "torch._dynamo.eval_frame:set_code_exec_strategy"),
    (missing_when_first_compiled, "torch._dynamo.types:FrameAction"),
    (handlers_made_from_other_arguments,),
    (handlers_made_elsewhere,),
    (arguments_found_lazily,),
    (a_class_is_renamed_later,),
    (too_old,),
]


def failure(change):
    try:
        change[0](*change[1:])
    except (Exception, pytest.fail.Exception):
        return f"{change}\n{traceback.format_exc()}"
    return None


if __name__ == "__main__":
    torch.compile(lambda x: x + 1, backend="eager")(X)  # what this imports is imported once
    torch.compiler.reset()
    assert "rawt._backends.torch" not in sys.modules
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        print(json.dumps([*filter(None, pool.map(failure, CHANGES, chunksize=1))]))
