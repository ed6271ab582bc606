"""Parses arguments and calls a workflow. Nothing else knows of flags."""
