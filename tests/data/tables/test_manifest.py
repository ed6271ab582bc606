import time

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.generated import write_folder
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.manifest import COLUMNS
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.tables.manifest import list_table
from texture_lightning.errors import InputError


def column(name, values):
    return f"path,{name}\n" + "".join(f"{n}.png,{value}\n" for n, value in enumerate(values))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ";\t")
def test_a_table_as_people_save_it(read, encoding, separator):
    text = (
        "Batch 7, May, etched\r\nFile:;b7\r\n\r\n"
        " Path ;LABEL;Specimen;Pixel size (µm);Härte;\r\n"
        "a\\0.png; geglüht ;007;0,05;412,5;\r\n;;;;;\r\né.tif;NA;1.10;;;\r\n"
    )
    manifest = read(text.replace(";", separator), encoding)
    assert list(manifest) == [*COLUMNS, "Härte"]
    assert manifest["target"].tolist() == ["geglüht", "NA"]
    assert manifest["specimen"].tolist() == ["007", "1.10"]
    np.testing.assert_array_equal(manifest[["pixel_size", "Härte"]], [[0.05, 412.5], [np.nan] * 2])


def test_a_workbook_with_a_cover_sheet_and_merged_cells(read, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in (["Title"], [], ["Bild", "Probe", "HV"], ["0.png", 7.0, 1.234], [1, None, 400]):
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    workbook.save(tmp_path / "samples.xlsx")
    options = {"path_column": "bild", "specimen_column": "Probe", "target": "hv"}
    manifest = list_table(tmp_path / "samples.xlsx", tmp_path / "a", **options)
    rows = manifest[["path", "specimen", "target"]].to_numpy().tolist()
    assert rows == [["0.png", "7", 1.234], ["1.png", "7", 400]]


def test_a_cell_that_reads_like_a_column_name_is_no_header(read):
    assert len(read(",path,label,kind\n0,0.png,a,image\n1,1.png,b,image")) == 2


@pytest.mark.parametrize(
    "typed", ["b/twin.png", ".\\b\\twin.png", "B/TWIN.PNG", "b/twin", "D:\\lab\\b\\twin.png"]
)
def test_ways_to_name_a_file(read, typed):
    assert read(column("label", []) + f"{typed},x")["path"].tolist() == ["b/twin.png"]


def test_absolute_paths_with_repeated_names_are_found_quickly(tmp_path):
    paths = [f"s{number}/image.tif" for number in range(1500)]
    for path in paths:
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).touch()
    rows = "".join(f"D:/lab/{path},a\n" for path in paths).replace("/", "\\")
    (tmp_path / "samples.csv").write_text(f"path,label\n{rows}")
    start = time.process_time()
    assert list_table(tmp_path / "samples.csv")["path"].tolist() == paths
    assert time.process_time() - start < 5


def test_rows_without_a_file_or_a_target_are_left_out_with_a_notice(read, caplog):
    manifest = read("Title\n\npath,label\n0,a\n\n1,\n2,#N/A\n,b\n3,N/A\n4,none\ngone,")
    assert manifest["target"].tolist() == ["a", "none"]
    assert "no 'path' in row 8." in caplog.text
    assert "no 'label' in rows 6, 7, 9, 11." in caplog.text


@pytest.mark.parametrize(("name", "encoding"), [("перлит", "cp1251"), ("珠光体", "gbk")])
def test_other_scripts_need_their_encoding(read, name, encoding):
    with pytest.raises(InputError, match=r"samples.csv.*--data.encoding"):
        read(column("label", [name]), encoding)
    for saved_as in (encoding, "utf-8"):
        assert read(column("label", [name]), saved_as, encoding=encoding)["target"][0] == name


def test_western_text_is_read_with_a_notice(read, caplog):
    assert read(column("label", ["Größe µm²"]), "cp1252")["target"][0] == "Größe µm²"
    assert "Western text: Größe, µm²" in caplog.text


def test_group_by_takes_the_specimens_place(read):
    manifest = read("path,label,specimen,Heat\n0,a,s1,h1\n1,b,s2,h1\n2,b,s3,h2", group_by="heat")
    assert manifest["specimen"].tolist() == ["h1", "h1", "h2"]


def test_unlabelled_tables_keep_missing_files_and_drop_repeats(read, tmp_path):
    manifest = read("path\ngone.png\na/0.png\n0.png", labelled=False)
    assert manifest["file"].tolist() == [str(tmp_path / "a" / "0.png"), str(tmp_path / "gone.png")]
    assert manifest["target"].tolist() == ["", ""]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("path,label\n", {}, "no rows"),
        ("bild,label\n0,a", {}, "it has 'bild', 'label'.*--data.path_column"),
        ("path,hv\n0,1", {}, "--data.target"),
        ("path,label\n0,a", {"group_by": "heat"}, "--data.group_by"),
        ("path,label,label\n0,a,b", {}, "several columns called 'label'"),
        ("path,label\n0,", {}, "no 'label' in any row"),
        ("path,label\n0,a", {"encoding": "greek-ish"}, "is no encoding"),
        ("path,label,pixel_size\n,,nm\n0,a,50", {}, "no positive number, in row 2"),
        ("path,label\n0,a\nb/0.png,b", {}, r"row 3 \('b/0.png'\).*--data.root"),
        ("path,label\ntwin.png,a", {}, "several files.*row 2"),
        ("path,label\n0.png,a\na/0.png,b", {}, "different values, in rows 2 .*, 3"),
        ("path,label\n0,1,5", {}, "more cells than its header in rows 2"),
        ('path,label\n0,"a\n1,b\n2,c', {}, "quotation mark in row 2"),
        ('path,label\n0,"1,250"', {}, "decimals or thousands.*row 2"),
        ("path,label,pixel_size\n0,a,0", {}, "no positive number, in row 2"),
        (column("label", [1.5, 2, 3, 4, 5, "<1"]), {}, r"row 7 \('<1'\).*--data.target_type"),
        ("path,label,specimen,heat\n0,a,s,1\n1,a,s,2", {"group_by": "heat"}, "'s' under several"),
        ("PK\3\4 cut off", {}, "as a workbook"),
    ],
)
def test_errors_name_the_file_and_the_rows(read, text, options, message):
    with pytest.raises(InputError, match=message) as caught:
        read(text, **options)
    assert "samples.csv" in str(caught.value)


def test_a_missing_table(tmp_path):
    with pytest.raises(InputError, match=r"Can't read .*gone\.csv"):
        list_table(tmp_path / "gone.csv")


@pytest.mark.parametrize(("column", "cells"), [("change", ["new etch", ""]), ("tile_step", [2, 2])])
def test_a_column_of_the_users_does_not_alter_the_tiles(tmp_path, column, cells):
    files = sorted(write_folder(tmp_path, specimens=0, images=1).rglob("*.png"))
    table = pd.DataFrame({"path": files, "label": ["a", "b"], column: cells})
    table.to_csv(tmp_path / "samples.csv", index=False)
    listing = list_table(tmp_path / "samples.csv")
    assert list(listing[f"{column} (table)"]) == cells
    images = ImageSet.read(listing, Preparation(tile_size=32))
    assert len(images.tiles_of(0)) == 6
