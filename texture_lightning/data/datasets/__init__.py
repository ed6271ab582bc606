"""Listings of folders and of public data sets."""
