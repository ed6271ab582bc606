"""The commands beside fit, validate and test: typed functions that also work from Python."""
