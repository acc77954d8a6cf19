from feature_extractor.compiled import _sources


def test_a_kernels_cache_depends_on_every_file_that_it_imports():
    names = {path.name for path in _sources("feature_extractor.flows.tracker")}
    assert {"tracker.py", "tcp.py", "patterns.py", "schema.py"} <= names
    assert "writers.py" not in names
