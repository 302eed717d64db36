"""Build Bayesian priors from data or knowledge, use them, and check how much they mattered."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that the command line starts without the numerics.
_HOMES = {
    "errors": "InputError",
    "distributions": "Distribution Mixture Normal Laplace StudentT Uniform Point HalfNormal "
    "Gamma Beta InverseGamma LogNormal LogitNormal",
    "likelihoods": "Estimates Counts Proportions Variances Custom",
    "bayes": "log_marginal posterior predictive",
    "api": "fit apply compare Fit Result",
    "api.forecasts": "historical_prior",
    "api.totals": "Total",
    "api.sensitivity": "posterior_range sensitivity Sensitivity",
    "robustness": "Contaminated PosteriorRange calibration effective_sample_size robustify",
    "bayes.nuisance": "normal_posterior NormalInverseGamma",
    "likelihoods.integrated": "Integrated",
    "distributions.multivariate": "MultivariateNormal",
    "likelihoods.vectors": "Vectors",
    "bayes.wishart": "NormalInverseWishart",
    "output.saved": "save load",
    "distributions.weibull": "Weibull",
    "elicitation": "approximate elicit maxent pool",
    "wavelets": "denoise denoise_with_band Denoised",
    "output.export": "export to_scipy",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = list(_HOME_OF)

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from .api import *  # noqa: F403
    from .api.sensitivity import Sensitivity, posterior_range, sensitivity  # noqa: F401
    from .api.totals import Total  # noqa: F401
    from .bayes import *  # noqa: F403
    from .bayes.nuisance import NormalInverseGamma, normal_posterior  # noqa: F401
    from .distributions import *  # noqa: F403
    from .distributions.weibull import Weibull  # noqa: F401
    from .elicitation import *  # noqa: F403
    from .errors import *  # noqa: F403
    from .likelihoods import *  # noqa: F403
    from .likelihoods.integrated import Integrated  # noqa: F401
    from .output.export import *  # noqa: F403
    from .robustness import *  # noqa: F403
    from .wavelets import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
