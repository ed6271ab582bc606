import numpy as np
import pytest

from texture_lightning.errors import InputError


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("Pixel size [nm]", 50),
        ("PixelSizeNm", 50),
        ("nm/pixel", 50),
        ("um_per_px", 0.05),
        ("Scale (µm/px)", 0.05),
        ("microns per pixel", 0.05),
        ("Pixel size (m)", "5e-8"),
        ("px_per_um", 20),
        ("pixel_size", "50nm/px"),
    ],
)
def test_headers_and_units(read_columns, header, cell):
    manifest = read_columns({header: [cell, "0.2 µm", "n/a"]}, labelled=False)
    np.testing.assert_allclose(manifest["pixel_size"], [0.05, 0.2, np.nan])


@pytest.mark.parametrize("calibration", ["0.1 um at 2000x", "100nm@2kx", "200 at 1"])
def test_one_calibration_turns_magnifications_into_pixel_sizes(read_columns, calibration):
    columns = {"Mag": ["1.000", "x2,000", "2.500 kX", "", 10], "pixel_size": ["", "", "", "", 7]}
    manifest = read_columns(columns, labelled=False, calibration=calibration)
    np.testing.assert_allclose(manifest["pixel_size"], [0.2, 0.1, 0.08, np.nan, 7])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"mag": [500]}, {"calibration": "0.1"}, "at one magnification"),
        ({"mag": ["high"]}, {"calibration": "1 at 1"}, "no positive number, in row 2"),
        ({"zoom": [500]}, {"calibration": "1 at 1"}, "--data.magnification_column"),
        ({"zoom": [500]}, {"magnification_column": "zoom"}, "needs --data.calibration"),
        ({"um/px": [1], "nm/px": [5]}, {}, "--data.pixel_size_column"),
    ],
)
def test_scales_that_cannot_be_read(read_columns, columns, options, message):
    with pytest.raises(InputError, match=message):
        read_columns(columns, labelled=False, **options)
