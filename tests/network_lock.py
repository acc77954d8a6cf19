"""Chromium aborts its requests when an interface comes or goes, so such tests take turns."""

import contextlib
import fcntl


@contextlib.contextmanager
def network_lock(tmp_path_factory, changes_links):
    """The file is above each worker's own folder, so all of them share it."""
    with (tmp_path_factory.getbasetemp().parent / "network.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX if changes_links else fcntl.LOCK_SH)
        yield
