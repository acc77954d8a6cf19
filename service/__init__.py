"""The learner, the pipeline and the command line."""
