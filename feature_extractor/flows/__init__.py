"""The flow tracker: frames in, connection records out. Start with `extractor`.

Each chunk of frames passes three stages. `decoding` makes packets of them, in stream time and
without copies. `tracking` follows their connections. `assembly` adds the window features, and
`queries` adds DNS. `stages` is the loop over the three, and `stored` saves and restores their
state. Payloads are left for the parsers in `protocols`.
"""
