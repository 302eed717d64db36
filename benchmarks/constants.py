"""Where the default's constants come from: python benchmarks/constants.py [SECTION ...]

shapes         Derives each shape from the distribution that it stands for, in closed form or by EM.
probabilities  Derives the candidates' prior probabilities by simulation, from an even start.
sceptic        Derives the sceptic's odds, which keep svalue honest on few rows.
safeguards     Only checks the rest: what is lost when each is taken away.

The shipped shapes and probabilities are older than this script, which does not reproduce them digit
for digit. It prints what it derives beside them, and measures what the difference costs. The true
priors that it learns from are not the twelve of honesty.py, which serve as its test.
"""

import sys
from contextlib import nullcontext
from unittest import mock

import numpy as np
from harness import heading, show
from scipy import optimize, special, stats
from true_priors import EFFECTS, estimates, normals

import priorsmith as ps
from priorsmith.bayes.describe import s_values
from priorsmith.estimation.model_average import candidates
from priorsmith.estimation.model_average.evidence import CandidateModel
from priorsmith.estimation.nodes import NodePriors, RowDesign
from priorsmith.estimation.request import Request
from priorsmith.estimation.sample import Sample, TrainingSet
from priorsmith.estimation.signs import caution

SHAPES = candidates.SMOOTH + candidates.WITH_NULLS
LEVELS = (np.arange(4000) + 0.5) / 4000


# Shapes


def nearest_mixture(target, offsets, widths):
    """The normal mixture nearest to a distribution in Kullback-Leibler distance, with variance 1.

    It is EM on the target's quantiles. Components that start at offset 0 all together stay there.
    """
    x = target.ppf(LEVELS)
    x = (x - x.mean()) / x.std()
    offsets, widths = np.array(offsets, float), np.array(widths, float)
    weights, moving = np.full(len(widths), 1 / len(widths)), offsets.any()
    for _ in range(500):
        shares = weights[:, None] * stats.norm.pdf(x, offsets[:, None], widths[:, None])
        shares /= shares.sum(axis=0)
        weights, mass = shares.mean(axis=1), shares.sum(axis=1)
        offsets = shares @ x / mass * moving
        widths = np.sqrt((shares * (x - offsets[:, None]) ** 2).sum(axis=1) / mass)
    return weights, offsets, widths


def two_humps(separation):
    """Equal humps, this many of their own sds apart."""
    width = 1 / np.hypot(1, separation / 2)
    return [0.5, 0.5], np.array([-0.5, 0.5]) * separation * width, [width, width]


def peak(share, ratio):
    """A narrow bell with this share, and the rest this many times as wide."""
    width = 1 / np.sqrt(share + (1 - share) * ratio**2)
    return [share, 1 - share], [0, 0], [width, ratio * width]


def even_bell(width):
    """Three bumps with a normal's first five moments: the Gauss-Hermite rule, widened."""
    offset = np.sqrt(3 * (1 - width**2))
    return [1 / 6, 2 / 3, 1 / 6], [-offset, 0, offset], [width] * 3


def divergence(first, second):
    """Kullback-Leibler, in nats, from the first mixture to the second."""
    x = np.linspace(-40, 40, 16001)

    def density(weights, offsets, widths):
        each = stats.norm.pdf(x[:, None], np.array(offsets), np.array(widths))
        return each @ weights / np.sum(weights) + 1e-300

    p, q = density(*first), density(*second)
    return np.trapezoid(p * np.log(p / q), x)


def derived_shapes():
    """What each shipped shape stands for, what that gives, and the shape itself."""
    centred, spread = ([0] * 3, [0.5, 1, 2]), ([-1, 0, 1], [0.5] * 3)
    smooth, slab = candidates.SMOOTH, candidates.WITH_NULLS[3]
    return [
        ("Student's t on 3.5 df", nearest_mixture(stats.t(3.5), *centred), smooth[1]),
        ("Student's t on 3 df", nearest_mixture(stats.t(3), *centred), smooth[2]),
        ("80% in a peak a seventh as wide", peak(0.8, 7), smooth[3]),
        ("Humps 6 sd apart", two_humps(6), smooth[4]),
        ("Uniform", nearest_mixture(stats.uniform(), *spread), smooth[5]),
        ("Gamma with shape 1.5", nearest_mixture(stats.gamma(1.5), *spread), smooth[6]),
        ("Normal, from bumps of 0.6", even_bell(0.6), candidates.EVEN_BELL),
        ("Logistic, for real effects", nearest_mixture(stats.logistic(), [0, 0], [0.5, 2]), slab),
    ]


def on_shapes():
    def listed(parts):
        parts = sorted((m, s, w / np.sum(parts[0])) for w, m, s in zip(*parts, strict=True) if w)
        return "; ".join(f"{w:.2f} N({m + 0:.2f}, {s:.2f})" for m, s, w in parts)

    heading("Shapes", "shape", "stands for", "derived", "shipped", "nats apart")
    for meaning, derived, shape in derived_shapes():
        apart = f"{divergence(derived, shape[2:5]):.3f}"
        show(shape.name, meaning, listed(derived), listed(shape[2:5]), apart)


# Probabilities

TRAINING = {
    "normal, narrow": ps.Normal(0.5, 0.5),
    "normal": ps.Normal(-1, 1.3),
    "normal, wide": ps.Normal(0, 3),
    "Laplace": ps.Laplace(0, 1),
    "heavy": normals([0.7, 0.25, 0.05], [1, 1, 1], [0.6, 1.5, 5]),
    "peaked": normals([0.8, 0.2], [0, 0], [0.3, 2]),
    "flat": ps.Uniform(-1, 3),
    "humps": normals([0.4, 0.6], [-1.5, 1.5], [0.7, 0.7]),
    "skewed": normals([0.5, 0.35, 0.15], [0, -1, -3], [0.3, 0.7, 1.5]),
    "40% null": ps.Mixture([0.4, 0.6], [ps.Point(0), ps.Normal(0, 2)]),
    "75% null, one-sided": ps.Mixture([0.75, 0.25], [ps.Point(0), ps.Normal(-2, 1)]),
    "95% null": ps.Mixture([0.95, 0.05], [ps.Point(0), ps.Normal(0, 4)]),
}
SIZES, ROWS = (8, 30, 200), 2400


def by_candidate(prior, size, seed):
    """All that an average of the candidates needs, so that any probabilities can be tried."""
    theta, data = estimates(prior, ROWS, np.random.default_rng([seed, size]))
    tables = np.arange(ROWS) // size
    index = np.arange(ROWS).reshape(-1, size)
    training = TrainingSet(Sample(data[index], np.ones(index.shape)))
    evidence, answers = [], []
    request = Request()
    for make in candidates.smooth_candidates, candidates.null_candidates:
        every = make(training.data, training.data_scale)
        for i, shape in enumerate(own for own in every.shapes if own in SHAPES):
            chosen = np.arange(len(every.shapes))[:, None] == i
            alone = every._replace(
                log_probabilities=np.where(chosen, every.log_probabilities, -np.inf)
            )
            model = CandidateModel.of(alone, training, request)
            integrals = model.integrals(np.full(len(index), -np.inf))
            own = model.log_evidence(integrals)[i]
            priors = NodePriors(model.nodes(integrals, own), data.link, RowDesign(tables))
            posterior = priors.posterior(data, np.arange(ROWS))
            evidence.append(own - np.log(shape.prior_probability))
            answers.append([posterior.mean() - theta, posterior.cdf(theta), posterior.below(theta)])
    oracle = np.mean((ps.posterior(data, prior).mean() - theta) ** 2)
    return np.array(evidence), np.array(answers).reshape(len(SHAPES), 3, -1, size), oracle


def judged(cells, log_probabilities, softness=0.0):
    """Each cell's coverage, and its squared error over the oracle's."""
    found = []
    for evidence, answers, oracle in cells:
        weights = special.softmax(evidence + log_probabilities[:, None], axis=0)
        error, at_most, below = np.einsum("kt,katn->atn", weights, answers)
        room = np.log(np.maximum(np.minimum(at_most, 1 - below), 1e-9) / 0.025)
        covered = special.expit(room / softness) if softness else room > 0
        found.append([covered.mean(), np.mean(error**2) / oracle])
    return np.array(found).T


def on_probabilities():
    """Least error on average, at a price for each cell that covers under 95%."""
    learn, test = (
        [by_candidate(p, size, first + i) for i, p in enumerate(priors.values()) for size in SIZES]
        for priors, first in ((TRAINING, 100), (EFFECTS, 200))
    )
    kinds = [(s.weights, tuple(np.abs(s.offsets)), s.widths) for s in SHAPES]
    twins = np.array([kinds.index(kind) for kind in kinds])  # mirror images share a probability

    def loss(free):
        coverage, error = judged(learn, free[twins], softness=0.15)
        shortfall = np.mean(np.maximum(0.95 - coverage, 0) ** 2)
        return np.mean(np.log(error)) + 200 * shortfall + 1e-4 * free @ free

    free = optimize.minimize(loss, np.zeros(len(SHAPES)), options={"maxiter": 40}).x
    shipped = np.array([shape.prior_probability for shape in SHAPES])
    options = {
        "even": np.full(len(SHAPES), 1 / len(SHAPES)),
        "derived": special.softmax(free[twins]),
        "shipped": shipped / shipped.sum(),
    }
    heading("Prior probabilities", "shape", "derived", "shipped")
    for name in dict.fromkeys(shape.name for shape in SHAPES):
        own = np.array([shape.name == name for shape in SHAPES])
        show(name, *(f"{options[key][own].sum():.3f}" for key in ("derived", "shipped")))
    names = ("probabilities", "on the training priors", "on the twelve")
    heading("Lowest coverage / mean error over the oracle's", *names)
    for name, probabilities in options.items():
        scores = (judged(cells, np.log(probabilities)) for cells in (learn, test))
        show(name, *(f"{c.min():.3f} / {np.exp(np.log(e).mean()):.3f}" for c, e in scores))


# The sceptic


def many_tables(prior, size, rows, seed):
    rng = np.random.default_rng([seed, size])
    theta = prior.rvs(rows // size * size, rng)
    return theta, ps.Estimates(rng.normal(theta), 1), np.arange(len(theta)) // size


def on_sceptic():
    """The least odds at which 7% of the calls are wrong, if 90% of effects are null."""
    heading("The sceptic's prior odds", "rows", "wrong without it", "derived", "shipped")
    sparse = ps.Mixture([0.9, 0.1], [ps.Point(0), ps.Normal(0, 3)])
    for size in (3, 5, 8, 13, 20, 32):
        theta, data, tables = many_tables(sparse, size, 40_000, 300)
        fit, shipped = ps.fit(data, by=tables), caution.sceptic_odds(size)
        above, below = fit.posterior.sf(0), fit.posterior.below(0)
        learnt = fit.fitted_prior.caution

        def wrong(odds, rows=(theta, data, tables, above, below), learnt=learnt, shipped=shipped):
            theta, data, tables, above, below = rows
            sceptic = learnt.sceptic * odds / shipped
            sceptic /= (sceptic - learnt.sceptic).sum(axis=1, keepdims=True) + 1
            own = learnt._replace(sceptic=sceptic)
            called = (
                s_values(own.lfsr(1 - np.maximum(above, below), data, tables), None, tables) < 0.05
            )
            return np.mean((theta * (above - below))[called] <= 0)

        least = next((odds for odds in np.geomspace(0.05, 10, 56) if wrong(odds) <= 0.07), np.inf)
        show(size, f"{wrong(1e-9):.1%}", f"{least:.2f}", f"{shipped:.2f}")


# Safeguards


def on_safeguards():
    def even(shapes, frame):
        return np.array([[shape.prior_probability] for shape in shapes]) + 0 * frame.count

    def half_cauchy(prior, log_scale):
        relative = np.exp(log_scale) / prior.unit
        return np.log(2 / np.pi * relative / (1 + relative**2))

    def no_halo(frame):
        return 0 * frame.count + 1e-9, frame.resolution

    def plain_nulls(data, frame):
        return candidates.WITH_NULLS

    priors = EFFECTS | {"nearly null": normals([0.9, 0.1], [0, 0], [0.4, 3])}
    checks = [
        ("A hyperprior that vanishes at 0", "ScalePrior.log_density", half_cauchy, 8, "normal"),
        ("Short tails fade with rows", "smooth_probabilities", even, 500, "narrow"),
        (
            "Sparse shapes need rows",
            "null_probabilities",
            even,
            8,
            "normal",
        ),
        ("A halo about the atom", "halo", no_halo, 60, "near-null"),
        ("A wider halo", "with_nulls", plain_nulls, 2000, "nearly null"),
    ]
    heading("Coverage with and without each safeguard", "safeguard", "table", "with", "without")
    for title, name, without, size, prior in checks:
        theta, data = estimates(priors[prior], size * (24_000 // size), np.random.default_rng(400))
        cells = []
        for patch in (nullcontext(), mock.patch(f"{candidates.__name__}.{name}", without)):
            with patch:
                fit = ps.fit(data, by=np.arange(len(theta)) // size)
            low, high = fit.posterior.interval(0.95)
            cells.append(f"{np.mean((low <= theta) & (theta <= high)):.3f}")
        show(title, f"{size} rows, {prior}", *cells)


if __name__ == "__main__":
    for section in sys.argv[1:] or ("shapes", "probabilities", "sceptic", "safeguards"):
        globals()[f"on_{section}"]()
