"""The parts of `compare`: methods, folds, and running one on the other."""
