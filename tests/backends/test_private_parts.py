"""A change in PyTorch's private parts breaks neither eager rawt nor PyTorch for other code."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rawt

pytestmark = pytest.mark.rawt_backends("torch")


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def after_renaming(module, old, new, script):
    """The output of `script` in a process where `module`'s source has `new` for `old`."""
    renaming = f"""
from importlib.machinery import SourceFileLoader

def renamed(loader, name, usual=SourceFileLoader.get_code):
    if name != {module!r}:
        return usual(loader, name)
    return compile(loader.get_source(name).replace({old!r}, {new!r}), loader.path, "exec")

SourceFileLoader.get_code = renamed
"""
    return python("-c", renaming + script)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="each change has a forked process")
@pytest.mark.skipif(torch.__version__ < "2.7", reason="it changes parts that came with 2.7")
@pytest.mark.thorough
def test_simulated_changes():
    failures = json.loads(python(Path(__file__).parents[1] / "changed_torch.py"))
    assert not failures, "\n".join(failures)


def test_an_optimiser_may_load_a_compiler_that_has_changed():
    script = """
import sys, rawt, torch
x = torch.ones(2, requires_grad=True)
loss = rawt.wrap(x).square().sum().unwrap()
assert "torch._dynamo" not in sys.modules
optimiser = torch.optim.Adam([x], lr=0.5)
loss.backward()
optimiser.step()
print(torch.compile(lambda x: x * 4, backend="eager")(x).round().tolist())
try:
    torch.compile(rawt.exp, backend="eager")(x)
except rawt.BackendError as error:
    print(error)
"""
    output = after_renaming("torch._dynamo.variables.builtin", "_make_handler", "_handler", script)
    assert output.startswith("[2.0, 2.0]\ntorch.compile: rawt cannot be compiled")


def test_checkpoints_work_when_what_rawt_wraps_is_renamed():
    script = """
import rawt, torch
from torch.utils import checkpoint
assert hasattr(checkpoint, "_Frame")
x = torch.tensor([1.0, 2.0], requires_grad=True)
for is_reentrant in (False, True):
    square = rawt.portable(rawt.square)
    checkpoint.checkpoint(square, x, use_reentrant=is_reentrant).sum().backward()
print(x.grad.tolist())
"""
    output = after_renaming("torch.utils.checkpoint", "_CheckpointFrame", "_Frame", script)
    assert output == "[4.0, 8.0]\n"


def test_private_parts_are_used_only_where_there_is_a_way_to_do_without():
    source = Path(rawt.__file__).parent
    private = re.compile(r"\b(torch|forward_ad)(\.\w+)*\._[a-zA-Z]|\._(is_view|use_count)\(")
    users = {path for path in source.rglob("*.py") if private.search(path.read_text())}
    names = {path.name for path in users if path.parent.name != "dynamo"}
    assert names == {"private.py", "torch_functions.py", "torch_loading.py"}


@pytest.mark.skipif(torch.__version__ < "2.9", reason="there was one flag, which inherited nothing")
def test_refusing_tf32_leaves_each_setting_inherited_or_not_as_it_was():
    """In a process of its own, as PyTorch's first settings cannot be put back."""
    script = """
import torch
from rawt._backends.torch.cuda import _without_tf32

levels = top, cudnn, conv = torch.backends, torch.backends.cudnn, torch.backends.cudnn.conv

def behaviour():
    found, before = [], top.fp32_precision
    for top.fp32_precision in ("ieee", "tf32", "none", before):
        found.append([level.fp32_precision for level in (*levels, cudnn.rnn)])
    return found

changes = [(top, "none"), (top, "tf32"), (cudnn, "tf32"), (conv, "tf32"), (cudnn, "ieee")]
for level, value in [*changes, (conv, "none"), (cudnn, "none"), (top, "ieee")]:
    level.fp32_precision = value
    before = behaviour()
    with _without_tf32():
        assert conv.fp32_precision == "ieee"
    assert behaviour() == before, (level, value)
"""
    python("-c", script)
