import re

from fire_tracking.devtools.nodes import latency_bench


def test_a_flight_outlives_every_fault_and_its_results_read_back(firetrack):
    said = firetrack("bench", "soak", "--frames", 600, "--parts", 1).out
    assert {"camera", "disk", "output", "pose"} <= set(re.findall(r"\w+", said.split("by:")[1]))
    published, read = map(int, re.search(r"boxes: (\d+) .* (\d+) read", said).groups())
    assert read > 0.98 * published > 0
    mapped, kept = map(int, re.search(r"Fires: (\d+) .* (\d+) read", said).groups())
    assert kept >= mapped > 0


def test_the_latency_benchmark_hears_tracks_from_a_driver(firetrack, clip, monkeypatch):
    monkeypatch.setattr(latency_bench, "WAYS", {"driven": (True, 10)})
    row = firetrack("bench", "latency", clip, "--seconds", 2).out.splitlines()[-1].split("|")
    assert (row[1].strip(), int(row[4]) > 0) == ("driven", True)
