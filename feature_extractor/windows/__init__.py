"""Features that describe a connection by its recent neighbours. Start at `stage`.

`openings` is what goes in and `values` what comes out. `kdd` and `minute` are the windows.
"""
