"""The sweeps reach every op, and compare it with something that gives the same result."""

import pytest
from cases import CASES

import rawt
from benchmarks import (
    gpu_calls,
    gradients,
    harness,
    large_calls,
    library_calls,
    numpy_code,
    programs,
    small_calls,
    whole_programs,
)
from benchmarks.large_cases import large_cases


@pytest.mark.filterwarnings("ignore")  # the peers'
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_the_large_sweep_has_a_peer_for_every_op(library):
    cases = large_cases(2**12)
    assert {case.op for case in cases} >= {case.op for case in CASES}
    with rawt.config(backend=library):
        races = list(large_calls.all_races(library, cases))
    assert len(races) > 3 * len({case.op for case in CASES})
    assert [name for name, _, _, peer in races if peer is None] == []


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_small_calls_agree_with_the_library(library):
    lines = (small_calls.CORE.strip() + small_calls.OTHERS).strip().splitlines()
    assert len(lines) > 90
    with rawt.config(backend=library):
        for line in lines:
            small_calls.checked_sides(line, library)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_the_peers_for_a_gpu_agree_on_the_cpu(library):
    """NumPy stands in for CuPy."""
    with rawt.config(backend=library):
        races = [race for race in gpu_calls.races(library, 64) if race.tolerance]
        assert len(races) >= 12
        for race in races:
            harness.require_same(race.ours(), race.peer(), race.tolerance)


@pytest.mark.thorough(peer="jax.jit")
@pytest.mark.parametrize("peer", ["numpy", "jax.jit"])
def test_whole_programs_agree_with_their_peers(peer):
    for program in whole_programs.PROGRAMS:
        arrays = programs.arrays_for(program)
        theirs = next(f for name, f in programs.peers(program, "numpy", arrays) if name == peer)
        harness.require_same(rawt.jit(program.on_rawt)(*arrays), theirs(), program.tolerance)


def test_numpys_spellings_agree_with_rawts_ops():
    for race in numpy_code.small_races():
        harness.require_same(race.ours(), race.peer(), race.tolerance)


def test_programs_of_library_calls_agree_with_numpy():
    for race in library_calls.races():
        harness.require_same(race.ours(), race.peer(), race.tolerance)


@pytest.mark.thorough(library="torch")
@pytest.mark.thorough(library="jax")
@pytest.mark.parametrize("library", ["numpy", "torch", "jax"])
def test_gradients_agree_with_their_peers(library):
    races = [race for _, race in gradients.races(library) if race.tolerance]
    assert len(races) >= 9
    for race in races:
        harness.require_same(race.ours(), race.peer(), race.tolerance)
