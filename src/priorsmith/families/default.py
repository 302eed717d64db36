"""The default: priors of many shapes, averaged by their evidence."""

from functools import partial

from ..estimation.learn import Plan
from ..estimation.predictors.default import auto
from ..estimation.request import Request
from ..estimation.thresholds import FLEXIBLE_FROM
from .base import Family


class Default(Family):
    name = "auto"
    methods = ("hierarchical",)
    adaptive = True

    def plan(self, method: str, request: Request) -> Plan:
        self.check(request, predictors=True)
        solve = partial(auto, request=request)
        return Plan(self.name, method, solve, together=FLEXIBLE_FROM, batch_rows=16_000)
