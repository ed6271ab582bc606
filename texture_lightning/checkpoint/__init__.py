"""What a checkpoint holds, and reading one without running anything in it."""
