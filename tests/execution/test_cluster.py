"""A real scheduler and two worker processes, on loopback, give what one machine gives."""

import os
import signal
from functools import partial

import numpy as np
import polars as pl
import pytest

import priorsmith as ps
from priorsmith.cli import main

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")
cluster = pytest.importorskip("priorsmith.execution.engines.cluster")
pytestmark = pytest.mark.usefixtures("batches")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "silence_logs": 50}
    with (
        distributed.LocalCluster(
            host="127.0.0.1", dashboard_address="127.0.0.1:0", **options
        ) as own,
        distributed.Client(own) as client,
    ):
        yield client


def test_a_dask_frame_gives_a_lazy_table(client, effects, agree):
    table = effects().with_columns(site=pl.int_range(6000) // 2900)
    frame = table.to_pandas().set_axis(range(10, 6010))
    lazy = ps.fit(dd.from_pandas(frame, npartitions=4), "normal", by="site").table()
    assert isinstance(lazy, dd.DataFrame) and lazy.npartitions == 4
    found = lazy.compute()
    assert found.index.equals(frame.index)
    agree(pl.from_pandas(found), ps.fit(table, "normal", by="site").table())


def test_results_stay_with_rows_whose_order_is_not_repeatable(client, effects):
    frame = dd.from_pandas(effects(200).to_pandas(), npartitions=2)
    shuffled = frame.map_partitions(lambda rows: rows.sample(frac=1))
    found = ps.apply(ps.Normal(0, 1), shuffled).table().compute()
    expected = found["beta"] / (1 + found["se"] ** 2)
    assert found["posterior_mean"].to_numpy() == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize("partitions", [1, 3])
def test_rows_with_no_results_leave_the_types_alike(client, effects, partitions):
    frame = effects(90).to_pandas()
    frame.loc[60:, "beta"] = None
    lazy = ps.apply(ps.Normal(0, 2), dd.from_pandas(frame, npartitions=partitions)).table(
        extra="rank"
    )
    found = lazy.compute()
    assert found["verdict"].isna().sum() == found["rank"].isna().sum() == 30


@pytest.mark.parametrize(
    ("options", "out"),
    [
        ({"by": "site"}, "out.parquet"),
        ({"covariates": "x"}, "out.csv.gz"),
        ({"family": "normal", "method": "ml2", "covariates": "x"}, "parts/"),
        ({"within": "site"}, "out.parquet"),
    ],
)
def test_groups_and_covariates_run_there(client, tmp_path, effects, agree, batches, options, out):
    batches(700, bucket=1000)
    x, site = np.random.default_rng(1).normal(size=2100), np.maximum(np.arange(2100) // 300, 3)
    table = effects(2100).with_columns(pl.col("beta") + x + site, x=x, site=site)
    table.write_parquet(source := tmp_path / "in.parquet")
    ps.fit(source, cluster=client.scheduler.address, **options).write(f"{tmp_path}/{out}")
    read = pl.read_csv if "csv" in out else pl.read_parquet
    agree(read(tmp_path / out), ps.fit(source, **options).table())


def test_workers_merge_many_summaries_and_know_their_sizes(client, monkeypatch):
    monkeypatch.setattr(cluster, "_MOST_MERGED", 3)
    engine = cluster.Cluster()
    kept = engine.keep(engine.map(partial(np.full, 10_000), range(10)))
    assert (engine.total(kept, np.add, "Adding") == 45).all()
    assert sum(size >= 80_000 for size in client.nbytes(summary=False).values()) >= 10


def test_the_command_survives_a_killed_worker(client, tmp_path, effects, agree):
    class KillsItsWorker(distributed.WorkerPlugin):
        """The first worker to finish its 25th task dies on the spot, with all that it holds."""

        def __init__(self, marker):
            self.marker, self.finished = marker, 0

        def transition(self, key, start, finish, **details):
            self.finished += start == "executing"
            if self.finished == 25 and not self.marker.exists():
                self.marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    table, source, out = effects(), tmp_path / "in.csv", tmp_path / "out.csv"
    table.write_csv(source)
    client.register_plugin(KillsItsWorker(tmp_path / "killed"))
    assert main(["fit", str(source), "--cluster", client.scheduler.address, "--out", str(out)]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "out.csv", "killed"}
    agree(pl.read_csv(out), ps.fit(table).table())
