"""Does coaching raise test scores? A Bayesian model, sampled by Hamiltonian Monte Carlo.

    python examples/schools.py --backend jax

The data are the eight experiments of Rubin's "Estimation in Parallel Randomized Experiments"
(1981). Each school's true effect is normal, with a mean and a spread that the schools share.
"""

import argparse

from matplotlib.figure import Figure

import rawt

MEASURED = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0]  # in points
ERRORS = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0]
NAMES = ["mean", "spread", *(f"school {letter}" for letter in "ABCDEFGH")]
PRIOR = 5.0  # the scale of the mean's normal prior, and of the spread's half-Cauchy one
LEAPS, WARM_UP, AIM = 12, 500, 0.9  # the aim is the share of proposals to accept


def quantities(place):
    """Those of NAMES. A place has no bounds, and about the same scale along each axis."""
    mean, spread = PRIOR * place[:1], place[1:2].exp()
    return rawt.concat([mean, spread, mean + spread * place[2:]])


def surprise(place):
    """Minus the log of the posterior density, but for a constant."""
    values = quantities(place)
    misses = (values[2:] - MEASURED) / ERRORS
    of_spread = (values[1] / PRIOR).square().log1p() - place[1]  # with the log of its Jacobian
    return of_spread + rawt.concat([place[:1], place[2:], misses]).square().sum() / 2


def proposal(place, speed, size):
    """Where the leapfrog steps lead, and the chance that this is accepted."""

    def leap(state, _):
        middle = state[0] + size / 2 * state[1]
        speed = state[1] - size * rawt.grad(surprise)(middle)
        return (middle + size / 2 * speed, speed), None

    (end, last), _ = rawt.scan(leap, (place, speed), length=LEAPS)
    gain = surprise(end) - surprise(place) + (last @ last - speed @ speed) / 2
    return end, rawt.where(gain.isnan(), 0, (-gain).clip(max=0).exp())


def chain(start, speeds, dice):
    """The draws after a warm-up that tunes the size of a leap, and their chances."""

    def step(state, row):
        (place, size), (speed, (jitter, coin), number) = state, row
        end, chance = proposal(place, speed, size * (0.5 + jitter))
        place = rawt.where(coin < chance, end, place)
        tuned = size * ((chance - AIM) / (number + 10) ** 0.5).exp()
        return (place, rawt.where(number < WARM_UP, tuned, size)), (quantities(place), chance)

    _, (draws, chances) = rawt.scan(step, (start, 0.3), (speeds, dice, rawt.arange(len(dice))))
    return draws[WARM_UP:], chances[WARM_UP:]


def sample(chains, draws, seed):
    """(chains, draws, quantities), and the chances."""
    generator, steps = rawt.random.Generator(seed), WARM_UP + draws
    starts = generator.uniform((chains, len(NAMES)), -2, 2)
    speeds = generator.normal((chains, steps, len(NAMES)))
    return rawt.jit(rawt.vmap(chain))(starts, speeds, generator.uniform((chains, steps, 2)))


def r_hat(draws):
    """Gelman and Rubin's ratio, which is near 1 if the chains agree."""
    within, between = draws.var(1, correction=1).mean(0), draws.mean(1).var(0, correction=1)
    return (1 - 1 / draws.shape[1] + between / within).sqrt()


def draw(path, draws, low, middle, high):
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(draws[:3, :200, 1].T.tolist(), linewidth=0.8)
    left.set(xlabel="first draws of the first chains", ylabel="spread, in points")
    reach = rawt.stack([middle - low, high - middle])[:, 2:].tolist()
    right.errorbar(middle[2:].tolist(), NAMES[2:], xerr=reach, fmt="o", label="posterior")
    right.plot(MEASURED, NAMES[2:], "x", label="measured")
    right.set(xlabel="effect in points: median, and 90% interval")
    right.invert_yaxis()
    right.legend()
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="numpy", help="numpy, torch, jax, dask or cupy")
    parser.add_argument("--device", help="such as cuda")
    parser.add_argument("--chains", type=int, default=8)
    parser.add_argument("--draws", type=int, default=2000, help="from each chain")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", default="schools.png", metavar="FILE")
    args = parser.parse_args()
    if min(args.chains, args.draws) < 2 or args.seed < 0:
        parser.error("--chains and --draws must be 2 or more, and --seed 0 or more")
    try:
        rawt.set_defaults(backend=args.backend, device=args.device)
    except rawt.BackendError as error:
        parser.error(str(error))
    draws, chances = sample(args.chains, args.draws, args.seed)
    bounds = draws.quantile([0.05, 0.5, 0.95], (0, 1))
    print("          median    90% interval  R-hat")
    for name, low, middle, high, ratio in zip(NAMES, *bounds.tolist(), r_hat(draws).tolist()):
        print(f"{name:<10}{middle:6.1f}  {low:5.1f} to {high:5.1f}  {ratio:5.3f}")
    try:
        draw(args.plot, draws, *bounds)
    except (OSError, ValueError) as error:
        parser.error(f"--plot: {error}")
    print(f"\nThe mean chance of a proposal was {chances.mean():.0%}. The plot is in {args.plot}")


if __name__ == "__main__":
    main()
