import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from selenium.webdriver.support.select import Select

import texture_lightning as tl
from tests.browser import opened
from tests.commands import SMALL, refusal, run, table
from tests.generated import texture, write_folder
from texture_lightning.data.io import survey
from texture_lightning.report.explore_page import mosaic

SIZE = (96, 96)
NAME = "<img src=x onerror=alert(1)>"
MISFILED, ODD = "class0/specimen0/misfiled.png", f"class1/specimen5/{NAME}.png"


def save(pixels, path):
    Image.fromarray(pixels).save(path)
    return path


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    root = write_folder(tmp_path_factory.mktemp("explore") / "archive", 2, 5, 3, SIZE)
    save(texture(1, SIZE, np.random.default_rng(1)), root / MISFILED)
    save((np.indices(SIZE)[0] % 8 * 30).astype(np.uint8), root / ODD)
    shutil.copy(root / "class1/specimen6/image0.png", root / "class1/specimen6/twin.png")
    (root / "class0/specimen1/broken.png").write_bytes(b"no picture")
    return root


@pytest.fixture(scope="module")
def explored(archive):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mosaic, "MAX_PICTURES", 20)
        return tl.explore(archive, archive.parent / "out", **SMALL)


def test_every_file_has_a_row_with_what_was_found(explored):
    rows = table(explored.folder, "images").set_index("path")
    assert len(rows) == 34
    assert list(rows.index[rows["error"].notna()]) == ["class0/specimen1/broken.png"]
    assert rows["copy_of"].dropna().to_dict() == {
        "class1/specimen6/twin.png": "class1/specimen6/image0.png"
    }
    assert rows["isolation"].idxmax() == ODD
    assert (rows["label_doubt"].idxmax(), rows["suggested_label"][MISFILED]) == (MISFILED, "class1")
    plain = rows[rows.index.str.contains("/image")]
    assert plain.groupby("group")["label"].nunique().max() == 1


def test_a_query_finds_its_field_and_reads_no_archived_file(
    explored, archive, tmp_path, monkeypatch
):
    known = "class1/specimen7/image1.png"
    view = save(np.rot90(np.array(Image.open(archive / known))[4:, :-6]), tmp_path / "view.png")
    new = save(texture(0, SIZE, np.random.default_rng(7)), tmp_path / "new.png")
    hashed, digest = [], survey._file_digest
    monkeypatch.setattr(survey, "_file_digest", lambda file: hashed.append(file) or digest(file))
    options = "--backbone", "test_resnet", "--weights", "random", "--matches", 20
    assert (
        run("explore", "--images", archive, "--like", view, new, "--out", tmp_path, *options) == 0
    )
    assert set(hashed) == {view, new}
    similar = table(tmp_path, "similar")
    assert list(similar) == ["query", "rank", "path", "distance", "same_field"]
    assert similar[similar["same_field"]][["query", "path"]].to_numpy().tolist() == [
        [str(view), known]
    ]
    own = similar[similar["query"] == str(new)]
    assert own["distance"].is_monotonic_increasing and own["path"][:10].str.match("class0").all()
    pd.testing.assert_frame_equal(table(tmp_path, "images"), table(explored.folder, "images"))


@pytest.mark.parametrize("listed", [False, True])
def test_a_changed_archive_is_indexed_again(tmp_path, listed):
    images = folder = write_folder(tmp_path / "archive", 1, 0, 2, SIZE) / "class0"
    if listed:
        (tmp_path / "tables").mkdir()
        images = tmp_path / "tables" / "list.csv"
        pd.DataFrame({"path": sorted(folder.iterdir())}).to_csv(images, index=False)
    query = texture(2, SIZE, np.random.default_rng(3))
    assert not tl.explore(images, tmp_path, query, **SMALL).similar["same_field"].any()
    save(query, folder / "image1.png")
    best = tl.explore(images, tmp_path, query, **SMALL).similar.iloc[0]
    assert best["path"].endswith("image1.png") and best["same_field"] and best["distance"] < 0.01


def test_one_array_is_an_archive(tmp_path):
    image = texture(0, SIZE, np.random.default_rng(0))
    found = tl.explore(image, tmp_path, image, **SMALL)
    assert list(found.images["group"]) == [1] and found.similar["same_field"].all()


def test_bad_input_is_refused(archive, tmp_path, capsys):
    for options, cause in (
        (["--images", archive, "--like", tmp_path / "absent.png"], "absent.png"),
        (["--images", archive, "--target", "grade"], "about a table"),
        (["--images", archive / "class0/specimen1/broken.png"], "broken.png"),
    ):
        small = "--backbone", "test_resnet", "--weights", "random"
        assert cause in refusal(capsys, "explore", *options, *small, "--out", tmp_path)


def test_the_map_can_be_coloured_searched_and_clicked(explored):
    with opened(explored.folder / "report.html") as browser:

        def one(selector):
            return browser.find_element("css selector", selector)

        cells = browser.find_elements("css selector", "#map button")
        assert len({(cell.rect["x"], cell.rect["y"]) for cell in cells}) == len(cells) == 20
        Select(one("#colouring")).select_by_visible_text("label")
        assert one("#legend").text == "class0class1"
        one("#find").send_keys("SPECIMEN3")
        assert one("#found").text == "3 found"
        one("#find").clear()
        one("#find").send_keys("onerror")
        one("#map button:not(.dimmed)").click()
        assert one("#chosen h3").text == ODD
        assert one("#chosen img").get_property("naturalWidth") == SIZE[1]
