"""`flowgauge evaluate`: our inputs and models, brought to the methods of `eval`."""
