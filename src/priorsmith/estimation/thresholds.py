"""The row counts at which a fit changes how it computes, in one place.

Each trades exactness for time where the difference is far below the rows' own noise, so no answer
jumps at one. Counts at which a model fades in are beside that model.
"""

FLEXIBLE_FROM = 64  # up to here, the default fits groups side by side, with no flexible prior
FEW_ROWS = 128  # up to here, parametric fits take groups side by side, and use their finest grids
SKETCH_FROM = 150  # a search for where to start sees a rough few points
MANY_ROWS = 400  # a centre's posterior is close to normal, and sums need double precision
BIN_FROM = 1000  # integrals are over binned rows
EXACT_UP_TO = 10_000  # mixture weights are fitted to the rows themselves
POLISH_UP_TO = 20_000  # ML-II finishes on the rows themselves
NORMAL_FROM = 20_000  # a sharp hyperposterior is taken as normal
HALVED_UP_TO = 300_000  # a flexible prior needs only two points for each bin
