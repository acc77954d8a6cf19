"""One file for each pattern, which declares it as `PATTERN`. Begin with `beacon`."""
