"""Tile tables without pixels, for tests of splits and scores."""

import pandas as pd


def tile_table(micrographs, tiles=2):
    """Build one from (target, specimen) or (target, specimen, field) for each micrograph."""
    rows = [
        (f"{number}.png", own[0], own[1], own[2] if len(own) > 2 else -1 - number, number, tile)
        for number, own in enumerate(micrographs)
        for tile in range(tiles)
    ]
    columns = ["path", "target", "specimen", "field", "micrograph", "tile"]
    return pd.DataFrame(rows, columns=columns).assign(valid=1.0)


def specimens_by_class(counts, micrographs=4):
    """Give class c `counts[c]` specimens of its own."""
    return tile_table(
        (f"c{kind}", f"s{kind}-{specimen}")
        for kind, count in enumerate(counts)
        for specimen in range(count)
        for _ in range(micrographs)
    )


def random_table(rng):
    """Uneven classes, specimens that hold several of them, and overlapping micrographs."""
    micrographs = []
    for specimen in range(rng.integers(8, 20)):
        kinds = rng.choice(4, rng.integers(1, 3), replace=False)
        for _ in range(rng.integers(3, 8)):
            field = specimen * 100 + rng.integers(8)
            micrographs.append((f"c{rng.choice(kinds)}", f"s{specimen}", field))
    return tile_table(micrographs)
