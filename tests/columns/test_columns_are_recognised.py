import subprocess
import sys

import numpy as np
import pytest
from cyclopts import App
from numpy.testing import assert_allclose
from shared_data import shared_path

from priorsmith.cli.inputs import ColumnOptions
from priorsmith.columns.deciding import observe
from priorsmith.errors import InputError
from priorsmith.io.reading import read_table
from priorsmith.likelihoods import Counts, Estimates, Proportions, Variances

# In each, the first row has estimate 0.5 and se 0.25, so z = 2 and p = 0.0455.
P, OR = "0.04550026", "1.6487213"
PROGRAMS = {
    "DESeq2": f'"","baseMean","log2FoldChange","lfcSE","stat","pvalue","padj"\n'
    f'"g1",10,0.5,0.25,2,{P},0.2\n"g2",0,NA,NA,NA,NA,NA\n',
    "limma": '"logFC" "CI.L" "CI.R" "AveExpr" "t" "P.Value" "adj.P.Val" "B"\n'
    '"g1" 0.5 -0.1 1.1 7 2 0.09 0.3 -4\n',
    "edgeR": f",logFC,logCPM,LR,PValue,FDR\ng1,0.5,5,4,{P},0.3\n",
    "metafor vi": "trial,tpos,tneg,cpos,cneg,yi,vi\n1,4,119,11,128,0.5,0.0625\n",
    "metafor sei": "yi,vi,sei,zi\n0.5,0.0625,0.25,2\n",
    "GWAS-SSF": "chromosome\teffect_allele\tbeta\tstandard_error\t"
    f"effect_allele_frequency\tp_value\n1\tT\t0.5\t0.25\t#NA\t{P}\n1\tA\t#NA\t#NA\t#NA\t#NA\n",
    "GWAS-SSF ratio": f"beta\todds_ratio\tstandard_error\n#NA\t{OR}\t0.25\n",
    "GWAS-SSF no se": "beta\tstandard_error\tneg_log_10_p_value\n0.5\t#NA\t1.3419861\n",
    "PLINK 2 linear": "#CHROM\tPOS\tID\tA1\tTEST\tOBS_CT\tBETA\tSE\tT_STAT\tP\tERRCODE\n"
    f"1\t10\t.\tT\tADD\t500\t0.5\t0.25\t2\t{P}\t.\n1\t11\t.\tT\tADD\t500\t.\t.\t.\t.\tCONST\n",
    "PLINK 2 logistic": "#CHROM\tOR\tLOG(OR)_SE\tL95\tU95\tZ_STAT\tP\n"
    f"1\t{OR}\t0.25\t1\t2.7\t2\t{P}\n",
    "PLINK 1": f" CHR   SNP  A1      OR    SE   P \n   1   rs1   T {OR}  0.25  {P} \n",
    "REGENIE": "CHROM GENPOS ID A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA\n"
    "1 10 rs1 0.2 500 ADD 0.5 0.25 4 1.34 NA\n",
    "METAL": "MarkerName\tAllele1\tFreq1\tEffect\tStdErr\tP-value\tDirection\tHetChiSq\tHetDf\n"
    f"rs1\tt\t0.2\t0.5\t0.25\t{P}\t+?-\t1.2\t2\n",
    "broom": f"term,estimate,std.error,statistic,p.value\nx,0.5,0.25,2,{P}\n",
    "R summary": f'"","Estimate","Std. Error","z value","Pr(>|z|)"\n"x",0.5,0.25,2,{P}\n',
    "coxph": f",coef,exp(coef),se(coef),z\nx,0.5,{OR},0.25,2\n",
    "statsmodels limits": ",coef,[0.025,0.975]\nx,0.5,0.010009,0.989991\n",
    "Stata ratio": f"Odds ratio,Std. err.,z\n{OR},0.4121803,2\n",
    "words": "Study,Effect Size,Standard Error (log scale),Weight\nA,0.5,0.25,12.5\n",
    "capitals": "ESTIMATE,SE\n0.5,0.25\n",
    "90% limits": "estimate,lower_90,upper_90\n0.5,0.0887866,0.9112134\n",
    "hazard ratio": "HR,95% CI lower,95% CI upper\n1.6487213,1.0100593,2.6912103\n",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_programs_output_needs_no_flag(observed, program):
    data = observed(PROGRAMS[program]).data
    assert_allclose([data.estimate[0], data.se[0]], [0.5, 0.25], rtol=1e-6)
    assert data.df is None
    assert np.isnan(data.estimate[1:]).all()


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        *((name, "estimate se") for name in ("prostate", "bcg", "placebo_as", "asos_ab", "woba")),
        ("gwas_bmi", "estimate se"),
        ("efron_morris", "hits at_bats"),
        ("batting_seasons", "hits at_bats"),
        ("rat_tumours", "tumours rats"),
        ("norberg", "deaths exposure"),
    ],
)
def test_real_tables_need_no_flag_and_lose_no_row(name, columns):
    result = observe(read_table(shared_path(f"{name}.csv")))
    assert list(result.columns.values()) == columns.split()
    assert not result.notes


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("conversions,visitors", Proportions),
        ("Responders,Patients", Proportions),
        ("events,n", Proportions),
        ("events,exposure", Counts),
        ("cases,person-years", Counts),
        ("count,frequency", Counts),
        ("id,count", Counts),
        ("s2,df", Variances),
        ("variance,df", Variances),
        ("y,sigma", Estimates),
        ("estimate,variance", Estimates),
        ("Zscore,Weight", Estimates),
    ],
)
def test_the_names_decide_the_kind_of_data(observed, header, kind):
    assert type(observed(f"{header}\n2,10\n3,12\n").data) is kind


@pytest.mark.parametrize(
    ("header", "advice", "roles"),
    [
        ("beta,logFC,se", "--estimate beta", {"estimate": "beta"}),
        ("estimate,se,se", "--se se", {"se": "se_2"}),
        ("beta,OR,se", "--estimate beta --se se .* or --ratio OR", {"ratio": "OR"}),
        ("events,n,exposure", "--trials n .* or --count events", {"exposure": "exposure"}),
        ("estimate,variance,df", "--sampling-variance .* or --variance", {"variance": "variance"}),
        ("mean,variance,n", "--sampling-variance variance", {"sampling_variance": "variance"}),
        ("estimate,sd,n", "--sd sd --size n or --se sd", {"se": "sd"}),
        ("estimate,sd,other", "name it with --se", {"se": "sd"}),
        ("id,claims,policies", "--exposure .* --weights", {"weights": "policies"}),
        ("estimate,t,other", "looks like a time", {"t": "t"}),
        ("x,y,z", "choose one|--estimate", {"estimate": "x"}),
        ("beta,p (adjusted),other", "no column for --se", {"z": "other"}),
        ("OR (log),se,other", "no column for --estimate", {"estimate": "OR (log)"}),
        ("beta,padj,other", "no column for --se", {"z": "other"}),
        ("first,second,third", "Name them with --estimate", {"estimate": "first", "se": 1}),
    ],
)
def test_a_doubtful_table_names_the_flag_that_settles_it(observed, header, advice, roles):
    text = f"{header}\n1,2,5\n2,3,7\n3,4,9\n"
    with pytest.raises(InputError, match=advice):
        observed(text)
    assert observed(text, **roles).columns.items() >= roles.items()


def test_the_reading_tells_a_variance_from_a_standard_error(observed):
    result = observed("yi,vi\n1,0.25\n")
    assert result.data.se[0] == 0.5
    assert result.sentences[1].startswith("'vi' is the sampling variance")


def test_df_gives_t_errors_only_where_nothing_else_claims_it(observed):
    assert observed("estimate,se,df\n3,1,4\n").data.df[0] == 4
    beside_a_variance = observed("estimate,se,s2,df\n3,1,5,4\n")
    assert beside_a_variance.data.df is None
    assert "--df df gives t errors" in beside_a_variance.sentences[-1]
    assert observed("estimate,se,s2,df\n3,1,5,4\n", df="df").data.df[0] == 4


def test_only_frequencies_become_weights(observed):
    assert observed("estimate,se,weights\n1,1,3\n").columns["weights"] == "weights"
    for text in ("estimate,se,weights\n1,1,3.5\n", "beta,se,freq\n1,1,1\n", "z,Weight\n1,500\n"):
        assert "weights" not in observed(text).columns


def test_a_number_serves_for_every_row_unless_a_column_has_that_name(observed):
    data = observed("x,1\n3,7\n4,8\n", estimate="X", se="1", df="4").data
    assert (data.se.tolist(), data.df.tolist()) == ([7, 8], [4, 4])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"se": "stderr_"}, "no column 'stderr_'. It has 'hits', 'at_bats'"),
        ({"trials": "at_bat"}, "Did you mean 'at_bats'"),
        ({"se": 1, "trials": 5}, "--se and --trials cannot be used together"),
        ({"estimate": "hits", "se": -1}, "--se -1: "),
        ({"trials": [1, 2]}, "must name a column or be one number"),
        ({"estimate": "hits", "p": "0.05"}, "--p names a column"),
        ({"effect": "lift"}, "compares two arms"),
        ({}, r"row 2 \(line 3\), column 'hits'"),
    ],
)
def test_errors_speak_of_the_users_own_columns(observed, roles, message):
    with pytest.raises(InputError, match=message):
        observed("hits,at_bats\n1,20\n25,20\n", **roles)


def test_the_options_reach_the_library_as_keywords():
    app = App(result_action="return_value")

    defaults = ColumnOptions()

    @app.default
    def command(*, columns: ColumnOptions = defaults):
        return columns.keywords()

    options = ["--se", "1", "--sampling-variance", "vi", "--decimal", ","]
    assert app(options) == {"se": "1", "sampling_variance": "vi", "decimal": ","}


def test_options_and_atomic_writes_load_without_polars():
    code = (
        "import sys, priorsmith.cli.inputs; assert 'numpy' not in sys.modules;"
        "from priorsmith.io.atomic import atomic_path; assert 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_counts_under_unknown_names_are_offered_both_ways(observed):
    text = "ward,discharges,readmissions\na,120,9\nb,45,7\nc,300,21\n"
    with pytest.raises(InputError, match="--successes readmissions --trials discharges") as error:
        observed(text)
    assert "--count readmissions --exposure discharges" in str(error.value)
    assert "--successes discharges" not in str(error.value)


def test_an_estimate_with_its_limits_in_one_cell_is_named(observed):
    with pytest.raises(InputError, match="holds several numbers in each cell"):
        observed("year,HR (95% CI)\n2001,0.74 (0.60-0.90)\n2005,1.10 (0.85-1.42)\n")
