import os
from pathlib import Path

import pytest

from tests.commands import fit
from tests.generated import write_folder

DATA_VARIABLE = "TEXTURE_LIGHTNING_DATA"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTURE_LIGHTNING_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get(DATA_VARIABLE, Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        missing = pytest.fail if os.environ.get("TEXTURE_LIGHTNING_REQUIRE_DATA") else pytest.skip
        missing(f"no real data in {folder}; set {DATA_VARIABLE}")
    return folder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Two classes of three specimens, with three 64x128 images each. Don't change it."""
    return write_folder(tmp_path_factory.mktemp("data") / "steel", images=3, size=(64, 128))


@pytest.fixture(scope="session")
def trained(folder, tmp_path_factory):
    """The folder of a closed-form run on `folder`. Don't change its files."""
    return fit(tmp_path_factory.mktemp("runs"), "--data.root", folder)
