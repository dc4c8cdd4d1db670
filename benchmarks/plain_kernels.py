"""Twenty kernels in plain NumPy. This file does not know rawt."""

import numpy as np

# Physics


def heat_plate(u, steps):
    u = u.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


def gravity(positions, masses, softening):
    offsets = positions[np.newaxis, :, :] - positions[:, np.newaxis, :]
    distances = np.sqrt(np.sum(offsets**2, axis=-1) + softening**2)
    return np.sum(offsets * (masses / distances**3)[..., np.newaxis], axis=1)


def lennard_jones_energy(positions, box):
    offsets = positions[:, None] - positions
    offsets -= box * np.round(offsets / box)
    r = np.linalg.norm(offsets, axis=2)
    np.fill_diagonal(r, np.inf)
    return np.sum(np.triu(4 * (r**-12 - r**-6)))


def gray_scott(u, v, steps):
    def laplacian(z):
        return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z

    for _ in range(steps):
        reaction = u * v**2
        u = u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u)
        v = v + 0.08 * laplacian(v) + reaction - 0.1 * v
    return u, v


def lorenz_ensemble(state, dt, steps):
    def slope(s):
        x, y, z = s
        return np.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    for _ in range(steps):
        k1 = slope(state)
        k2 = slope(state + dt / 2 * k1)
        state = state + dt * k2
    return state


# Finance


def asian_option(noise, spot, strike, rate, volatility):
    dt = 1 / noise.shape[1]
    steps = (rate - volatility**2 / 2) * dt + volatility * np.sqrt(dt) * noise
    paths = spot * np.exp(np.cumsum(steps, axis=1))
    return np.exp(-rate) * np.mean(np.maximum(paths.mean(1) - strike, 0))


def american_puts(spots, strike, rate, volatility, steps):
    up = np.exp(volatility / np.sqrt(steps))
    chance = (np.exp(rate / steps) - 1 / up) / (up - 1 / up)
    prices = np.outer(spots, up ** np.arange(-steps, steps + 1, 2))
    values = np.maximum(strike - prices, 0)
    for _ in range(steps):
        prices = prices[:, 1:] / up
        held = np.exp(-rate / steps) * (chance * values[:, 1:] + (1 - chance) * values[:, :-1])
        values = np.maximum(held, strike - prices)
    return values[:, 0]


def drawdown_and_sharpe(prices):
    returns = np.diff(np.log(prices), axis=0)
    worst = np.max(1 - prices / np.maximum.accumulate(prices, axis=0), axis=0)
    return worst, np.sqrt(252) * returns.mean(axis=0) / returns.std(axis=0, ddof=1)


def bond_yields(flows, prices):
    years = np.arange(1, flows.shape[1] + 1)
    rates = np.full_like(prices, 0.05)
    for _ in range(6):
        present = flows * np.exp(-rates[:, None] * years)
        rates += (present.sum(axis=1) - prices) / np.dot(present, years)
    return rates


# Statistics


def kernel_regression(x, y, points, width):
    weights = np.exp(-0.5 * (np.subtract.outer(points, x) / width) ** 2)
    return weights.dot(y) / weights.sum(1)


def k_means(points, centres, steps):
    for _ in range(steps):
        distances = ((points[:, None, :] - centres) ** 2).sum(axis=2)
        members = np.argmin(distances, axis=1)[:, None] == np.arange(len(centres))
        centres = members.T @ points / np.maximum(members.sum(0), 1)[:, None]
    return centres


def gaussian_mixture(x, means, steps):
    spreads, shares = np.ones_like(means), np.ones(len(means)) / len(means)
    for _ in range(steps):
        densities = shares / spreads * np.exp(-((x[:, None] - means) ** 2) / (2 * spreads**2))
        memberships = densities / densities.sum(axis=1, keepdims=True)
        counts = memberships.sum(axis=0)
        means = np.einsum("nk,n->k", memberships, x) / counts
        spreads = np.sqrt(np.sum(memberships * (x[:, None] - means) ** 2, axis=0) / counts)
        shares = counts / len(x)
    return means, spreads, shares


def logistic_regression(features, labels, steps):
    design = np.column_stack([np.ones(len(features)), features])
    weights = np.zeros(design.shape[1])
    for _ in range(steps):
        chances = 1 / (1 + np.exp(-design @ weights))
        curvature = design.T @ (design * (chances * (1 - chances))[:, None])
        weights = weights + np.linalg.solve(curvature, design.T @ (labels - chances))
    return weights


# Signals


def spectrogram(signal, length):
    frames = np.lib.stride_tricks.sliding_window_view(signal, length)[:: length // 2]
    return 10 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(length))) ** 2 + 1e-12)


def demodulate(signal, frequency, taps):
    t = np.arange(len(signal))
    lowpass = np.sinc(0.1 * (np.arange(taps) - taps // 2)) * np.hamming(taps)
    in_phase = np.convolve(signal * np.cos(frequency * t), lowpass, mode="same")
    quadrature = np.convolve(signal * np.sin(frequency * t), lowpass, mode="same")
    return np.hypot(in_phase, quadrature)


def periodogram(times, values, frequencies):
    phases = 2 * np.pi * np.outer(frequencies, times)
    centred = values - np.mean(values)
    cosines, sines = np.cos(phases), np.sin(phases)
    return (cosines @ centred) ** 2 / np.sum(cosines**2, 1) + (sines @ centred) ** 2 / np.sum(
        sines**2, 1
    )


# Images


def sobel_edges(image):
    grey = np.pad(image @ [0.299, 0.587, 0.114], 1, mode="edge")
    across, down = grey[:, 2:] - grey[:, :-2], grey[2:] - grey[:-2]
    gx = across[:-2] + 2 * across[1:-1] + across[2:]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    strength = np.sqrt(gx**2 + gy**2)
    return np.clip(strength / strength.max(), 0.05, 1)


def bilateral_filter(image, radius, contrast):
    padded = np.pad(image, radius, mode="reflect")
    total, weight = np.zeros_like(image), np.zeros_like(image)
    rows, columns = image.shape
    for i in range(2 * radius + 1):
        for j in range(2 * radius + 1):
            shifted = padded[i : i + rows, j : j + columns]
            nearness = np.exp(-((i - radius) ** 2 + (j - radius) ** 2) / radius**2)
            w = nearness * np.exp(-(((shifted - image) / contrast) ** 2))
            total += w * shifted
            weight += w
    return total / weight


def denoise(image, steps):
    u = image.copy()
    for _ in range(steps):
        dy, dx = np.gradient(u)
        size = np.sqrt(dx**2 + dy**2 + 0.01)
        u += 0.02 * (np.gradient(dx / size, axis=1) + np.gradient(dy / size, axis=0) + image - u)
    return u


def rotate(image, angle):
    rows, columns = image.shape
    y, x = np.meshgrid(np.arange(rows) - rows / 2, np.arange(columns) - columns / 2, indexing="ij")
    sx = np.clip(np.cos(angle) * x + np.sin(angle) * y + columns / 2, 0, columns - 1.001)
    sy = np.clip(np.cos(angle) * y - np.sin(angle) * x + rows / 2, 0, rows - 1.001)
    i, j = np.floor(sy).astype(int), np.floor(sx).astype(int)
    top = image[i, j] * (j + 1 - sx) + image[i, j + 1] * (sx - j)
    bottom = image[i + 1, j] * (j + 1 - sx) + image[i + 1, j + 1] * (sx - j)
    return top * (i + 1 - sy) + bottom * (sy - i)


def kernels(scale=1.0):
    """Each kernel with its arguments. The scale of their sizes is 1 in the benchmark."""
    rng = np.random.default_rng(0)

    def n(size, least=4):
        return max(round(size * scale), least)

    def normal(*shape):
        return rng.normal(size=shape)

    def uniform(*shape):
        return rng.random(shape)

    lattice = np.indices((n(8, 2),) * 3).reshape(3, -1).T * 1.2
    features = normal(n(20_000, 200), 8)
    return [
        (heat_plate, uniform(n(500), n(500)), n(20, 2)),
        (gravity, normal(n(600), 3), uniform(n(600)), 0.1),
        (lennard_jones_energy, lattice + 0.1 * uniform(*lattice.shape), 9.6),
        (gray_scott, uniform(n(256), n(256)), 0.2 * uniform(n(256), n(256)), n(20, 2)),
        (lorenz_ensemble, normal(3, n(2000)), 0.01, n(50, 2)),
        (asian_option, normal(n(10_000), n(250)), 100.0, 95.0, 0.03, 0.2),
        (american_puts, 80 + 40 * uniform(n(500)), 100.0, 0.03, 0.2, n(60)),
        (drawdown_and_sharpe, np.exp(np.cumsum(0.01 * normal(n(2500), n(400)), axis=0))),
        (bond_yields, 1 + uniform(n(20_000), 30), 20 + 5 * uniform(n(20_000))),
        (kernel_regression, normal(n(2000)), normal(n(2000)), normal(n(1000)), 0.3),
        (k_means, normal(n(20_000), 4), normal(8, 4), n(5, 2)),
        (gaussian_mixture, 2 * normal(n(100_000)), np.array([-2.0, 0.0, 2.0]), n(5, 2)),
        (logistic_regression, features, 1.0 * (features[:, 0] > normal(len(features))), n(5, 2)),
        (spectrogram, normal(n(500_000, 64)), n(512, 8)),
        (demodulate, normal(n(500_000, 64)), 0.7, n(63, 5)),
        (periodogram, 100 * uniform(n(1000)), normal(n(1000)), 0.1 + uniform(n(1000))),
        (sobel_edges, uniform(n(1000), n(1000), 3)),
        (bilateral_filter, uniform(n(400), n(400)), n(2, 1), 0.3),
        (denoise, uniform(n(400), n(400)), n(10, 2)),
        (rotate, uniform(n(800), n(800)), np.array(0.3)),
    ]
