"""The page of `compare`, a file for each section."""
