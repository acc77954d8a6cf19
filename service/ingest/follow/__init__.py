"""Feeds a live sensor from files that grow and rotate, from a pipe, or from a Kafka topic.

Start at `follower`, which makes every row count once. A feed (`files`, `pipe`, `topic`) only says
what is new and where it has got to.
"""
