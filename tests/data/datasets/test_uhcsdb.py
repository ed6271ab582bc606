import io
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from tests.generated import write_uhcsdb
from texture_lightning.data.datasets.uhcsdb import DATABASE, download_uhcsdb, list_uhcsdb
from texture_lightning.data.manifest import COLUMNS
from texture_lightning.errors import InputError


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_uhcsdb(tmp_path_factory.mktemp("uhcsdb") / "stål #1?")


@pytest.fixture
def mirror(source, tmp_path):
    (tmp_path / "micrographs").symlink_to(source / "micrographs")
    with closing(sqlite3.connect(source / DATABASE)) as database:
        query = "SELECT * FROM micrograph LEFT JOIN sample ON sample_key = sample_id"
        pd.read_sql(query, database).to_csv(tmp_path / "metadata.csv", index=False)
    return tmp_path


def zipped(names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, "pixels")
    return buffer.getvalue()


@pytest.fixture
def server(source, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.lstrip("/")
            local.requests.append(name)
            if name not in local.files:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", len(local.files[name]) + local.withheld)
            self.end_headers()
            self.wfile.write(local.files[name])

    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        images = [f"micrographs/{file.name}" for file in (source / "micrographs").iterdir()]
        local.files = {
            DATABASE: (source / DATABASE).read_bytes(),
            "micrographs.zip": zipped(["micrographs/", *images]),
        }
        local.requests, local.withheld = [], 0
        local.url = f"http://127.0.0.1:{local.server_port}/"
        threading.Thread(target=local.serve_forever, args=(0.01,)).start()
        yield local
        local.shutdown()


def test_annealing_keeps_quenched_spheroidite_at_970(source):
    classes, hours = list_uhcsdb(source, "annealing"), list_uhcsdb(source, "annealing_time")
    assert list(classes) == [*COLUMNS, "detector", "magnification"]
    assert set(classes["specimen"]) == set("123456789")
    pairs = set(zip(classes["target"], hours["target"], strict=True))
    assert pairs == {("90 min", 1.5), ("3 h", 3), ("8 h", 8), ("24 h", 24)}
    assert classes["pixel_size"][:2].tolist() == pytest.approx([10 / 103, 5 / 129])
    assert classes["magnification"][:2].tolist() == [1964, 4910]


def test_heat_treatment_is_the_hollomon_jaffe_parameter_of_any_spheroidite(mirror):
    table = mirror / "metadata.csv"
    table.write_text(table.read_text().replace("spheroidite", "spheroidite+widmanstatten", 1))
    manifest = list_uhcsdb(mirror, "heat_treatment")
    assert len(manifest) == 20
    values = manifest.groupby("specimen")["target"].first()
    assert values[["1", "8", "11"]].tolist() == pytest.approx([25081.9, 26578.8, 21975.0], abs=0.1)
    assert manifest.attrs["target_name"] == "Hollomon-Jaffe parameter"


def test_null_and_default_sample_keys_are_unknown_specimens(source):
    manifest = list_uhcsdb(source, "microconstituent")
    assert manifest["specimen"][-3:].tolist() == ["14", "", ""]


@pytest.mark.parametrize("task", ["annealing", "heat_treatment", "microconstituent"])
def test_the_mirror_gives_the_same_manifest(source, mirror, task):
    manifests = (list_uhcsdb(root, task).drop(columns="file") for root in (source, mirror))
    pd.testing.assert_frame_equal(*manifests)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("spheroidite", "spheroidite.", "unknown 'primary_microconstituent', in row 2"),
        ("micrograph1.tif", "gone.tif", "lacks gone.tif"),
        ("micrograph2.tif", "micrograph1.tif", "conflicting records, in rows 2"),
        ("cool_method", "cooling", "no column called 'cool_method'"),
        ("970.0", "hot", "text in 'anneal_temperature', in row 2"),
    ],
)
def test_damaged_metadata(mirror, right, wrong, message):
    table = mirror / "metadata.csv"
    table.write_text(table.read_text().replace(right, wrong, 1))
    with pytest.raises(InputError, match=message):
        list_uhcsdb(mirror, "annealing")


def test_missing_data_and_a_damaged_database(source, tmp_path):
    with pytest.raises(InputError, match=r"--data.download true.*nist\.gov"):
        list_uhcsdb(tmp_path, "annealing")
    shutil.copytree(source, tmp_path / "copy")
    (tmp_path / "copy" / DATABASE).write_text("not a database")
    with pytest.raises(InputError, match=f"Can't read .*{DATABASE}"):
        list_uhcsdb(tmp_path / "copy", "annealing")


def test_download_happens_once(server, tmp_path):
    for _ in range(2):
        download_uhcsdb(tmp_path / "new", server.url)
    assert server.requests == [DATABASE, "micrographs.zip"]
    assert len(list_uhcsdb(tmp_path / "new", "microconstituent")) == 26
    assert {path.name for path in (tmp_path / "new").iterdir()} == {DATABASE, "micrographs"}


def test_an_archive_stays_inside_its_folder(server, tmp_path):
    names = ["../../a.tif", "..\\b.tif", str(tmp_path / "c.tif"), "x/.."]
    server.files["micrographs.zip"] = zipped(names)
    download_uhcsdb(tmp_path / "new", server.url)
    found = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.tif"))
    assert found == [f"new/micrographs/{name}.tif" for name in "abc"]


@pytest.mark.parametrize("fault", ["absent", "web page", "cut off", "bad archive"])
def test_a_failed_download_leaves_nothing_half_done(server, tmp_path, fault):
    if fault == "absent":
        server.files.clear()
    elif fault == "web page":
        server.files[DATABASE] = b"<html>Down for maintenance</html>"
    elif fault == "cut off":
        server.withheld = 100
    else:
        server.files["micrographs.zip"] = server.files["micrographs.zip"][:200]
    with pytest.raises(InputError, match=r"Can't download.*zenodo"):
        download_uhcsdb(tmp_path, server.url)
    assert [path.name for path in tmp_path.iterdir()] == [DATABASE] * (fault == "bad archive")


def test_the_real_annealing_task_is_the_papers(real_data):
    manifest = list_uhcsdb(real_data / "uhcsdb", "annealing")
    counts = manifest["target"].value_counts().to_dict()
    assert counts == {"90 min": 47, "3 h": 34, "8 h": 24, "24 h": 60}
    assert manifest["specimen"].nunique() == 10
    assert manifest["pixel_size"].between(0.024, 0.39).all()
