"""How each column was read, in sentences, and the scale that follows."""

from ..io.table import Table
from ..likelihoods.effect_scale import OBSERVED_OVER_EXPECTED, PLAIN, EffectScale
from .consistency.agreement import Agreement
from .effects.values import is_percent
from .forms import Chosen
from .matching.names import is_expected, is_log2, plain, ratio_named

_MEANINGS = {
    "se": "the standard error",
    "sampling_variance": "the sampling variance, so the standard error is its square root",
    "sd": "the standard deviation of single values, so the standard error is sd / sqrt(size)",
    "size": "the sample size",
    "z": "a z statistic, so the standard error is |estimate / z|",
    "t": "a t statistic, so the standard error is |estimate / t|",
    "statistic": "a Wald statistic, so the standard error is |estimate / statistic|",
    "p": "a two-sided p-value, from which the standard error is recovered",
    "neg_log10_p": "-log10 of a two-sided p-value, from which the standard error is recovered",
    "df": "the degrees of freedom",
    "pearson_r": "a correlation, fitted as Fisher's z",
    "successes": "the number of successes",
    "trials": "the number of trials",
    "count": "the count of events",
    "variance": "a sample variance",
    "weights": "the number of units that the row stands for",
}
SIZE_OF_Z = EffectScale("unsigned", "z statistic")


def scale_of(kind: str, columns: Chosen, how: Agreement | None) -> EffectScale:
    """The scale of data that are not a contrast of arms."""
    if kind == "counts" and is_expected(str(columns.get("exposure"))):
        return EffectScale("plain", OBSERVED_OVER_EXPECTED)
    if how is None:
        scales = {"correlations": EffectScale("fisher-z", "correlation"), "p-values": SIZE_OF_Z}
        return scales.get(kind, PLAIN)
    if ratio := columns.get("ratio") or how.beside_ratio:
        return EffectScale("log", ratio_named(str(ratio)) or "ratio")
    name = str(columns["estimate"])
    if plain(name).startswith(("log", "ln")) and (ratio := ratio_named(name)):
        return EffectScale("log", ratio)
    return EffectScale("log2", "fold change") if is_log2(name) else PLAIN


def column_sentences(
    table: Table, kind: str, columns: Chosen, how: Agreement | None, scale: EffectScale
) -> list[str]:
    meanings = _MEANINGS | _particular(kind, columns, how, scale) | (how.meanings if how else {})
    if kind == "estimates":
        meanings["df"] += ", so errors follow a t distribution"
    said = []
    for role, name in columns.items():
        meaning = meanings.get(role, f"the {role.replace('_', ' ')}")
        if isinstance(name, str):
            percent = ", with 1% read as 0.01" if is_percent(table, name) else ""
            said.append(f"{name!r} is {meaning}{percent}.")
        else:
            every = "" if role == "df" and how and how.df_from else "In every row, "
            said.append(
                f"{every}{name:{'.3g' if how and role in how.meanings else 'g'}} is {meaning}."
            )
    if how and how.moderated and "df" in columns:
        said.append("The errors are moderated already, and are used as they are.")
    return said


def _particular(
    kind: str, columns: Chosen, how: Agreement | None, scale: EffectScale
) -> dict[str, str]:
    if kind == "p-values":
        alone = "a two-sided p-value, fitted as the size of a z statistic whose sign is unknown"
        return {"p": alone, "neg_log10_p": f"-log10 of {alone}"}
    if scale.mark:
        return {"exposure": "the expected count, so each row's ratio to it is judged against 1"}
    if how is None:
        return {r: f"a {r} statistic: an estimate with standard error 1" for r in ("z", "t")}
    level = f"{how.level * 100:g}%" if isinstance(how.level, float) else ""
    at = "" if level else f", at the level in {how.level!r}"
    found = {s: " ".join(f"the {s} {level} limit{at}".split()) for s in ("lower", "upper")}
    if "ratio" in columns:
        found["ratio"] = f"the {scale.effect}, fitted on the log scale"
        found["se"] = "the standard error of its log"
    elif scale.ratio:
        found["estimate"] = f"the {scale}"
    return found
