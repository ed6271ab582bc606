"""Users' tables in, and CSV files out."""
