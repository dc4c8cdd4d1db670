"""Which measurements predict how diabetes progresses? A robust regression with intervals.

The data are the 442 patients of Efron, Hastie, Johnstone and Tibshirani's "Least Angle Regression"
(2004), as scikit-learn ships them. They have no gaps, so a tenth of the measurements are hidden.
"""

import argparse
from importlib.util import find_spec

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import rawt

COLUMNS = {"age": 0, "sex": 1, "body mass": 2, "blood pressure": 3, "HDL": 6, "triglycerides": 8}
HUBER = 1.345  # in standard deviations; a residual beyond it counts for less
MAD_OF_NORMAL = 0.6745


def load(seed, missing=0.1):
    """The measurements, in standard deviations and with NaN for a gap, and the outcomes."""
    measured, outcome = load_diabetes(return_X_y=True, scaled=False)
    x, y = (rawt.asarray(part.tolist()) for part in (measured[:, [*COLUMNS.values()]], outcome))
    x = rawt.where(rawt.random.bernoulli(x.shape, missing, seed=seed), rawt.nan, x)
    return (x - x.nanmean(0)) / x.nanstd(0), y


def huber_fit(x, y, rounds=15):
    """The intercept and slopes, and the residuals. Leading axes are a batch of data sets."""
    filled = rawt.where(x.isnan(), x.nanmedian(-2, keepdims=True), x)
    design, y = filled.pad([(1, 0)], value=1), y[..., None]
    weights = rawt.ones_like(y)
    for _ in range(rounds):
        fit = rawt.linalg.lstsq(design * weights.sqrt(), y * weights.sqrt()).solution
        residuals = y - design @ fit
        scale = residuals.abs().median(-2, keepdims=True) / MAD_OF_NORMAL
        weights = (HUBER * scale / residuals.abs()).clip(max=1)
    return fit[..., 0], residuals[..., 0]


def analyse(seed, resamples):
    """The slopes, their 95% intervals by the bootstrap, and the residuals."""
    x, y = load(seed)
    fit, residuals = huber_fit(x, y)
    rows = rawt.random.integers((resamples, len(y)), 0, len(y), seed=seed, step=1)
    refits, _ = huber_fit(x[rows], y[rows])  # each resample fills its own gaps
    return fit[1:], refits[:, 1:].quantile([0.025, 0.975], 0), residuals


def draw(path, slopes, intervals, residuals):
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.errorbar(slopes.tolist(), list(COLUMNS), xerr=(intervals - slopes).abs().tolist(), fmt="o")
    left.axvline(0, color="grey", linewidth=0.8)
    left.set(xlabel="slope for one standard deviation, and 95% interval")
    counts, edges = residuals.histogram(20)
    right.stairs(counts.tolist(), edges.tolist(), fill=True)
    right.set(xlabel="residual", ylabel="patients")
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    installed = [name for name in ("numpy", "torch", "jax") if find_spec(name)]
    parser.add_argument("--backend", nargs="+", default=installed)
    parser.add_argument("--resamples", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", default="regression.png", metavar="FILE")
    args = parser.parse_args()
    if args.resamples < 2 or args.seed < 0:
        parser.error("--resamples must be 2 or more, and --seed 0 or more")
    for backend in args.backend:
        try:
            settings = rawt.config(backend=backend)
        except rawt.BackendError as error:
            parser.error(str(error))
        with settings:
            slopes, intervals, residuals = analyse(args.seed, args.resamples)
        print(f"\n{backend:<16} slope   95% interval")
        for name, slope, low, high in zip(COLUMNS, slopes.tolist(), *intervals.tolist()):
            print(f"{name:<16}{slope:6.1f}  {low:5.1f} to {high:5.1f}")
    draw(args.plot, slopes, intervals, residuals)
    print(f"\nThe plot is in {args.plot}")


if __name__ == "__main__":
    main()
