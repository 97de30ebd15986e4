"""A real two-node Ray cluster on loopback."""

import pytest

from flapbench.benchmark.sweep.progress import Progress
from tests.support import outcome, run_tiny, write_plugin

pytest.importorskip("ray")


def test_losing_a_node_midway_gives_the_same_results_as_a_local_run(folder, monkeypatch):
    from ray.cluster_utils import Cluster as Nodes

    from flapbench.benchmark.executors.cluster import Cluster, kept_to_this_machine

    (folder / "code").mkdir()
    (folder / "code" / "rates.py").write_text("DROPOUT = 0.1\n")
    dropout = "out = nn.functional.dropout(out, rates.DROPOUT, self.training)"
    plugin = write_plugin(folder / "code" / "mine.py", dropout, "import rates\n")
    sweep = {"models": ["mine", "dlinear"], "seeds": [1, 2], "plugins": plugin}
    sweep |= {"protocol": "auto", "overrides": {"split.folds": 1, "train.max_steps": 8}}
    local = run_tiny("local", **sweep)

    with kept_to_this_machine():
        node = {"num_cpus": 1, "object_store_memory": 100 << 20}
        nodes = Nodes(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        doomed, reported = [nodes.add_node(**node)], set()

        def kill_once_both_nodes_train(_, job, share):
            reported.add(job)
            if len(reported) > 1 and doomed:
                nodes.remove_node(doomed.pop(), allow_graceful=False)

        def began(self, job, resumed, began=Progress.began):
            for path in (folder / "code").glob("*.py"):  # no node can read the plugin
                path.unlink()
            began(self, job, resumed)

        monkeypatch.setattr(Cluster, "slice_seconds", 0)
        monkeypatch.setattr(Progress, "advanced", kill_once_both_nodes_train)
        monkeypatch.setattr(Progress, "began", began)
        try:
            remote = run_tiny("remote", **sweep, ray=nodes.address, workers=None)
        finally:
            nodes.shutdown()
    assert not doomed
    assert {each.record.machine.workers for each in remote} == {2}
    assert list(map(outcome, remote)) == list(map(outcome, local))
