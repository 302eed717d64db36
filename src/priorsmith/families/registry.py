"""The families that suit some data, and the plan for fitting one of them."""

from ..errors import InputError
from ..estimation.learn import Plan
from ..estimation.nonparametric.centred import CENTRED
from ..estimation.parametric import moments
from ..estimation.request import Request
from ..estimation.signs.safeguards import SignedMethod
from ..likelihoods import Likelihood
from .base import Family
from .catalogue import PARAMETRIC
from .default import Default
from .multivariate import VectorFamily
from .nonparametric import CentredMixture, Nonparametric
from .parametric import FamilyRecipe, ParametricFamily, UserFamily

METHODS = ("hierarchical", "ml2", *moments.METHODS)


def families_for(data: Likelihood) -> dict[str, Family]:
    """By name, the default first."""
    if data.event_shape:
        return {name: VectorFamily(name) for name in (Default.name, *data.families)}
    families = [
        Default(),
        *(ParametricFamily(PARAMETRIC[name], data.link) for name in data.families),
        *(CentredMixture(name) for name in CENTRED if data.additive),
        Nonparametric(),
    ]
    return {family.name: family for family in families}


def is_adaptive(asked: object) -> bool:
    """Of a family or its name, which is all that a saved file has, before any rows are seen."""
    return asked.adaptive if isinstance(asked, Family) else asked == Default.name


def make_plan(data: Likelihood, asked: object, method: str | None, request: Request) -> Plan:
    """Check that the data, the family, the method and the options go together."""
    family = _as_family(data, asked)
    method = _checked_method(data, family, method)
    plan = family.plan(method, request)._replace(adaptive=family.adaptive)
    if request.covariates:
        plan = plan._replace(linear=request.terms)
    if data.event_shape:
        return plan
    selected = request.selection not in (None, "none")
    if not data.signed:
        if selected or request.symmetric:
            option = "selection" if selected else "symmetric"
            raise InputError(f"{option} is for effects with a sign, and these are {data.noun}s")
        return plan
    corrects = family.corrects_selection(method)
    if selected and not corrects:
        raise InputError(f"selection needs a built-in likelihood method, such as ml2; not {method}")
    if request.selection != "none" and not data.has_tails:
        if selected:
            raise InputError(
                "selection needs each row's chance of being significant, and this likelihood is "
                "too far from normal to give it; Estimates gives it for t and Laplace errors"
            )
        corrects = False
    mirrored = _symmetric_plan(family, method, request)
    solve_symmetric = mirrored.solve if mirrored else None
    signed = SignedMethod(plan.solve, solve_symmetric, request, family.adaptive, corrects)
    return plan._replace(solve=signed, treatments=signed.treatments)


def _as_family(data: Likelihood, asked: object) -> Family:
    known = families_for(data)
    if isinstance(asked, str) and asked in known:
        return known[asked]
    if isinstance(asked, Family | FamilyRecipe) and not data.event_shape:
        return asked if isinstance(asked, Family) else UserFamily(asked)
    raise InputError(
        f"unknown family {asked!r}; for {type(data).__name__} there are {', '.join(known)}"
    )


def _checked_method(data: Likelihood, family: Family, method: str | None) -> str:
    if method is None or method in family.methods:
        return method or family.methods[0]
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; the methods are {', '.join(METHODS)}")
    able = [name for name, other in families_for(data).items() if method in other.methods]
    hint = f"; for {method}, name a family such as {' or '.join(able)}" if able else ""
    raise InputError(
        f"the {family.name} family is fitted by {' or '.join(family.methods)} alone{hint}"
    )


def _symmetric_plan(family: Family, method: str, request: Request) -> Plan | None:
    """The plan for rows whose signs are arbitrary, if these may be."""
    if not (request.symmetric or (request.scan and request.symmetric is None)):
        return None
    if (obstacle := family.against_symmetry(request)) is None:
        return family.plan(method, family.symmetric(request))
    if request.symmetric:
        raise InputError(f"symmetric holds the prior at 0, so it cannot go with {obstacle}")
    return None
