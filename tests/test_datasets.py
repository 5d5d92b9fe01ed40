import pytest

import ogive as og

SHAPES = {
    "airquality": (153, 6),
    "cars": (50, 2),
    "crabs": (173, 4),
    "dbbmi": (7294, 2),
    "engel": (235, 2),
    "faithful": (272, 2),
    "galton": (928, 2),
    "insurance": (64, 5),
    "iris": (150, 5),
    "mcycle": (133, 2),
    "mtcars": (32, 11),
    "seatbelts": (192, 7),
    "warpbreaks": (54, 3),
}


def test_every_set_loads_and_is_credited():
    assert {name: og.datasets.load(name).shape for name in og.datasets.names()} == SHAPES
    assert all(all(og.datasets.info(name)) for name in SHAPES)


def test_gaps_and_level_order_are_kept():
    assert og.datasets.load("airquality")["Ozone"].null_count() == 37
    assert og.datasets.load("warpbreaks")["tension"].dtype.categories.to_list() == ["L", "M", "H"]


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(og.OgiveError, match="Did you mean 'galton'"):
        og.datasets.load("Galtn")
