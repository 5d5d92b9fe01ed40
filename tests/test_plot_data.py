"""Figures of data, and what all figures promise."""

import subprocess
import sys

import matplotlib
import numpy as np
import polars as pl
import pytest
from drawing import drawn, legend, points, svg, texts
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import ogive as og
from ogive import plot

IRIS, GALTON, AIR = map(og.datasets.load, ["iris", "galton", "airquality"])
X, Y, G = "$x_{$", "<b>$a & $b", "_$g^$"
AWKWARD = IRIS[::3].select(
    pl.nth(0).alias(X),
    (pl.nth(2) + pl.nth(1) / 7).alias(Y),
    pl.format("_${}^$", "Species").alias(G),
)
FORMULA = f"`{Y}` ~ `{X}` + `{G}`"
FIGURES = {
    "histogram": lambda **to: plot.histogram(X, AWKWARD, by=G, **to),
    "density": lambda **to: plot.density(X, AWKWARD, by=G, **to),
    "box": lambda **to: plot.box(X, AWKWARD, by=G, **to),
    "scatter": lambda **to: plot.scatter(X, Y, AWKWARD[:3], labels=G, **to),
    "counts": lambda **to: plot.counts(X, G, AWKWARD, **to),
    "lines": lambda **to: plot.lines(X, Y, AWKWARD, by=G, **to),
    "pairs": lambda **to: plot.pairs(AWKWARD, by=G, **to),
    "correlations": lambda **to: plot.correlations(AWKWARD, **to),
    "candidates": lambda **to: plot.candidates(f"`{Y}` ~ `{X}`", AWKWARD, [0], [1, 2], **to),
    "fit": lambda **to: og.lm(FORMULA, AWKWARD).plot(**to),
    "variance": lambda **to: plot.variance(og.lm(FORMULA, AWKWARD), **to),
    "diagnostics": lambda **to: plot.diagnostics(og.lm(FORMULA, AWKWARD), labels=G, **to),
    "calibration": lambda **to: plot.calibration(og.lm(FORMULA, AWKWARD), **to),
    "coefficients": lambda **to: plot.coefficients(og.lm(FORMULA, AWKWARD), **to),
    "across_taus": lambda **to: plot.across_taus(
        og.rq(f"`{Y}` ~ `{X}`", AWKWARD, [0.31, 0.69]), **to
    ),
    "compare": lambda **to: plot.compare({G: og.lm(FORMULA, AWKWARD)}, AWKWARD, **to),
    "complexity": lambda **to: plot.complexity({G: og.lm(FORMULA, AWKWARD)}, **to),
}


@pytest.fixture
def pyplot():
    matplotlib.use("agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


@pytest.mark.parametrize("name", plot.__all__)
def test_names_stay_text_and_global_settings_are_left_alone(name, pyplot):
    before, figures, errors = dict(matplotlib.rcParams), pyplot.get_fignums(), np.geterr()
    result = FIGURES[name](ax=(figure := Figure()))
    assert result is figure or (isinstance(result, Axes) and result.figure is figure)
    assert (dict(matplotlib.rcParams), pyplot.get_fignums(), np.geterr()) == (
        before,
        figures,
        errors,
    )
    svg(figure.axes[0])  # which fails if any of the names is taken for mathematics
    with_dollars = [text for text in figure.findobj(Text) if "$" in text.get_text()]
    assert with_dollars and not any(text.get_parse_math() for text in with_dollars)


def test_figures_go_where_they_are_sent(pyplot):
    figure, (left, right) = pyplot.subplots(1, 2)
    assert plot.density("child", GALTON, ax=left) is left
    assert plot.histogram(GALTON, ax=right) is figure and len(figure.axes) == 4
    assert plot.box("child", GALTON).figure is pyplot.gcf() is not figure
    axes = Figure().subplots(2, 2)
    plot.diagnostics(og.lm("child ~ parent", GALTON), ax=axes)
    assert axes[1, 1].get_title() == "Residuals vs Leverage"


def test_a_figure_of_ones_own_needs_no_pyplot():
    code = (
        "import sys, ogive as og; from matplotlib.figure import Figure;"
        "og.lm('dist ~ speed', og.datasets.load('cars')).plot(ax=Figure());"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_histograms_of_groups_share_their_breaks():
    axes = drawn(plot.histogram, "Ozone", AIR, by="Month", mark="median")
    breaks, july = og.histogram(AIR["Ozone"]).breaks, AIR.filter(Month=7)["Ozone"]
    assert (axes[2].get_title(), legend(axes[2])) == ("Month = 7", ["median 60"])
    assert_allclose([bar.get_x() for bar in axes[2].patches], breaks[:-1])
    assert_allclose(
        [bar.get_height() for bar in axes[2].patches], og.histogram(july, breaks).counts
    )


def test_unequal_bins_show_densities():
    (ax,) = drawn(plot.histogram, "child", GALTON, breaks=[60, 67, 69, 75])
    assert sum(bar.get_height() * bar.get_width() for bar in ax.patches) == pytest.approx(1)


def test_density_and_box_are_those_of_the_library():
    curve, box = og.density(AIR["Ozone"]), og.boxplot_stats(AIR["Ozone"])
    assert_allclose(drawn(plot.density, "Ozone", AIR)[0].lines[0].get_data(), [curve.x, curve.y])
    (ax,) = drawn(plot.box, AIR["Ozone"])
    assert {y for line in ax.lines for y in line.get_ydata()} == {*box.stats, *box.out}


def test_scatter_leaves_out_gaps_and_labels_the_rest():
    data = {"x": [1, None, 3, 4], "y": [5, 6, 7, 8], "who": ["a", "b", None, "d"]}
    (ax,) = drawn(plot.scatter, "x", "y", data, labels="who")
    assert_allclose(points(ax), [[1, 3, 4], [5, 7, 8]])
    assert [(note.get_text(), note.xy) for note in ax.texts] == [("a", (1, 5)), ("d", (4, 8))]


def test_formulas_and_expressions_name_the_columns():
    for arguments, options in (([AIR], {}), ([], {"data": AIR})):
        (ax,) = drawn(plot.scatter, "log(Wind) ~ Temp", *arguments, by="Month > 6", **options)
        assert_allclose(points(ax), [AIR["Temp"], np.log(AIR["Wind"])])
        assert (ax.get_ylabel(), legend(ax)) == ("log(Wind)", ["FALSE", "TRUE"])
    (ax,) = drawn(plot.box, "Ozone ~ Month", AIR)
    assert (ax.get_ylabel(), texts(ax.get_xticklabels())) == ("Ozone", list("56789"))


def test_several_columns_of_dates_share_an_axis_of_dates():
    days = np.datetime64("2020-01-01") + np.timedelta64(100, "D") * np.arange(20)
    (ax,) = drawn(plot.box, ["a", "b"], {"a": days, "b": days + np.timedelta64(50, "D")})
    assert "2022" in texts(ax.get_yticklabels())


def test_a_constant_column_is_named_in_the_correlation_map():
    with pytest.warns(og.OgiveWarning, match="'one'"):
        ax, _ = drawn(plot.correlations, GALTON.with_columns(one=1))
    assert texts(ax.texts)[:3] == ["1.00", "0.46", "NA"]


def test_binned_groups_keep_their_own_colours():
    x = np.arange(30_000) % 3
    (ax,) = drawn(plot.scatter, x, np.arange(30_000.0), by=x)
    cells = ax.collections[0].get_array()
    shown = [matplotlib.colors.to_hex(cell[:3]) for cell in cells[5] if cell[3]]
    assert shown == [key.get_color().lower() for key in ax.get_legend().legend_handles]


def test_areas_follow_counts():
    (ax,) = drawn(plot.counts, "parent", "child", GALTON)
    cells, areas = (
        GALTON.group_by("parent", "child").len().sort(pl.all()),
        ax.collections[0].get_sizes(),
    )
    assert_allclose(points(ax).T, cells["parent", "child"].to_numpy())
    assert_allclose(areas / areas.sum(), cells["len"] / 928)


def test_lines_run_in_order_and_long_ones_keep_their_spikes():
    (ax,) = drawn(plot.lines, [3, 1, 2, 1], [30, 10, 20, 5], by=list("aaab"))
    assert ax.collections[0].get_segments()[0].tolist() == [[1, 10], [2, 20], [3, 30]]
    y = np.sin(np.arange(50_001.0))
    y[[777, 31_234]] = 9, -9
    (path,) = drawn(plot.lines, np.arange(len(y)), y)[0].collections[0].get_segments()
    assert len(path) < 2100 and [777, 9] in path.tolist() and [31_234, -9] in path.tolist()


def test_pairs_and_the_correlation_map():
    values = IRIS.drop("Species").to_numpy()
    axes, matrix = drawn(plot.pairs, IRIS, by="Species"), np.corrcoef(values.T)
    assert_allclose(points(axes[7]), values.T[[1, 3]])
    assert texts(axes[7].texts) == [f"r = {matrix[1, 3]:.2f}"]
    assert_allclose(drawn(plot.correlations, IRIS)[0].images[0].get_array(), matrix)


def test_many_pairs_are_tiles_of_one_axes():
    values = np.random.default_rng(1).normal(size=(9, 50)) * 100
    (ax,) = drawn(plot.pairs, dict(zip("abcdefghi", values, strict=True)))
    assert texts(ax.get_yticklabels()) == list("abcdefghi") and len(ax.texts) == 36
    assert ax.texts[2].get_text() == f"{np.corrcoef(values)[2, 1]:.2f}"
    to_tile = ax.collections[2].get_offset_transform() - ax.transData
    x, y = to_tile.transform(points(ax, 2).T).T
    assert (abs(x - 1) < 0.5).all() and (abs(y - 2) < 0.5).all()
    assert_allclose([np.corrcoef(x, values[1])[0, 1], np.corrcoef(y, values[2])[0, 1]], [1, -1])


def test_many_pairs_of_many_rows_are_one_picture_that_keeps_a_lone_row():
    values = np.random.default_rng(1).normal(size=(9, 20_000))
    values[[1, 2], 0] = -20, 20
    (ax,) = drawn(plot.pairs, dict(zip("abcdefghi", values, strict=True)))
    strength = ax.images[0].get_array()[..., 3].reshape(9, 56, 9, 56)
    assert strength[2, :5, 1, :5].any() and not strength[2, :30, 1, 5:].any()
    assert strength[2, 40:, 1, 40:].any() and not strength[1, :, 2].any()


def test_long_names_fit_the_figure_and_stay_apart(pyplot):
    names = [f"How satisfied were you with the service that you received? Part {n}" for n in "ABC"]
    data = dict(zip(names, np.eye(3) + 1, strict=True)) | {"level": names}
    for ax in (plot.correlations(data), plot.scatter("level", names[0], data, by="level")):
        ax.figure.draw_without_rendering()
        assert len(set(texts(ax.get_xticklabels()))) == 3 and min(ax.get_position().size) > 0.45
        assert min(ax.get_tightbbox().p0) > -5


@pytest.mark.parametrize(
    "work, message",
    [
        (lambda: plot.histogram("Species", IRIS), "needs numbers"),
        (lambda: plot.histogram("child"), "Pass the table as data="),
        (lambda: plot.histogram("child", GALTON, mark="mode"), "must be a number"),
        (lambda: plot.box([None, np.nan]), "nothing to draw"),
        (lambda: plot.scatter([1, 2], [1]), "equal length"),
        (lambda: plot.scatter([1, 2]), "y= is missing"),
        (lambda: plot.scatter(GALTON, "parent", "child"), "Pass it as data="),
        (lambda: plot.box("Sepal Length", IRIS), "Did you mean 'Sepal.Length'"),
        (lambda: plot.box("Ozone ~ Month + Day", AIR), "one variable on each side"),
        (lambda: plot.box("poly(Wind, 2)", AIR), "one value a row"),
        (lambda: plot.scatter("parent", "child", GALTON, labels="child"), "limit is 300"),
        (lambda: plot.box(np.arange(3000), by=np.arange(3000)), "limit for groups"),
        (lambda: plot.pairs(pl.DataFrame(np.eye(21))), "limit for pairs"),
    ],
)
def test_refusals(work, message):
    with pytest.raises(og.OgiveError, match=message):
        work()
