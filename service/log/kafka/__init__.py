"""The log in Kafka. Start at `log`, which is the worker's side, and at `topics`.

Input goes through `publisher`, `inbox` and `decoding`. A step is committed by `journal`, and
`view_copier` copies the documents into each worker's view. `provisioning` prepares the topics.
"""
