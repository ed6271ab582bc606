"""From image files to pixels, their scale and their valid area."""
