"""What runs beside the worker, each in a thread, for the sensors that this worker owns.

`notifier` tells people of new incidents. `context_watcher` tells sensors of changed files.
"""
