"""A drill's incidents are listed only when its sensor is asked for by name."""

from flowgauge.service.state.names import DRILL

IS_REAL = f"run NOT GLOB '{DRILL}*'"  # a condition on a row of `incidents`
