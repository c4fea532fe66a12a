"""What the node tests have in common."""

from fire_perception.nodes.base import ERROR

# Only an upper bound for a slow machine: nothing here is timed.
PATIENCE_S = 60
TRACKS, MAP = "fire_msgs/msg/FireTrackArray", "fire_msgs/msg/FireMap"


def wait(graph, done):
    assert graph.until(done, PATIENCE_S), "\n".join(map(graph.log, graph.processes))


def diagnosed(graph, words, level=ERROR):
    """Waits for a new diagnostic that holds the words."""
    reports = graph.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
    wait(
        graph,
        lambda: any(
            words in s.message and s.level == level for report in reports for s in report.status
        ),
    )


def fresh(graph, messages, count=1):
    """Waits for more messages, and gives the last."""
    before = len(messages)
    wait(graph, lambda: len(messages) >= before + count)
    return messages[-1]
