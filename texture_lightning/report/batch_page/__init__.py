"""The page of `predict`, a file for each section."""
