"""The running service. Start at `worker`, the one loop.

`ingest` appends messages to the `log`. A `sensor` applies them with its `detector` and says what
happened in documents, which the `store` keeps for the `api` and the `console`. `state` defines
all that is stored, and `outputs` all that other programs read.
"""
