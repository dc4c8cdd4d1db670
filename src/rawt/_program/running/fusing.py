"""A pass that gathers runs of nodes into single nodes, for a backend to run in one piece."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from rawt._program.arguments import FIXED
from rawt._program.form import Node, Program, Storage, Type
from rawt._program.primitives import CONSTANT, COPY, FUSED

_LONE_BYTES = 2**24  # from here, threads may help even one node


class Fusion:
    """Which nodes of a program go together. This class takes elementwise nodes of one shape."""

    primitive = FUSED  # of the nodes that it makes

    def __init__(self, program: Program, is_wanted: Callable[[Type], bool]) -> None:
        self.program, self.is_wanted = program, is_wanted

    def key(self, node: Node) -> Hashable:
        """The same for all the nodes of a run, and None for a node that stays apart."""
        operation = node.operation
        if not operation.primitive.is_elementwise or self.is_on_index(node):
            return None
        kind = self.program.types[node.results[0]]
        place = kind.shape, kind.spec.mask, operation.settings, operation.mode
        return place if self.is_wanted(kind) else None

    def is_on_index(self, node: Node) -> bool:
        """Arithmetic on a loop's index is left to Python."""
        types = self.program.types
        return all(types[slot].bounds for slot in node.operands) and not node.operation.programs

    def is_repeated(self, node: Node) -> bool:
        """Whether it makes no array, so that each run that needs it can have its own."""
        return node.operation.primitive is CONSTANT

    def is_complete(self, run: list[Node]) -> bool:
        return False

    def pays(self, body: Program) -> bool:
        """A lone copy may prove needless, and a lone primitive makes no temporary."""
        (first, *others) = (node for node in body.nodes if node.operands)
        primitive, kind = first.operation.primitive, body.types[first.results[0]]
        is_small = not primitive.define and kind.nbytes < _LONE_BYTES
        return bool(others) or not (primitive is COPY or is_small)


class _Pass:
    def __init__(self, fusion: Fusion) -> None:
        self.fusion, self.program = fusion, fusion.program
        self.nodes: list[Node] = []
        self.runs: dict[Hashable, list[Node]] = {}
        self.run_of: dict[int, Hashable] = {}
        self.repeated = {x.results[0]: x for x in self.program.nodes if fusion.is_repeated(x)}
        self.order = {id(node): at for at, node in enumerate(self.program.nodes)}
        self.views: list[int] = []  # the repeated slots with operands, since the last write
        self.waiting: dict[int, Node] = {}  # those of them that have been met, and not yet kept
        self.users: list[set[int]] = [set() for _ in self.program.types]  # places of nodes
        for slot in self.program.outputs:
            self.users[slot].add(len(self.order))
        for at, node in reversed(list(enumerate(self.program.nodes))):
            is_repeated = node.results and node.results[0] in self.repeated
            for slot in node.operands:
                self.users[slot] |= self.users[node.results[0]] if is_repeated else {at}

    def _through_repeats(self, slots: Iterable[int]) -> set[int]:
        """These slots, and all that their repeated nodes come from."""
        found, pending = set(), list(slots)
        while pending:
            if (slot := pending.pop()) not in found:
                found.add(slot)
                pending += self.repeated[slot].operands if slot in self.repeated else ()
        return found

    def _provide(self, slots: Iterable[int]) -> None:
        for slot in sorted(self._through_repeats(slots)):
            if slot in self.run_of:
                self._finish(self.run_of[slot])
            if slot in self.waiting:
                self.nodes.append(self.waiting.pop(slot))

    def _keep(self, node: Node) -> None:
        self._provide(node.operands)
        self.nodes.append(node)

    def _finish(self, key: Hashable) -> None:
        run = self.runs.pop(key)
        members = {self.order[id(node)] for node in run}
        made = {slot for node in run for slot in node.results}
        for slot in made:
            del self.run_of[slot]
        given = self._through_repeats(slot for node in run for slot in node.operands) - made
        repeats = [self.repeated[slot] for slot in given if slot in self.repeated]
        nodes = sorted(run + repeats, key=lambda node: self.order[id(node)])
        needed = [
            x for node in nodes for x in node.operands if x in given and x not in self.repeated
        ]
        needed = list(dict.fromkeys(needed))
        outputs = [slot for slot in sorted(made) if not self.users[slot] <= members]
        body = self.program.part(nodes, needed, outputs)
        if not self.fusion.pays(body):
            for node in run:
                self._keep(node)
            return
        operation = run[-1].operation._replace(
            primitive=self.fusion.primitive,
            positional=(),
            keywords=(("body", (FIXED, Program, body)),),
            storage=Storage.FRESH,
            errstate=None,
            line=next(filter(None, (node.operation.line for node in run)), None),
        )
        self._keep(Node(operation, tuple(needed), tuple(outputs)))

    def _keep_views(self, at: int) -> None:
        """A view that was taken again after a write would keep that write from being in place."""
        self._provide(slot for slot in self.views if max(self.users[slot], default=0) >= at)
        while self.views:
            del self.repeated[slot := self.views.pop()]
            self.waiting.pop(slot, None)

    def fused(self) -> Program:
        for at, node in enumerate(self.program.nodes):
            if node.results and node.results[0] in self.repeated:
                self.waiting[node.results[0]] = node
                self.views += node.results if node.operands else ()
                continue
            operation, key = node.operation, self.fusion.key(node)
            may_write = operation.storage is Storage.OVERWRITES or operation.programs
            needed = map(self.run_of.get, self._through_repeats(node.operands))
            for other in dict.fromkeys(self.runs if may_write or operation.line else needed):
                if other not in (key, None) and other in self.runs:
                    self._finish(other)
            if key is None:
                if may_write:
                    self._keep_views(at)
                self._keep(node)
            else:
                self.runs.setdefault(key, []).append(node)
                self.run_of.update(dict.fromkeys(node.results, key))
                if self.fusion.is_complete(self.runs[key]):
                    self._finish(key)
        for key in list(self.runs):
            self._finish(key)
        self._provide(self.program.outputs)
        program = self.program
        return Program(program.types, program.inputs, tuple(self.nodes), program.outputs)


def fused(fusion: Fusion) -> Program:
    """The program with each run as one node. The others keep their order.

    A run is put off until a result of it is needed, or until a node that writes or has an effect.
    """
    return _Pass(fusion).fused()
