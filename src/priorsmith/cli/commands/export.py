import priorsmith as ps

from ..parsing import Language, parse_distribution


def export(prior: str, /, *, to: Language, name: str | None = None, smooth: bool = False) -> None:
    """Print a prior as code for PyMC, NumPyro, Stan or brms.

    Example: priorsmith export prior.json --to stan --name effect

    Parameters
    ----------
    prior
        A saved prior or fit, or a prior typed as in "normal(0, 2)".
    to
        The language.
    name
        The parameter's name (theta); for brms, a class (b) or a coefficient.
    smooth
        Export the nearest short mixture, with its error, in place of a prior that has point
        masses, no formula or over 30 components.
    """
    print(ps.export(parse_distribution(prior), to, name, smooth), end="")
