import pytest
import slurm


@pytest.fixture(scope="session")
def shared_cluster():
    if reason := slurm.why_unavailable():
        pytest.skip(reason)
    with slurm.running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.cancel_everything()
