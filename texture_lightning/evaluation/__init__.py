"""From outputs to prediction tables, and from those to scores and intervals."""
