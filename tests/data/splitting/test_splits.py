import numpy as np
import pytest

from tests.tables import random_table, specimens_by_class, tile_table
from texture_lightning.data.splitting.folds import ALWAYS_TRAINING, assign_folds, inner_folds
from texture_lightning.data.splitting.groups import groups_at
from texture_lightning.data.splitting.splits import NO_SPECIMENS, TOO_FEW_SPECIMENS, make_split
from texture_lightning.errors import InputError


def split(tiles, by="auto", seed=0, given=None):
    return make_split(tiles, by, seed, 0.2, 0.2, given)


def values(tiles, made, part, column):
    return set(tiles[column].iloc[made.ids(part)])


@pytest.mark.parametrize("seed", range(30))
def test_no_group_is_on_both_sides_and_training_has_every_class(seed):
    tiles = random_table(np.random.default_rng(seed))
    made = split(tiles, seed=seed)
    assert made.test_level == "specimen"
    for part in ("train", "val"):
        assert values(tiles, made, part, "specimen").isdisjoint(
            values(tiles, made, "test", "specimen")
        )
    column = "specimen" if made.val_level == "specimen" else "field"
    assert values(tiles, made, "train", column).isdisjoint(values(tiles, made, "val", column))
    assert values(tiles, made, "train", "target") == set(tiles["target"])
    assert np.array_equal(made.parts, split(tiles, seed=seed).parts)


@pytest.mark.parametrize("seed", range(10))
def test_every_testable_class_is_tested_and_a_lone_specimen_trains(seed):
    tiles = specimens_by_class([2, 3, 1, 2])
    made = split(tiles, seed=seed)
    assert values(tiles, made, "test", "target") == {"c0", "c1", "c3"}
    assert any("'c2' has one specimen" in note for note in made.notes)
    assert made.val_level == "micrograph"


def test_seeds_give_different_splits():
    tiles = specimens_by_class([6, 6])
    assert len({tuple(split(tiles, seed=seed).parts) for seed in range(5)}) > 3


def test_validation_holds_out_specimens_when_there_are_enough():
    assert split(specimens_by_class([6, 6])).val_level == "specimen"


@pytest.mark.parametrize(
    ("specimens", "note"), [(("a", "b"), TOO_FEW_SPECIMENS), (("", ""), NO_SPECIMENS)]
)
def test_without_specimens_to_spare_micrographs_are_held_out(specimens, note):
    tiles = tile_table([("x", specimens[0]), ("y", specimens[1])] * 5)
    made = split(tiles)
    assert (made.test_level, made.notes) == ("micrograph", [note])
    with pytest.raises(InputError, match="can't be met"):
        split(tiles, "specimen")


def test_the_tile_split_is_sixty_twenty_twenty_in_each_class():
    tiles = tile_table([("x", "")] * 30 + [("y", "")] * 20, tiles=4)
    counts = tiles.groupby(["target", split(tiles, "tile").parts]).size()
    assert counts["x"].to_dict() == {"train": 72, "val": 24, "test": 24}
    assert counts["y"].to_dict() == {"train": 48, "val": 16, "test": 16}


def test_unknown_specimens_are_left_out():
    tiles = specimens_by_class([3, 3])
    tiles.loc[tiles["micrograph"] == 0, "specimen"] = ""
    assert set(split(tiles).parts[tiles["micrograph"] == 0]) == {""}


def test_specimens_that_share_a_field_are_one_group():
    tiles = tile_table([("x", "a", 1), ("x", "b", 1), ("x", "b", 2), ("x", "c", 3)], tiles=1)
    assert list(groups_at(tiles, "specimen")) == [0, 0, 0, 1]


def test_a_numeric_target_holds_out_specimens():
    tiles = tile_table([(float(value), f"s{value}") for value in range(6) for _ in range(3)])
    made = split(tiles)
    assert made.test_level == "specimen"
    assert values(tiles, made, "train", "target").isdisjoint(values(tiles, made, "test", "target"))


@pytest.mark.parametrize("seed", range(10))
def test_held_out_numbers_vary_even_when_one_specimen_would_fill_the_share(seed):
    sizes = [25, 9, 9, 8, 9, 20, 26, 25, 16, 18]
    tiles = tile_table([(float(n), f"s{n}") for n, size in enumerate(sizes) for _ in range(size)])
    made = split(tiles, seed=seed)
    assert all(len(values(tiles, made, part, "target")) >= 2 for part in ("val", "test"))


def test_ready_made_parts_are_kept_except_for_views_of_test_fields():
    tiles = tile_table(
        [(kind, "", n + 10 * (kind == "y")) for kind in "xy" for n in (0, 0, 1, 2, 3)], 1
    )
    made = split(tiles, given=np.array(["test", "train", "train", "train", "val"] * 2))
    assert list(made.parts) == ["test", "", "train", "train", "val"] * 2


def test_a_ready_made_validation_set_loses_the_specimens_drawn_for_testing():
    tiles = specimens_by_class([4, 4])
    made = split(tiles, given=np.where(tiles["micrograph"] % 4 == 0, "val", "train"))
    validated = values(tiles, made, "val", "specimen")
    assert validated == values(tiles, made, "train", "specimen")
    assert validated.isdisjoint(values(tiles, made, "test", "specimen"))


def test_ready_made_parts_that_share_a_specimen_hold_out_only_micrographs():
    tiles = specimens_by_class([2, 2])
    given = np.where(tiles["micrograph"] % 4 == 0, "test", "train")
    assert split(tiles, given=given).test_level == "micrograph"


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("level", ["specimen", "micrograph"])
def test_folds_keep_groups_whole_and_every_class_in_training(level, seed):
    rng = np.random.default_rng(seed)
    tiles = random_table(rng)
    folds = assign_folds(tiles, level, 5, rng)
    assert tiles.assign(fold=folds).groupby(groups_at(tiles, level))["fold"].nunique().max() == 1
    assert len(set(folds) - {ALWAYS_TRAINING}) == 5
    for fold in range(5):
        assert set(tiles["target"][folds != fold]) == set(tiles["target"])


def test_inner_folds_fall_back_to_micrographs_only_when_they_must():
    assert inner_folds(specimens_by_class([2, 2, 1]), "specimen")[1] == "specimen"
    assert inner_folds(specimens_by_class([2, 1, 1]), "specimen")[1] == "micrograph"
