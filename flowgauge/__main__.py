"""`python -m flowgauge`."""

from flowgauge.cli.main import main

main()
