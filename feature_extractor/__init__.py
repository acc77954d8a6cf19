"""Packets, flow logs and tables in; connection records out. Start at `reading`.

Packets pass through `capture`, `decode`, `flows` and `content`. Every source then gets its
`windows`, and `labels` if it has any. `base` is what all of them share.
"""
