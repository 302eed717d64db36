"""The column names that people and programs use for each role."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

# For each role, tiers of names in falling order of certainty, as `plain` spells them. The role's
# own name outranks them all. A loose name such as limma's B counts only when nothing better does.
_TIERS = {
    "estimate": (
        "est beta betahat effectsize yi te log2foldchange logfoldchange logfoldchanges logfc "
        "log2fc lfc avglog2fc avglogfc coef coefficient logor lnor logrr lnrr loghr lnhr "
        "logoddsratio logriskratio loghazardratio logodds smd hedgesg cohensd pointestimate "
        "effectestimate estimates parameterestimate",
        "effect lift uplift difference diff meandifference meandiff md es slope delta improvement "
        "percentchange relativelift",
        "b y x mi mean average value",
    ),
    "ratio": (
        "or oddsratio hr hazardratio hazratio rr riskratio relativerisk rateratio irr expcoef expb "
        "expest oddsratioest aor ahr",
    ),
    "se": (
        "standarderror stderr stderror sterr sterror sei sete lfcse logorse selogor selnor selogrr "
        "seloghr sebeta betase sebetahat secoef sem robuststderr robustse",
        "sigma",
    ),
    "sampling_variance": ("vi samplingvar varbeta", "variance var v"),
    "sd": ("std stdev stddev standarddeviation sdi",),
    "size": ("n ni samplesize count nobs", "users"),
    "df": ("dof degreesoffreedom dfresidual residualdf dftotal dferror dendf",),
    "lower": (
        "cilower lowerci cilow lowci conflow cil cilb cilo lci lcl lowercl lowerlimit lowerbound "
        "confidencelower lowerconfidencelimit orlower hrlower rrlower asymplcl cistart lowerwaldcl "
        "hrlowercl confidenceintervallower confidenceintervallow",
        "low lo lb ll l lwr",
    ),
    "upper": (
        "ciupper upperci cihigh highci confhigh cir ciu ciub cihi uci ucl uppercl upperlimit "
        "upperbound confidenceupper upperconfidencelimit orupper hrupper rrupper asympucl ciend "
        "upperwaldcl hruppercl confidenceintervalupper confidenceintervalhigh",
        "high hi ub ul u upr",
    ),
    "z": ("zscore zstat zvalue zval zstatistic zratio",),
    "t": ("tstat tvalue tval tstatistic tscore tratio",),
    "p": (
        "pvalue pval pvals prz prt pz pt probt probz probchisq prchisq pvalnominal pwald sig "
        "pboltlmminf",
    ),
    "neg_log10_p": ("log10p neglog10pvalue mlog10p minuslog10p",),
    "pearson_r": ("correlation ri cor corr", "r rho"),
    "successes": (
        "success hits conversions converted resp responders responses clicks tumours tumors wins "
        "positives correct made events event deaths death cases xi",
        "count k r x y h",
    ),
    "trials": (
        "atbats visitors patients rats attempts impressions users sessions visits subjects "
        "participants randomized randomised samplesize tested games ni",
        "n total size ab views",
    ),
    "count": (
        "counts events event deaths death cases claims accidents observed failures xi",
        "k x y",
    ),
    "exposure": (
        "personyears pyears persontime patientyears policyyears timeatrisk population expected ti",
        "time pop e",
    ),
    "variance": ("s2 samplevariance var variances sigma2",),
    "weights": ("frequency freq",),
    # These have no flag. They only check the columns above.
    "statistic": ("stat teststat teststatistic waldstat waldstatistic",),
    "chi_square": ("chisq chi2 lr lrt f fvalue wald waldchisq waldchisquare",),
    "level": ("ci conflevel confidence confidencelevel cilevel",),
}
_RANKS = {
    role: {name: rank for rank, tier in enumerate(tiers, 1) for name in tier.split()}
    | {role.replace("_", ""): 0}
    for role, tiers in _TIERS.items()
}

LOOSE_NAMES = ("b", "y", "x", "k", "r", "h", "mi", "mean", "average", "value")
_RATIOS = {
    "odds ratio": "or oddsratio oddsratioest aor odds",
    "hazard ratio": "hr hazardratio hazratio ahr",
    "risk ratio": "rr riskratio relativerisk",
    "rate ratio": "irr rateratio",
}
_LOG2 = "log2foldchange logfoldchanges logfc log2fc lfc avglog2fc"
_ASIDE = re.compile(r"\s[(\[][^)\]]*[)\]]\s*$")
_LEVEL = re.compile(r"(?<![0-9])(50|68|80|89|90|95|99)(?![0-9])")
_PERCENTILES = {  # R, statsmodels and Stata
    "lower": ("2.5%", "[0.025", "[95%conf.", "min95"),
    "upper": ("97.5%", "0.975]", "interval]", "max95"),
}
_ADJUSTED = re.compile(
    r"p(val(ue)?s?)?(adj.*|fdr|bh|bonf.*|holm|corr.*)|(adj(usted)?|fdr|bonf.*)p(val(ue)?)?"
    r"|fdr|q(val(ue)?)"
)
_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_LABEL_WORDS = (
    "id year yr unit group grp row index number no ref study trial test experiment week day month "
    "pos position chr chrom"
)
_SURE_IN_A_SET = ("var", "es", "effect", "lift", "slope", "mean", "md")  # though loose alone
_OF_A_CONTRAST = ("estimate", "ratio", "se", "sampling_variance", "lower", "upper", "t", "z", "p")


@lru_cache(maxsize=1 << 16)
def plain(name: str) -> str:
    """Without case, spaces, punctuation or a trailing unit: 'Std. Error (mm)' is stderror."""
    name = unicodedata.normalize("NFKC", name).casefold().replace("β", "beta")
    name = _ASIDE.sub("", name)
    return "".join(filter(str.isalnum, name))


@lru_cache(maxsize=1 << 16)
def ranks_of(name: str) -> dict[str, int]:
    """The roles that a name may mean, and how surely: 0 is surest."""
    key, aside = plain(name), "".join(_ASIDE.findall(name)).lower()
    found = {role: ranks[key] for role, ranks in _RANKS.items() if key in ranks}
    for side, percentiles in _PERCENTILES.items():
        if name.replace(" ", "").lower() in percentiles:
            found[side] = 1
        elif (rank := _RANKS[side].get(_LEVEL.sub("", key))) is not None:
            found[side] = rank
    if aside and "tail" not in aside:  # "p (adjusted)" is something else
        found.pop("p", None)
    if "log" in aside or "ln" in aside:  # and so is "OR (log)"
        found.pop("ratio", None)
    if "(-" in name:  # exp(-coef)
        return {}
    if is_expected(name):
        found.setdefault("exposure", 2)
    return found


def is_adjusted_p(name: str) -> bool:
    return bool(_ADJUSTED.fullmatch("".join(filter(str.isalnum, name.casefold()))))


def is_expected(name: str) -> bool:
    """Whether a name is that of an expected count, such as expected_deaths."""
    rest = re.sub("^expected|expected$|^exp", "", key := plain(name))
    return key in ("e", "expected") or (rest != key and _RANKS["count"].get(rest, 2) < 2)


def is_label(name: str) -> bool:
    """Whether a column of numbers only says which row this is."""
    return not plain(name) or plain(name).endswith(tuple(_LABEL_WORDS.split()))


def ratio_named(name: str) -> str | None:
    """The sort of ratio in a name such as OR or logHR."""
    key = re.sub("^(log|ln)", "", plain(name))
    return next((ratio for ratio, names in _RATIOS.items() if key in names.split()), None)


def is_log2(name: str) -> bool:
    return plain(name) in _LOG2.split()


def level_in(name: str) -> float | None:
    """The confidence level in a name such as L95 or 'lower (90%)'."""
    found = _LEVEL.search(name)
    return int(found[1]) / 100 if found else None


def contrast_columns(columns: Iterable[str]) -> dict[str, dict[str, str]]:
    """Sets of columns that share part of a name, as Coef.age and t.age do, by that part.

    The part may be the estimate's whole name, as in slope and slope_se.
    """
    whole = {plain(column): column for column in columns}
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    titles: dict[str, str] = {}
    for column in whole.values():
        parts = sorted(
            _parts(column, whole), key=lambda part: (plain(part[2]) in whole, len(part[1]))
        )
        if parts:
            role, _, title = parts[-1]
            sets[titles.setdefault(plain(title), title)].setdefault(role, column)
    for title, roles in sets.items():
        if (own := whole.get(plain(title))) and roles.keys().isdisjoint(("estimate", "ratio")):
            meanings = ranks_of(own) or {"estimate": 0}
            roles |= {role: own for role in ("estimate", "ratio") if role in meanings}
    return {title: roles for title, roles in sets.items() if _is_complete(roles)}


def _parts(name: str, whole: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each way to read a name as a role's and a title: the role, its name there, and the title."""
    if numbered := re.fullmatch(r"([yv])(\d+)i", name):  # metafor's y1i and v1i
        yield "estimate" if numbered[1] == "y" else "sampling_variance", name, numbered[2]
    cuts = [
        (name[: c.start()], name[c.end() - c[0].endswith("(") :]) for c in _BOUNDARY.finditer(name)
    ]
    cuts += [(tail, head) for head, tail in cuts]
    # With no mark between them, the title must be a column's whole name, as in selogHR.
    cuts += [(name[:i], whole[plain(name[i:])]) for i in (2, 3, 5) if plain(name[i:]) in whole]
    for word, title in cuts:
        ranks = ranks_of(word) if plain(title) else {}
        for role in filter(ranks.__contains__, _OF_A_CONTRAST):
            if ranks[role] < 2 or plain(word) in _SURE_IN_A_SET:
                yield role, word, title


def _is_complete(roles: dict[str, str]) -> bool:
    of_mean = "mean" in plain(roles.get("estimate", ""))  # whose variance may be its values'
    spreads = roles.keys() & ({"se"} if of_mean else {"se", "sampling_variance", "t", "z", "p"})
    return bool(
        roles.keys() & {"estimate", "ratio"} and (spreads or {"lower", "upper"} <= {*roles})
    )
