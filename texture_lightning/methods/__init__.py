"""What can be fitted, saved and applied: a network, or a descriptor with a classifier."""
