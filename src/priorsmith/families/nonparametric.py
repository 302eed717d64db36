"""Families that are any mixture of simple components, so that only the weights are learnt."""

from dataclasses import dataclass
from functools import partial

from ..estimation.learn import Plan
from ..estimation.nonparametric.centred import centred_mixture
from ..estimation.nonparametric.npmle import nonparametric
from ..estimation.request import Request
from .base import Family


class Nonparametric(Family):
    """Atoms anywhere."""

    name = "nonparametric"

    def plan(self, method: str, request: Request) -> Plan:
        self.check(request, points=True)
        return Plan(self.name, method, partial(nonparametric, request=request))


@dataclass(frozen=True)
class CentredMixture(Family):
    """Normals or uniforms about one centre, which is 0 unless it is fixed elsewhere or freed."""

    name: str = "scale-mixture"

    def plan(self, method: str, request: Request) -> Plan:
        self.check(request, ["mean"])
        return Plan(self.name, method, partial(centred_mixture, self.name, request=request))
