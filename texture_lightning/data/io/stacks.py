"""The pages of a file as rows of a manifest: their paths, and the fields that they share."""

import re

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def page_paths(paths: pd.Series, pages: pd.Series) -> pd.Series:
    """Name pages of files, as in `stack.tif#3`."""
    return paths + "#" + pages.astype(str)


def listed_path(path: str) -> str:
    """Return the path of the file that a page's path names. Any other path stays as it is."""
    return re.sub(r"(\.\w+)#\d+$", r"\1", path)


def join_stacks(fields: np.ndarray, manifest: pd.DataFrame) -> np.ndarray:
    """Return each surveyed row's field, renumbered so that the pages of a scene share one."""
    names = manifest["file"].where(manifest["file"] != "", manifest.index.astype(str))
    scenes = pd.factorize(names + "#" + manifest["scene"].astype(str))[0]
    count = len(manifest)
    if len(set(scenes)) == count:
        return fields
    links = coo_array((np.ones(count), (fields, count + scenes)), (2 * count, 2 * count))
    return pd.factorize(connected_components(links, directed=False)[1][fields])[0]
