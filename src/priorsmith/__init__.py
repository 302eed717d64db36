"""Build Bayesian priors from data or knowledge, use them, and check how much they mattered."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import display

__version__ = "0.2.0"

# Names load on first use, so that the command line starts without the numerics.
_HOMES = {
    "errors": "InputError",
    "distributions": "Distribution Mixture Normal Laplace StudentT Uniform Point HalfNormal "
    "Gamma Beta InverseGamma LogNormal LogitNormal Weibull Truncated Horseshoe Dirichlet LKJ",
    "distributions.joint": "JointPrior",
    "likelihoods": "Estimates Counts Proportions Variances TwoArms Custom",
    "bayes": "log_marginal posterior predictive",
    "api.fitting": "fit apply",
    "api.robustness": "posterior_range sensitivity",
    "api.approximation": "approximate",
    "results.comparison": "compare",
    "results.historical": "historical_prior",
    "results.result": "Result",
    "results.fit": "Fit",
    "decisions.totals": "Total",
    "decisions.differences": "difference",
    "decisions.planning": "plan",
    "results.sensitivity": "Sensitivity",
    "diagnostics": "Contaminated PosteriorRange calibration effective_sample_size robustify",
    "bayes.normal_sample": "normal_posterior NormalInverseGamma",
    "bayes.integrated": "Integrated",
    "distributions.multivariate": "MultivariateNormal",
    "likelihoods.vectors": "Vectors",
    "bayes.wishart": "NormalInverseWishart",
    "output.saved.files": "save load",
    "elicitation.parametric.elicit": "elicit pool",
    "elicitation.entropy.maxent": "maxent",
    "wavelets": "denoise denoise_with_band Denoised",
    "output.export.text": "export",
    "distributions.to_scipy": "to_scipy",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = list(_HOME_OF)

display.provide(
    to_pymc="output.export.live:to_pymc",
    to_numpyro="output.export.live:to_numpyro",
    plot_distribution="output.plots.priors:plot_distribution",
    plot_result="output.plots.results:plot_result",
    plot_outcomes="output.plots.vectors:plot_outcomes",
    summarise="output.words.summary:summarise",
    plot_bounds="output.plots.bounds:plot_bounds",
    plot_sensitivity="output.plots.bounds:plot_sensitivity",
    distribution_html="output.notebook:of_distribution",
    result_html="output.notebook:of_result",
    write_report="output.report.page:write_report",
    save="output.saved.files:save",
)

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from .api.approximation import approximate
    from .api.fitting import apply, fit
    from .api.robustness import posterior_range, sensitivity
    from .bayes.integrated import Integrated
    from .bayes.normal_sample import NormalInverseGamma, normal_posterior
    from .bayes.predictive import predictive
    from .bayes.rule import log_marginal, posterior
    from .bayes.wishart import NormalInverseWishart
    from .decisions.differences import difference
    from .decisions.planning import plan
    from .decisions.totals import Total
    from .diagnostics import (
        Contaminated,
        PosteriorRange,
        calibration,
        effective_sample_size,
        robustify,
    )
    from .distributions import (
        LKJ,
        Beta,
        Dirichlet,
        Distribution,
        Gamma,
        HalfNormal,
        Horseshoe,
        InverseGamma,
        Laplace,
        LogitNormal,
        LogNormal,
        Mixture,
        Normal,
        Point,
        StudentT,
        Truncated,
        Uniform,
        Weibull,
    )
    from .distributions.joint import JointPrior
    from .distributions.multivariate import MultivariateNormal
    from .distributions.to_scipy import to_scipy
    from .elicitation.entropy.maxent import maxent
    from .elicitation.parametric.elicit import elicit, pool
    from .errors import InputError
    from .likelihoods import Counts, Custom, Estimates, Proportions, TwoArms, Variances
    from .likelihoods.vectors import Vectors
    from .output.export.text import export
    from .output.saved.files import load, save
    from .results.comparison import compare
    from .results.fit import Fit
    from .results.historical import historical_prior
    from .results.result import Result
    from .results.sensitivity import Sensitivity
    from .wavelets import Denoised, denoise, denoise_with_band


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
