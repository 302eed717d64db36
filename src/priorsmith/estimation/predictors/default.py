"""The default with predictors: priors that follow covariates, weighed against the plain one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...numerics.threads import computing
from ..coding import linear_design, slope_names
from ..model_average.averaging import average
from ..nodes import Solution, blended
from ..request import Request
from ..sample import Sample, TrainingSet
from . import model_frame, precision
from .averaging import LEAST_SHARE, Plain, averaged
from .basis import PRECISION, Curves
from .model_frame import ModelFrame
from .regression import Regression

MOST_ROWS = 500_000  # that curves are learnt from
_EXACT_ROWS = 4000
_SCREENED_ROWS = 20_000
_CURVES_FROM, _CURVES_FULLY = 16, 28  # rows; with fewer, covariates have straight lines


def auto(training: TrainingSet, request: Request) -> Solution:
    """The default. Of several groups, those that need predictors are marked to be fitted apart."""
    count = training.data_scale.count
    if not request.terms:
        plain = Plain(training, request)
        heed = np.zeros(len(count))
        if _may_follow(training, request):
            sample = _with_precision(training, _SCREENED_ROWS)
            if (heed := precision.reliability(sample, training.data_scale)).any():
                heed = heed * precision.screen(sample, training.data_scale, plain.prior)
        if len(count) > 1 or not heed[0]:
            return replace(plain.solution, apart=heed > 0 if heed.any() else None)
        return _with_predictors(plain, heed[0])

    curved = np.clip((count - _CURVES_FROM) / (_CURVES_FULLY - _CURVES_FROM), 0, 1)
    if (curved < 1).any():
        curved = np.where(
            model_frame.suit_lines(training.gathered(np.inf), request.terms), curved, 1
        )
        if not curved.any():
            return average(*as_lines(training, request))
    if len(count) > 1:
        return Solution([], {}, log_evidence=0 * count, apart=curved > 0)
    found = _with_predictors(Plain(training, request))
    if curved[0] == 1:
        return found
    return blended([curved[0], 1 - curved[0]], [found, average(*as_lines(training, request))])


def as_lines(training: TrainingSet, request: Request) -> tuple[TrainingSet, Request]:
    """A few rows with a straight line for each covariate, as a parametric family has them."""
    sample = training.gathered(np.inf)
    design = linear_design(request.terms, model_frame.columns_of(sample))
    sample = replace(sample, covariates=np.nan_to_num(design))
    return replace(training, rows=sample), replace(request, covariates=slope_names(request.terms))


def _may_follow(training: TrainingSet, request: Request) -> bool:
    """A cut at a significance threshold would make any estimates seem to follow their se."""
    data = training.data
    return request.follow_precision and not data.selected and data.log_se is not None


def _with_precision(training: TrainingSet, most: float, fine: bool = False) -> Sample:
    """The binned rows, unless binning loses their precision, as it does a sample's size."""
    binned = training.sample(_EXACT_ROWS, thinned=False, halved=True) if fine else training.working
    if training.rows is None or binned.data.precision_column == training.data.precision_column:
        return binned
    return training.gathered(most)


def _with_predictors(plain: Plain, heed: float = 0.0) -> Solution:
    """With no terms, `heed` is the share of belief that the precision may have."""
    training, request, terms = plain.training, plain.request, plain.request.terms
    grouping = [i for i, term in enumerate(terms) if term.pooled]
    most = np.inf if grouping else MOST_ROWS
    sample = training.gathered(most) if terms else _with_precision(training, most, fine=True)
    data_scale, curves = training.data_scale, model_frame.smooth_curves(sample, terms)
    factors = model_frame.factors_of(sample, terms, grouping)

    def solve(own: Sequence[Curves]) -> tuple[Solution, Regression]:
        with computing():
            return averaged(ModelFrame.of(sample, data_scale, own, factors), plain)

    def without_precision() -> Solution:
        return solve(curves)[0] if terms else plain.solution

    if terms and _may_follow(training, request):
        heed = precision.reliability(sample, data_scale, curves)[0]
    if not (heed and (curve := model_frame.precision_curve(sample, terms))):
        return without_precision()
    found, leader = solve([*curves, curve])
    if not any(own.precision for own in found.nodes):
        return found
    doubt, notes = precision.doubt(leader) if leader.probability(PRECISION) else (0.0, [])
    if (share := heed * (1 - doubt)) < 1 - LEAST_SHARE:
        found = blended([share, 1 - share], [found, without_precision()])
    return replace(found, notes=[*found.notes, *notes])
