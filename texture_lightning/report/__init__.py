"""Figures, terminal tables and the HTML page, all drawn from tables."""
