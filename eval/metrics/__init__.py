"""Error rates, curves and costs, from scores and labels alone.

Start at `confusion`. `rolling` evaluates a stream in bounded memory. `sweep` says what every
threshold would have done, `rates` how far its figures can be trusted, and `policies` moves a
threshold by them. The other modules each compute one part of a report, over a `dataset`.
"""
