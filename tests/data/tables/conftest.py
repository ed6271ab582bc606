import pytest

from texture_lightning.data.tables.manifest import list_table


@pytest.fixture
def read(tmp_path):
    for name in [*(f"a/{n}.png" for n in range(13)), "a/twin.png", "b/twin.png", "b/é.TIF"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read(text, saved_as="utf-8", **options):
        (tmp_path / "samples.csv").write_bytes(text.encode(saved_as))
        return list_table(tmp_path / "samples.csv", **options)

    return read


@pytest.fixture
def read_columns(read):
    """List a table with a row for 0.png, 1.png and so on, from each column's values."""

    def read_columns(columns, **options):
        rows = [("path", *columns)]
        rows += [(f"{n}.png", *row) for n, row in enumerate(zip(*columns.values(), strict=True))]
        return read("\n".join("\t".join(map(str, row)) for row in rows), **options)

    return read_columns
