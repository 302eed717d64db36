"""Built-in parametric priors, each centred at 0 on the link scale for covariates to move."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from .. import distributions as d
from ..estimation.parametric.hyperparameters import SCALE, SD, Centre, Hyperparameter, Parametric
from ..estimation.sample import DataScale
from ..numerics.arrays import FloatArray
from ..numerics.links import LOG, LOGIT

_HUGE = 1e14  # stands in for an infinite shape, concentration or df while searching

SHAPE = Hyperparameter("shape", "spread", power=-1)
WEIGHT = Hyperparameter("weight", "share", high=1.0, typical=lambda _: 0.5)
DF = Hyperparameter("df", "tail", low=1.0, power=-1, typical=lambda _: 8.0)
CONCENTRATION = Hyperparameter(
    "concentration", "spread", power=-1, gain=lambda f: expit(f.origin) * expit(-f.origin)
)


def _wide(scale: FloatArray, data_scale: DataScale) -> FloatArray:
    return np.maximum(scale, 1e-7 * data_scale.resolution[:, None])


def _spike_and(slab: Callable[..., d.Distribution]) -> Callable[..., d.Distribution]:
    def build(data_scale: DataScale, weight: FloatArray, **values: FloatArray) -> d.Distribution:
        return d.Mixture.join([1 - weight, weight], [d.Point.of(0.0), slab(data_scale, **values)])

    return build


def _normal(data_scale: DataScale, sd: FloatArray) -> d.Distribution:
    return d.Normal.of(0.0, sd)


def _laplace(data_scale: DataScale, scale: FloatArray) -> d.Distribution:
    return d.Laplace.of(0.0, _wide(scale, data_scale))


def _student_t(data_scale: DataScale, scale: FloatArray, df: FloatArray) -> d.Distribution:
    return d.StudentT.of(np.minimum(df, _HUGE), 0.0, _wide(scale, data_scale))


def _horseshoe(data_scale: DataScale, scale: FloatArray) -> d.Distribution:
    return d.Horseshoe.of(0.0, _wide(scale, data_scale)).as_normals()


def _gamma(data_scale: DataScale, shape: FloatArray) -> d.Distribution:
    return d.Gamma.of(*[np.minimum(shape, _HUGE / data_scale.resolution[:, None] ** 2)] * 2)


def _inverse_gamma(data_scale: DataScale, shape: FloatArray) -> d.Distribution:
    return d.InverseGamma.of(*_gamma(data_scale, shape).parameters.values())


def _beta(data_scale: DataScale, concentration: FloatArray) -> d.Distribution:
    most = _HUGE / (data_scale.resolution**2 * CONCENTRATION.gain(data_scale))[:, None]
    return d.Beta.of(*[np.minimum(concentration, most) / 2] * 2)


def _textbook(name: str, kind: Any, derived: Callable, **typical: Callable) -> Parametric:
    plain = tuple(Hyperparameter(key, "plain", typical=guess) for key, guess in typical.items())

    def build(data_scale: DataScale, **values: FloatArray) -> d.Distribution:
        return kind.of(*(values[key] for key in typical))

    return Parametric(name, build, plain, centre=None, derived=derived)


def _guess_shape(data_scale: DataScale) -> FloatArray:
    return data_scale.unit**-2


NORMAL = Parametric("normal", _normal, (SD,), derived=lambda sd, **_: {"variance": sd**2})
LAPLACE = Parametric(
    "laplace", _laplace, (SCALE,), derived=lambda scale, **_: {"sd": 2**0.5 * scale}, peaked=True
)
STUDENT_T = Parametric("student-t", _student_t, (SCALE, DF), peaked=True)
HORSESHOE = Parametric("horseshoe", _horseshoe, (SCALE,), Centre(free=False), peaked=True)
POINT_NORMAL, POINT_LAPLACE = (
    Parametric(
        name, _spike_and(slab), (spread, WEIGHT), Centre(free=False), peaked=True, spiked=True
    )
    for name, slab, spread in (("point-normal", _normal, SD), ("point-laplace", _laplace, SCALE))
)
GAMMA = Parametric(
    "gamma",
    _gamma,
    (SHAPE,),
    Centre(link=LOG),
    lambda mean, shape, **_: {"rate": shape / mean, "sd": mean / np.sqrt(shape)},
    alternative=_textbook(
        "gamma",
        d.Gamma,
        lambda shape, rate: {"mean": shape / rate, "sd": np.sqrt(shape) / rate},
        shape=_guess_shape,
        rate=lambda data_scale: _guess_shape(data_scale) * np.exp(-data_scale.origin),
    ),
)
BETA = Parametric(
    "beta",
    _beta,
    (CONCENTRATION,),
    Centre(link=LOGIT),
    lambda mean, concentration, **_: {
        "a": mean * concentration,
        "b": (1 - mean) * concentration,
        "sd": np.sqrt(mean * (1 - mean) / (concentration + 1)),
    },
    alternative=_textbook(
        "beta",
        d.Beta,
        lambda a, b: {"mean": a / (a + b), "concentration": a + b},
        a=lambda data_scale: _guess_shape(data_scale) / expit(-data_scale.origin),
        b=lambda data_scale: _guess_shape(data_scale) / expit(data_scale.origin),
    ),
)
INVERSE_GAMMA = Parametric(
    "inverse-gamma",
    _inverse_gamma,
    (SHAPE,),
    Centre("harmonic_mean", LOG),
    lambda harmonic_mean, shape, **_: {"scale": harmonic_mean * shape, "df": 2 * shape},
    alternative=_textbook(
        "inverse-gamma",
        d.InverseGamma,
        lambda shape, scale: {"harmonic_mean": scale / shape, "df": 2 * shape},
        shape=_guess_shape,
        scale=lambda data_scale: _guess_shape(data_scale) * np.exp(data_scale.origin),
    ),
)
LOG_NORMAL = Parametric("log-normal", lambda f, sd: d.LogNormal.of(0.0, _wide(sd, f)), (SD,))
LOGIT_NORMAL = Parametric("logit-normal", lambda f, sd: d.LogitNormal.of(0.0, _wide(sd, f)), (SD,))

PARAMETRIC = {
    family.name: family
    for family in (
        *(NORMAL, LAPLACE, STUDENT_T, HORSESHOE, POINT_NORMAL, POINT_LAPLACE),
        *(GAMMA, INVERSE_GAMMA, LOG_NORMAL, BETA, LOGIT_NORMAL),
    )
}
