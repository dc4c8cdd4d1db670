"""Which nodes the compiler takes, and those nodes as the basic ones that it has rules for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib.util import find_spec
from math import prod
from typing import Any

from rawt._compiler.complexes import FORMULAS
from rawt._compiler.definitions import DEFINITIONS, WRITE_PICKED
from rawt._compiler.llvm import engine
from rawt._compiler.llvm.operations import OPERATIONS
from rawt._compiler.lowering import has_rule
from rawt._compiler.nests import SHORT
from rawt._compiler.solvers import Doubt
from rawt._core.primitives import COMBINES, ELEMENTWISE
from rawt._dtypes import HAS_BFLOAT16, bfloat16, float16
from rawt._errors import TraceError
from rawt._program.arguments import fixed_value
from rawt._program.form import Node, Operation, Primitive, Program, Storage, Type
from rawt._program.primitives import GUARD, STANDARD
from rawt._program.rewriting import Step
from rawt._program.running.inlining import Types, rewritten, within
from rawt._program.tracing.recording import Recording
from rawt.ops.special.kernels import SPECIAL

HAS_LLVM = find_spec("llvmlite") is not None
_MOST_NODES = 2000  # basic ones, of one node. More would take too long to compile
_SMALL_PRODUCT = 2**21  # multiplications, of one matrix of a batch
THIN = 4  # rows or columns; with so few, a product only has to read its other operand
_NARROW_ROWS = 64
_MOST_GROWTH = 4  # of a definition's temporaries, over the node's own arrays
_SMALL_TEMPORARY, _SMALL_TARGET = 2**20, 2**10  # elements, of which any growth does no harm
_STORING = {"write", "write_picked", "rawt.scatter_lanes", "matmul", *COMBINES}
_NEST_WEIGHT = 8  # basic nodes that take as long to compile as the loops of one of those
_POLYNOMIALS = "erf gelu gelu_tanh gelu_backward tanh_gelu_backward iterate".split()
_POLYNOMIALS += [op.name for op in SPECIAL]
_PRODUCT = Primitive("product", STANDARD["multiply"].bind, is_elementwise=True)


def heeds_errors(errstate: Iterable[tuple[str, object]] | None) -> bool:
    """Whether NumPy is to do more than warn of floating-point errors, as machine code cannot."""
    return any(action not in ("ignore", "warn") for _, action in errstate or ())


def _is_plain(kind: Type) -> bool:
    spec = kind.spec
    has_code = spec.dtype is not float16 or engine.has_feature("f16c") or engine.has_feature("neon")
    has_code &= spec.dtype is not bfloat16 or HAS_BFLOAT16
    is_on_cpu = spec.memory.is_lazy or spec.backend.device_type(spec.device) == "cpu"
    return 0 < kind.size < 2**62 and is_on_cpu and has_code


def is_allowed(operation: Operation, types: Types) -> bool:
    """By the settings that it was recorded under, and by the types of its arrays."""
    is_wanted = dict(operation.settings)["native_kernels"] and not heeds_errors(operation.errstate)
    return is_wanted and all(map(_is_plain, types))


def _suits_product(left: Type, right: Type) -> bool:
    rows, columns = prod(left.shape[-2:-1]), prod(right.shape[1:][-1:])
    if left.spec.dtype.kind != "f":
        return left.spec.dtype.kind in "iu"  # which BLAS does not take
    if len(right.shape) < 3:
        rows = prod(left.shape[:-1])
    return min(rows, columns) <= THIN or rows * left.shape[-1] * columns <= _SMALL_PRODUCT


def _suits_rule(name: str, operands: Types, types: Types) -> bool:
    kinds = [x.spec.dtype.kind for x in (*types, *operands)]
    kind = "c" if "c" in kinds else "".join(kinds[-1:])
    if name == "matmul":
        return _suits_product(*operands)
    if name == "rawt.narrow_product":  # BLAS would first need the weights widened
        return prod(operands[0].shape[:-1]) <= _NARROW_ROWS
    if name.startswith("rawt.convolve"):  # PyTorch has its own
        spec = operands[0].spec
        return spec.dtype.kind == "f" and not spec.tracing.takes_gradients
    if name in ("prod", "cumulative_prod", "rawt.scatter_lanes"):
        return kind != "c"
    return name not in ELEMENTWISE or name in (OPERATIONS.get(kind) or (*FORMULAS, "where"))


def _define(operation: Operation) -> Callable[..., Any] | None:
    return DEFINITIONS.get(operation.primitive.name, operation.primitive.define)


def recorded_as(
    define: Callable[..., Any] | None, operation: Operation, operands: Types, types: Types
) -> Program | None:
    """The node by that definition; None if there is none."""
    if define is None:
        return None
    try:
        with Recording("jit", is_kept=True) as recording, recording.entered():
            step = Step(operation, list(map(recording.input, operands)), types)
            program = step.definition(define)
    except TraceError:
        return None
    return program if program.outputs else None


def _contracted(program: Program) -> Program:
    """A multiplication that only additions take may be fused with them."""
    others = (node for node in program.nodes if node.operation.primitive is not STANDARD["add"])
    rounded = {*program.outputs, *(slot for node in others for slot in node.operands)}
    nodes = [
        node._replace(operation=node.operation._replace(primitive=_PRODUCT))
        if node.operation.primitive is STANDARD["multiply"] and node.results[0] not in rounded
        else node._replace(operation=within(node.operation, _contracted))
        for node in program.nodes
    ]
    return Program(program.types, program.inputs, tuple(nodes), program.outputs)


@lru_cache(maxsize=1024)
def _definition(operation: Operation, operands: Types, types: Types) -> Program | None:
    name = operation.primitive.name
    if operation.storage is Storage.READ_ONLY_VIEW:  # the library's own costs nothing
        return None
    program = recorded_as(_define(operation), operation, operands, types)
    if program is None:
        return None
    program = _contracted(program) if name.removeprefix("rawt.") in _POLYNOMIALS else program
    sizes = [kind.size for kind in (*operands, *types)]
    most_written = max(_MOST_GROWTH * max(sizes[1:-1], default=0), _SMALL_TARGET)
    may_sweep = operation.storage is Storage.OVERWRITES and WRITE_PICKED not in program.primitives
    if may_sweep and sizes[0] > most_written:
        return None  # its definition may go through all that it writes a few elements of
    room = max(_MOST_GROWTH * sum(sizes), _SMALL_TEMPORARY)
    return program if all(kind.size <= room for kind in program.types) else None


@lru_cache(maxsize=1024)
def _defined_weight(operation: Operation, operands: Types, types: Types) -> int | None:
    """Only this is cached, as other nodes may hold the user's data or functions."""
    definition = _definition(operation, operands, types)
    return None if definition is None else weight_of(definition)


def _own_weight(name: str, types: Types) -> int:
    """A node on a batch of tiny arrays takes more code, as their axes are written out."""
    shape = max((kind.shape for kind in types), key=prod, default=())
    short = prod(size for size in shape if size <= SHORT)
    copies = min(short, SHORT) if prod(shape) > SHORT * short else 1
    return copies + _NEST_WEIGHT * (name in _STORING and prod(shape) > _SMALL_TARGET)


def weight(program: Program, node: Node) -> int | None:
    """The number of basic nodes that it comes to. None if it cannot be compiled."""
    operation, name = node.operation, node.operation.primitive.name
    operands, types = (tuple([program.types[slot] for slot in x]) for x in node[1:])
    if not is_allowed(operation, (*operands, *types)):
        return None
    if not has_rule(name):
        return _defined_weight(operation, operands, types) if _define(operation) else None
    weights = [inner for inner in map(weight_of, operation.programs) if inner is not None]
    is_whole = len(weights) == len(operation.programs) and _suits_rule(name, operands, types)
    return _own_weight(name, (*operands, *types)) + sum(weights) if is_whole else None


def weight_of(program: Program) -> int | None:
    total = 0
    for node in program.nodes:
        own = weight(program, node)
        if own is None or (total := total + own) > _MOST_NODES:
            return None
    return total


def may_doubt(program: Program) -> bool:
    """Whether the machine code of an expanded program may give up."""
    nodes = (node for inner in program.walk() for node in inner.nodes)
    checks = (node.operation for node in nodes if node.operation.primitive is GUARD)
    return any(fixed_value(operation.positional[2]) is Doubt for operation in checks)


def _in_its_place(operation: Operation, operands: Types, types: Types) -> Program | None:
    return None if has_rule(operation.primitive.name) else _definition(operation, operands, types)


def expanded(program: Program) -> Program:
    return rewritten(program, _in_its_place)
