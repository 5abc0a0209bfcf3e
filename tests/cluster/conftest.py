"""Real processes, on a real PostgreSQL."""

from contextlib import closing

import pytest

from stoker import Stoker
from tools.cluster_trial import Cluster


@pytest.fixture
def cluster(postgres_url, tmp_path):
    with closing(Cluster(tmp_path, postgres_url)) as cluster:
        yield cluster


@pytest.fixture
def observer(postgres_url):
    """Reads the state, whichever processes are alive."""
    with Stoker("sandbox", postgres_url) as stoker:
        yield stoker
