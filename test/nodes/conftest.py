from contextlib import closing

import pytest

from fire_tracking.devtools.nodes.graph import Graph


@pytest.fixture
def graph(tmp_path, monkeypatch):
    """Real nodes in processes of their own, over real DDS, on a private domain and in a
    namespace.
    """
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    with closing(Graph("uav")) as graph:
        yield graph
