"""What is held out, and how groups are assigned to parts and folds."""
