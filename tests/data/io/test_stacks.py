import shutil
import struct
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from tests.data.io.reading import listing, pixels_of, training_set
from tests.data.scenes import texture
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.io.reader import read_micrograph
from texture_lightning.data.io.stacks import listed_path
from texture_lightning.data.preparation import Preparation
from texture_lightning.errors import InputError

PLANES = np.stack([texture(seed)[:60, :80] for seed in range(6)])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


def fields_of(images):
    return images.with_fields(False).manifest["field"].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None, "compression": "zlib"},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"imagej": True, "metadata": {"axes": "TYX"}, "truncate": True},
        {"ome": True, "metadata": {"axes": "ZYX"}},
        {"volumetric": True, "tile": (1, 16, 16)},
    ],
    ids=str,
)
def test_every_page_is_a_micrograph_of_one_field(folder, options):
    tifffile.imwrite(folder / "a.tif", PLANES[:5], **options)
    tifffile.imwrite(folder / "b.tif", PLANES[5])
    images = training_set(listing(folder))
    paths = [*(f"a.tif#{page}" for page in range(1, 6)), "b.tif"]
    assert images.manifest["path"].tolist() == paths
    assert [str(folder / listed_path(path)) for path in paths] == images.manifest["file"].tolist()
    assert images.manifest["listed"].tolist() == fields_of(images) == [0, 0, 0, 0, 0, 1]
    shutil.rmtree(images.cache.folder)  # each page can be found again
    assert_array_equal(pixels_of(images), PLANES)
    assert_array_equal(read_micrograph(folder / "a.tif", page=3).pixels, PLANES[2])


def test_colour_pages_are_not_merged_as_channels(folder):
    pages = PLANES.reshape(2, 3, 60, 80).transpose(0, 2, 3, 1)
    tifffile.imwrite(folder / "a.tif", pages, imagej=True)
    assert_array_equal(pixels_of(training_set(listing(folder))), pages)


def test_each_file_of_an_ome_data_set_gives_its_own_planes(folder):
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="{z}.tif">urn:uuid:{z}'
        "</UUID></TiffData>"
        for z in range(2)
    )
    for z in range(2):
        header = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}"><Image><Pixels DimensionOrder="XYZCT" '
            f'Type="uint8" SizeX="80" SizeY="60" SizeZ="2" SizeC="1" SizeT="1">{data}</Pixels>'
            "</Image></OME>"
        )
        tifffile.imwrite(folder / f"{z}.tif", PLANES[z], description=header, metadata=None)
    assert_array_equal(pixels_of(training_set(listing(folder))), PLANES[:2])


def test_a_copy_of_a_page_joins_the_stacks_field(folder):
    tifffile.imwrite(folder / "a.tif", PLANES[:2])
    tifffile.imwrite(folder / "b.tif", PLANES[1])
    assert fields_of(training_set(listing(folder))) == [0, 0, 0]


def test_ome_images_are_separate_fields_with_their_own_scales(folder):
    with tifffile.TiffWriter(folder / "a.tif", ome=True) as writer:
        for stack, size in ((PLANES[:2], 0.5), (PLANES[2:4], 2)):
            writer.write(stack, metadata={"axes": "ZYX", "PhysicalSizeX": size})
    images = training_set(listing(folder))
    assert fields_of(images) == [0, 0, 1, 1]
    assert images.manifest["pixel_size"].tolist() == [0.5, 0.5, 2, 2]


def test_previews_are_skipped_and_pages_of_other_sizes_are_not(folder):
    with tifffile.TiffWriter(folder / "a.tif") as writer:
        writer.write(PLANES[0][::5, ::5], metadata=None)
        writer.write(PLANES[0], metadata=None)
        writer.write(PLANES[0][::2, ::2], subfiletype=1, metadata=None)
        writer.write(PLANES[1][:50, :70], metadata=None)
    assert training_set(listing(folder)).shapes.tolist() == [[60, 80], [50, 70]]


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_channels_become_colour_or_are_chosen(folder, kind):
    stack = PLANES.reshape(2, 3, 60, 80)
    options = {kind: True, "photometric": "minisblack"}
    tifffile.imwrite(folder / "a.tif", stack, metadata={"axes": "ZCYX"}, **options)
    assert_array_equal(pixels_of(training_set(listing(folder))), stack.transpose(0, 2, 3, 1))
    chosen = training_set(listing(folder), reading=ReadOptions(channel=2))
    assert_array_equal(pixels_of(chosen), stack[:, 1])
    tifffile.imwrite(folder / "a.tif", PLANES[:2], metadata={"axes": "CYX"}, **options)
    assert_array_equal(
        read_micrograph(folder / "a.tif").pixels, np.dstack([*PLANES[:2], 0 * PLANES[0]])
    )
    tifffile.imwrite(folder / "a.tif", PLANES, metadata={"axes": "CYX"}, **options)
    for channel in (None, 0, 7):
        with pytest.raises(InputError, match=r"from 1 to 6 with --data\.channel"):
            read_micrograph(folder / "a.tif", channel=channel)


@pytest.mark.parametrize(
    "options",
    [{"imagej": True, "metadata": {"axes": "ZYX"}}, {"compression": "zlib", "metadata": None}],
)
def test_a_stack_that_lost_pages_fails_alone(folder, options):
    tifffile.imwrite(folder / "a.tif", PLANES, **options)
    whole = (folder / "a.tif").read_bytes()
    (folder / "b.tif").write_bytes(whole[: len(whole) // 2])
    images = ImageSet.read(listing(folder), Preparation(), keep_going=True)
    assert len(images.manifest) == 6
    assert "cut short" in images.failed.set_index("path").loc["b.tif", "error"]


def test_a_changed_side_car_is_noticed(folder):
    tifffile.imwrite(folder / "a.tif", PLANES[0])
    for nanometres in (250, 500):
        (folder / "a.txt").write_text(f"[SemImageFile]\nPixelSize={nanometres}")
        assert training_set(listing(folder, "*.tif")).manifest["pixel_size"][0] == nanometres / 1000


def write_czi(path, tiles, compression):
    """Write 12-bit (place, plane) tiles at 0.25 um a pixel."""

    def segment(name, data):
        return struct.pack("<16sqq", name, len(data), len(data)) + data

    header = (
        b"<ImageDocument><Metadata><Information><Image><ComponentBitCount>12</ComponentBitCount>"
        b"</Image></Information><Scaling><Items><Distance Id='X'><Value>2.5e-7</Value></Distance>"
        b"</Items></Scaling></Metadata></ImageDocument>"
    )
    body = segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(header)) + header)
    entries = b""
    for place, plane in tiles:
        sizes = {"X": plane.shape[1], "Y": plane.shape[0]}
        entry = struct.pack("<2siqii6xi", b"DV", 1, 112 + len(body), 0, compression, 6)
        for axis in "XYCZSM":
            size = sizes.get(axis, 1)
            entry += struct.pack("<4siifi", axis.encode(), place.get(axis, 0), size, 0, size)
        data = (plane.astype("<u2") * 16).tobytes()
        if compression:
            data = b"\3\1\1" + imagecodecs.zstd_encode(data[::2] + data[1::2])
        body += segment(b"ZISRAWSUBBLOCK", struct.pack("<8xq240s", len(data), entry) + data)
        entries += entry
    start = segment(b"ZISRAWFILE", struct.pack("<i48xqq12x", 1, 112 + len(body), 112))
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(tiles)) + entries)
    path.write_bytes(start + body + directory)


@pytest.mark.parametrize("compression", [0, 6])
def test_czi_scenes_mosaics_and_channels(folder, compression):
    tiles = [({"X": -40}, PLANES[0] // 5), ({"X": 40, "M": 1}, PLANES[1] // 5)]
    tiles += [({"S": 1, "Y": 900, "C": channel}, PLANES[channel]) for channel in range(3)]
    write_czi(folder / "a.czi", tiles, compression)
    images = training_set(listing(folder))
    assert_array_equal(images.image(0), np.hstack(PLANES[:2]) // 5)
    assert_array_equal(images.original(1), np.dstack(PLANES[:3]))
    assert fields_of(images) == [0, 1]
    assert images.manifest["pixel_size"].tolist() == pytest.approx([0.25, 0.25])


def test_a_czi_stack_may_start_at_any_index(folder):
    write_czi(folder / "a.czi", [({"Z": 4 + z, "C": 2}, PLANES[z] // 5) for z in range(3)], 0)
    images = training_set(listing(folder))
    assert_array_equal(pixels_of(images), PLANES[:3] // 5)
    assert fields_of(images) == [0, 0, 0]


def test_nd2_positions_are_separate_fields(folder, monkeypatch):
    file = SimpleNamespace(  # no library writes ND2
        sizes={"P": 2, "Z": 3, "Y": 60, "X": 80},
        dtype=np.uint16,
        attributes=SimpleNamespace(bitsPerComponentSignificant=12),
        loop_indices=[{"P": position, "Z": z} for position, z in np.ndindex(2, 3)],
        voxel_size=lambda: SimpleNamespace(x=1.0),
        read_frame=lambda frame: PLANES[frame] // 5 * np.uint16(16) + 1,
    )
    monkeypatch.setattr("nd2.ND2File", lambda path: nullcontext(file))
    (folder / "a.nd2").write_bytes(b"\xda\xce\xbe\x0a")
    images = training_set(listing(folder))
    assert_array_equal(pixels_of(images), PLANES // 5)
    assert fields_of(images) == [0, 0, 0, 1, 1, 1]
    assert images.manifest["pixel_size"].isna().all()


def test_a_missing_library_names_what_to_install(folder, monkeypatch):
    write_czi(folder / "a.czi", [({}, PLANES[0])], 0)
    monkeypatch.setitem(sys.modules, "czifile", None)
    with pytest.raises(InputError, match=r"pip install .*czifile"):
        read_micrograph(folder / "a.czi")


def test_a_real_leica_project_has_three_fields(real_data):
    images = training_set(listing(real_data / "lab_files", "*.lif"))
    assert np.bincount(fields_of(images)).tolist() == [15, 15, 220]  # five pages are blank
