"""The flow tracker: frames in, connection records out. Start with `extractor`.

Each chunk of frames passes three stages. `decoding` makes packets of them, in stream time and
without copies. `tracker` follows their connections, in shards that share nothing. `assembly` merges
what the shards found by time, and `queries` adds DNS. `stages` is the loop over the three, and
`stored` saves and restores their state.
"""
