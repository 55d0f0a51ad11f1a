import pytest

from tests.support.dask_cluster import DaskCluster
from tests.support.running import world_in

pytest.importorskip("distributed")


@pytest.fixture
def world(tmp_path):
    with world_in(tmp_path) as made:
        yield made


@pytest.fixture
def cluster(tmp_path):
    (tmp_path / "dask").mkdir()
    with DaskCluster(tmp_path / "dask") as made:
        yield made
