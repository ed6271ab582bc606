"""From files to tiles: reading, listing, splitting and caching."""
