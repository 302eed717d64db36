"""The default with predictors: priors that follow covariates, weighed against the plain one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...numerics.arrays import BoolArray, present
from ..coding import Term, linear_design, slope_names
from ..model_average.averaging import average
from ..nodes import Solution, blended
from ..request import Request
from ..sample import Sample, TrainingSet, collinear
from . import endogeneity, precision
from .averaging import LEAST_SHARE, Plain, averaged
from .basis import PRECISION, Curves
from .model_frame import ModelFrame, smooth_curves
from .regression import Regression

MOST_ROWS = 500_000  # that curves are learnt from
_EXACT_ROWS = 4000
_SCREENED_ROWS = 20_000
_CURVES_FROM, _CURVES_FULLY = 16, 28  # rows; with fewer, covariates have straight lines
_OUTLYING = 100.0  # times the bulk of a covariate: a range that would decide a slope alone


def auto(training: TrainingSet, request: Request) -> Solution:
    """The default. Of several groups, those that need predictors are marked to be fitted apart."""
    return (_with_terms if request.terms else _without_terms)(Plain(training, request))


def _without_terms(plain: Plain) -> Solution:
    training = plain.training
    belief = np.zeros(len(training.data_scale.count))
    if _may_follow_precision(plain):
        sample = _keeping_precision(training, training.rough, _SCREENED_ROWS)
        if (belief := precision.reliability(sample, training.data_scale)).any():
            belief = belief * precision.screen(sample, training.data_scale, plain.prior)
    if len(belief) > 1 or not belief[0]:
        return replace(plain.solution, apart=belief > 0 if belief.any() else None)
    binned = training.sample(_EXACT_ROWS, thinned=False, halved=True)
    return _regressed(plain, _keeping_precision(training, binned, MOST_ROWS), [], belief[0])


def _with_terms(plain: Plain) -> Solution:
    training, request, terms = plain.training, plain.request, plain.request.terms
    count, pooled = training.data_scale.count, any(term.pooled for term in terms)
    sample = training.gathered(np.inf if pooled else MOST_ROWS)
    curved = np.clip((count - _CURVES_FROM) / (_CURVES_FULLY - _CURVES_FROM), pooled, 1)
    if (curved < 1).any():
        curved = np.where(_suit_lines(sample, terms), curved, 1)
    if not curved.any():
        return average(*as_lines(training, request))
    if len(count) > 1:
        return Solution([], {}, log_evidence=0 * count, apart=curved > 0)
    curves, belief = smooth_curves(sample, terms), 0.0
    if _may_follow_precision(plain):
        belief = precision.reliability(sample, training.data_scale, curves)[0]
    found = _regressed(plain, sample, curves, belief)
    if curved[0] == 1:
        return found
    return blended([curved[0], 1 - curved[0]], [found, average(*as_lines(training, request))])


def _regressed(plain: Plain, sample: Sample, curves: Sequence[Curves], belief: float) -> Solution:
    """On these curves; and on the precision too, which has at most the share `belief`."""
    terms = plain.request.terms

    def solve(own: Sequence[Curves]) -> tuple[Solution, Regression]:
        return averaged(ModelFrame.of(sample, plain.training.data_scale, terms, own), plain)

    def without_precision() -> Solution:
        return solve(curves)[0] if terms else plain.solution

    if not (belief and (curve := precision.curve(sample, terms))):
        return without_precision()
    found, best = solve([*curves, curve])
    if not any(own.precision for own in found.nodes):
        return found
    endogenous, notes = endogeneity.probability(best) if best.probability(PRECISION) else (0.0, [])
    if (share := belief * (1 - endogenous)) < 1 - LEAST_SHARE:
        found = blended([share, 1 - share], [found, without_precision()])
    return replace(found, notes=[*found.notes, *notes])


def _may_follow_precision(plain: Plain) -> bool:
    """A cut at a significance threshold would make any estimates seem to follow their se."""
    data = plain.training.data
    return plain.request.follow_precision and not data.selected and data.log_se is not None


def _keeping_precision(training: TrainingSet, binned: Sample, most: float) -> Sample:
    """The binned rows, unless binning loses their precision, as it does a sample's size."""
    if training.rows is None or binned.data.precision_column == training.data.precision_column:
        return binned
    return training.gathered(most)


def as_lines(training: TrainingSet, request: Request) -> tuple[TrainingSet, Request]:
    """A few rows with a straight line for each covariate, as a parametric family has them."""
    sample = present(training.rows)
    design = linear_design(request.terms, present(sample.columns))
    sample = replace(sample, covariates=np.nan_to_num(design))
    return replace(training, rows=sample), replace(request, covariates=slope_names(request.terms))


def _suit_lines(sample: Sample, terms: Sequence[Term]) -> BoolArray:
    """The groups that have no missing or outlying values, and rows enough for the slopes."""
    design = linear_design(terms, present(sample.columns))
    known = np.nan_to_num(design)
    low, high = np.quantile(known, [0.15, 0.85], axis=1, method="nearest")
    outlying = (np.ptp(known, axis=1) > _OUTLYING * (high - low)) & (high > low)
    unsuited = np.isnan(design).any(axis=(1, 2)) | outlying.any(axis=1)
    roomy = sample.weights.sum(axis=1) > 2 * design.shape[-1]
    return roomy & ~unsuited & ~collinear(replace(sample, covariates=known))
