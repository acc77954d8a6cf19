"""What protocols say, as events. Start with `dispatch`.

The flow tracker leaves `segments`. `dispatch` notes each connection's `turns`, recognises its
protocol, and gives the segment to that protocol's parser. A parser reads a `stream`: it names the
next few bytes that it wants and never sees the rest, so that no password, ticket or body is copied.
It fills in a draft of an event (`drafts`), and `collector` and `columns` make tables of them.
"""
