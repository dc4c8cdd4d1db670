"""From LLVM's IR to machine code, through llvmlite.

Every call of llvmlite is made under one lock, which a fork waits for. So no child starts with
LLVM half way through its work.
"""

from __future__ import annotations

import ctypes
import hashlib
import threading
import weakref
from collections import OrderedDict
from functools import cache
from typing import Any

from rawt._compiler.llvm import runtime
from rawt._compiler.nests import Machine

_RECENT = 256  # modules that are kept although no program holds them
# The code is already in vectors, so it needs few of LLVM's passes.
_PASSES = "always_inliner global_dead_code_eliminate sroa sccp simplify_cfg loop_rotate".split()

lock = threading.RLock()
_alive: weakref.WeakValueDictionary[bytes, MachineCode] = weakref.WeakValueDictionary()
_recent: OrderedDict[bytes, MachineCode] = OrderedDict()
_unused: list[Any] = []  # what the garbage collector has left to be freed


@cache
def _llvm() -> Any:
    from llvmlite import binding  # which takes a while

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    for name in runtime.PYTHON_FUNCTIONS:
        binding.add_symbol(
            name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
        )
    return binding


@cache
def processor() -> tuple[str, str]:
    """Its name and its features, as LLVM spells them."""
    with lock:
        return _llvm().get_host_cpu_name(), _llvm().get_host_cpu_features().flatten()


def has_feature(name: str) -> bool:
    return f"+{name}" in processor()[1].split(",")


def machine() -> Machine:
    if has_feature("avx512f"):
        return Machine(64, 32, 1 if has_feature("avx512bw") else 4)
    if has_feature("avx"):
        return Machine(32, 16, 4)
    return Machine(16, 16 if has_feature("sse2") else 32, 16)


@cache
def _target(name: str, features: str) -> Any:
    return _llvm().Target.from_default_triple().create_target_machine(name, features, jit=True)


@cache
def _passes() -> Any:
    """One serves all modules, as llvmlite never frees it."""
    passes = _llvm().ModulePassManager()
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    return passes


def _object_code(text: str) -> bytes:
    """The module has a context of its own, so that LLVM keeps nothing of it."""
    llvm, target = _llvm(), _target(*processor())
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(target.target_data)
        with (
            llvm.PipelineTuningOptions(1) as options,
            llvm.create_pass_builder(target, options) as builder,
        ):
            _passes().run(module, builder)
        return bytes(target.emit_object(module))


class MachineCode:
    """An engine that only loads the code, and frees it when it is closed."""

    def __init__(self, text: str) -> None:
        llvm = _llvm()
        while _unused:
            _unused.pop().close()
        code, loader = _object_code(text), _target.__wrapped__("", "")  # which the engine will own
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), loader)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        weakref.finalize(self, _unused.append, self._engine).atexit = False

    def address(self, name: str) -> int:
        with lock:
            return int(self._engine.get_function_address(name))


@cache
def shared_code() -> MachineCode:
    with lock:
        code = MachineCode(str(runtime.module()))
        for name in runtime.EXPORTED:
            _llvm().add_symbol(name, code.address(name))
        return code


def machine_code(text: str) -> MachineCode:
    key = hashlib.sha256(f"{processor()}{text}".encode()).digest()
    with lock:
        shared_code()
        code = _recent[key] = _alive[key] = _alive.get(key) or MachineCode(text)
        _recent.move_to_end(key)
        if len(_recent) > _RECENT:
            _recent.popitem(last=False)
        return code
