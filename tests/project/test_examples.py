"""The examples that need no download."""

import digits
import kalman
import numpy as np
import pytest
import regression
import schools
import scipy.optimize
import scipy.signal
import scipy.stats
from running import run, run_without_torch
from support import GPUS

import rawt


@pytest.fixture(scope="module")
def digits_on_numpy():
    with rawt.config(backend="numpy"):
        return digits.train("numpy", seed=0, epochs=12)


@pytest.mark.thorough(on="jax")
@pytest.mark.rawt_backends("torch", "jax", "dask", *GPUS)
def test_digits_learns_alike_on_each_backend(backend, digits_on_numpy):
    curve, accuracy = digits.train(backend.name, seed=0, epochs=12)
    assert min(accuracy, digits_on_numpy[1]) >= 0.96
    np.testing.assert_allclose(curve, digits_on_numpy[0], atol=5e-3)


def test_the_report_for_bug_reports():
    done = run("-m", "rawt")
    for name in ("numpy", "torch", "jax", "dask", "compiler"):
        assert any(
            line.startswith(name) and line.endswith(": ok") for line in done.stdout.splitlines()
        )


@pytest.mark.thorough(on="jax")
@pytest.mark.rawt_backends(skip=["jax-x64"])
def test_the_regression_is_hubers_on_each_backend(backend):
    if backend.name == "cupy":
        cupy = pytest.importorskip("cupy")
        if cupy.linalg.svd(cupy.full((2, 40, 1), 9.0), full_matrices=False)[0].max() > 1:
            pytest.skip("this simulation of cuSOLVER has no gesvd that overwrites its input")
    slopes, intervals, residuals = regression.analyse(seed=0, resamples=20)
    x, y = (t.to_numpy().astype(float) for t in regression.load(seed=0))
    design = np.column_stack([np.ones(len(y)), np.where(np.isnan(x), np.nanmedian(x, 0), x)])
    limit = 1.345 * np.median(np.abs(residuals.to_numpy())) / 0.6745
    best = scipy.optimize.least_squares(
        lambda fit: design @ fit - y, np.zeros(7), loss="huber", f_scale=limit, ftol=1e-14
    )
    np.testing.assert_allclose(slopes.to_numpy(), best.x[1:], atol=0.01)
    with rawt.config(backend="numpy"):
        rawt.testing.assert_close(intervals, regression.analyse(0, 20)[1], atol=2e-3)


def test_the_regression_prints_and_plots(tmp_path):
    done = run("regression.py", "--backend", "numpy", "--plot", tmp_path / "plot.png")
    assert done.returncode == 0, done.stderr
    assert "body mass" in done.stdout
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_kalman_filter_gives_the_least_squares_estimate(backend):
    """The oracle solves for the first state and all the pushes at once."""
    readings = np.random.default_rng(0).normal(size=(12, 2)).cumsum(0).astype("f4")
    readings[[3, 4], 0] = np.nan
    with rawt.config(backend="numpy"):
        moves, kicks, sees = (x.to_numpy().astype("f8") for x in kalman.model())
    state, rows = np.eye(4, 28) * 10**0.5, []
    for step in range(12):
        state = moves @ state + kicks @ np.eye(2, 28, 4 + 2 * step)
        rows.append(sees @ state)
    seen = ~np.isnan(readings).any(1)
    design = np.vstack([*np.array(rows)[seen] / kalman.NOISE, np.eye(28)])
    wanted = np.r_[readings[seen].ravel() / kalman.NOISE, np.zeros(28)]
    last = rows[-1] @ np.linalg.lstsq(design, wanted)[0]
    np.testing.assert_allclose(kalman.track(backend.tensor(readings))[-1].to_numpy(), last, 1e-4)


def test_kalman_command():
    lines = run_without_torch("kalman.py").stdout.splitlines()
    raw, filtered = (float(line.rpartition(" ")[2]) for line in lines)
    assert filtered < raw / 3


def posterior_by_quadrature():
    """Means and deviations. Given the spread all else is normal, so one integral is left."""
    y, errors = np.array(schools.MEASURED), np.array(schools.ERRORS)
    spread = np.arange(0.005, 300, 0.01)[:, None]
    total = errors**2 + spread**2
    doubt = 1 / ((1 / total).sum(1, keepdims=True) + schools.PRIOR**-2)
    mean = doubt * (y / total).sum(1, keepdims=True)
    normal = scipy.stats.norm.pdf
    density = normal(y, mean, total**0.5).prod(1, keepdims=True) * doubt**0.5
    density *= normal(mean, 0, schools.PRIOR) * scipy.stats.cauchy.pdf(spread, 0, schools.PRIOR)
    pull = errors**2 / total
    means = np.hstack([mean, spread, y + pull * (mean - y)])
    variances = np.hstack([doubt, 0 * spread, pull * spread**2 + pull**2 * doubt])
    first, second = (np.average(x, 0, density[:, 0]) for x in (means, variances + means**2))
    return first, np.sqrt(second - first**2)


@pytest.mark.thorough(on=("jax", "strict", *GPUS))
def test_the_chains_sample_the_posterior(backend):
    is_compiled = backend.name in ("numpy", "torch", "jax")
    chains, length, tolerance = (64, 4000, 0.15) if is_compiled else (200, 50, 0.4)
    draws, chances = schools.sample(chains, length, seed=0)
    draws = draws.to_numpy().astype(float)
    assert draws.shape == (chains, length, 10)
    found = draws.mean((0, 1)), draws.std((0, 1))
    np.testing.assert_allclose(found, posterior_by_quadrature(), rtol=0, atol=tolerance)
    assert abs(chances.mean().item() - schools.AIM) < 0.05


def test_r_hat_shows_chains_that_disagree():
    draws = np.random.default_rng(0).normal(size=(2, 10_000, 2))
    draws[0, :, 1] += 2
    np.testing.assert_allclose(schools.r_hat(rawt.wrap(draws)).to_numpy(), [1, 3**0.5], 0.02)


def test_schools_command(tmp_path):
    done = run_without_torch("schools.py", "--plot", tmp_path / "plot.png")
    assert done.returncode == 0, done.stderr
    assert [float(line.split()[-1]) < 1.01 for line in done.stdout.splitlines()[1:11]] == [
        True
    ] * 10
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
