from flowgauge.feature_extractor.base.kernel_cache import _sources


def test_a_kernels_cache_depends_on_every_file_that_it_imports():
    names = {path.name for path in _sources("flowgauge.feature_extractor.flows.tracker")}
    assert {"tracker.py", "tcp.py", "patterns.py", "schema.py"} <= names
    assert "writers.py" not in names
