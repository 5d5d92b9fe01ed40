import copy
import datetime as dt
import io
import json
import os
import pickle

import numpy as np
import polars as pl
import pytest
from fixtures.saved_models import FOLDER, MODELS, MTCARS, NEW, answers, fitted, layout

import ogive as og
from ogive import storage
from ogive.data.writing import atomic
from ogive.storage import decoding, records
from ogive.storage.decoding import Decoder, numbered
from ogive.storage.encoding import Encoder

pytestmark = pytest.mark.filterwarnings("ignore::ogive.OgiveWarning")
VERSIONS = range(1, storage.VERSION + 1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(fit, path, **options):
    fit.save(path)
    return og.load(path, **options)


def everything(fit):
    """All that a fit says without its rows, to the last digit."""
    tables = [fit.glance(), fit.augment(NEW)]
    tables += [fit.predict(NEW, interval="prediction")]
    if hasattr(fit, "tidy") and fit.call.options.get("method", "linear") == "linear":
        tables += [fit.tidy(conf_int=True)]
    cells = [{name: table[name].to_list() for name in table.columns} for table in tables]
    return repr([repr(fit), str(fit.summary()), answers(fit), cells, type(tables[0])])


def expected(version):
    return json.loads((FOLDER / f"format-{version}" / "expected.json").read_text())


def rewrite(path, document):
    """As someone would who knows how the checksum is made."""
    path.write_text(json.dumps(document | {"sha256": storage.checksum(document["model"])}))


@pytest.mark.parametrize("data", [MTCARS, MTCARS.to_pandas()], ids=["polars", "pandas"])
@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_fit_answers_exactly_as_before(name, data, path):
    loaded = reloaded(fitted(name, data), path)
    assert everything(loaded) == everything(fitted(name, data))
    assert everything(reloaded(loaded, path)) == everything(loaded)
    with pytest.raises(og.OgiveError, match="holds no training rows"):
        loaded.predict()


@pytest.mark.parametrize("name", MODELS)
def test_fits_pickle(name, path):
    fit = fitted(name)
    before = everything(fit), fit.fitted.tolist()
    again = pickle.loads(pickle.dumps(fit))
    assert repr((everything(again), again.fitted.tolist())) == repr(before)
    assert everything(pickle.loads(pickle.dumps(reloaded(fit, path)))) == before[0]


@pytest.mark.parametrize("small", [2**25, 0], ids=["loaded", "streamed"])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_fits_from_files_pickle_and_save(kind, small, path, monkeypatch):
    monkeypatch.setattr("ogive.data.files.scans.SMALL_BYTES", small)
    table = path.with_name(f"private-name.{kind}")
    getattr(MTCARS, f"write_{kind}")(table)
    fit = og.lm("mpg ~ wt", table)
    assert pickle.loads(pickle.dumps(fit)).residuals().tolist() == fit.residuals().tolist()
    assert everything(reloaded(fit, path)) == everything(fit)
    assert "private-name" not in path.read_text()
    with pytest.raises(og.OgiveError, match="is an input"):
        fit.save(table)


@pytest.mark.parametrize("name", ["lm", "lm-groups", "glm", "rq", "loess", "variance_model"])
@pytest.mark.parametrize("kind", ["dict", "arrow", "lazy", "dask", "file", "stream"])
def test_fits_from_any_source_pickle_and_save(name, kind, path):
    MTCARS.write_csv(table := path.with_name("data.csv"))
    sources = {
        "dict": lambda: MTCARS.to_dict(as_series=False),
        "arrow": MTCARS.to_arrow,
        "lazy": MTCARS.lazy,
        "dask": lambda: pytest.importorskip("dask.dataframe").from_pandas(MTCARS.to_pandas(), 2),
        "file": lambda: table,
        "stream": lambda: og.scan(io.BytesIO(table.read_bytes())),
    }
    if kind == "dask" and name in ("lm-groups", "loess", "variance_model"):
        sources[kind] = MTCARS.to_pandas  # these need their rows in memory
    fit = fitted(name, sources[kind]())
    assert everything(reloaded(fit, path)) == everything(fit)
    assert everything(pickle.loads(pickle.dumps(fit))) == everything(fit)
    if kind == "file":
        with pytest.raises(og.OgiveError, match="is an input"):
            fit.save(table)


def test_a_large_glm_keeps_profile_intervals_only_if_they_were_asked_for(path, monkeypatch):
    monkeypatch.setattr("ogive.storage.encoding._MOST_PROFILING", 0)
    fit = fitted("glm")
    with pytest.raises(og.OgiveError, match="method='wald'"):
        reloaded(fit, path).tidy(conf_int=True)
    assert fit.tidy(conf_int=True).equals(reloaded(fit, path).tidy(conf_int=True))


def test_classes_can_be_renamed_and_their_fields_reordered(path, monkeypatch):
    before = everything(reloaded(fitted("variance_model"), path))
    assert not any(home.rpartition(".")[2] in path.read_text() for home in records.HOMES.values())
    in_order = records.field_types
    monkeypatch.setattr(records, "field_types", lambda kind: dict(reversed(in_order(kind).items())))
    monkeypatch.setattr(decoding, "layout", decoding.layout.__wrapped__)
    assert everything(og.load(path)) == before


def test_saving_refuses_once_the_data_file_has_changed(path):
    MTCARS.write_csv(table := path.with_name("data.csv"))
    fit = og.rq("mpg ~ wt", table)
    MTCARS[:20].write_csv(table)
    with pytest.raises(og.OgiveError, match="has changed"):
        fit.save(path)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_files_of_every_version_still_open(version):
    for name, values in expected(version)["answers"].items():
        fit = og.load(FOLDER / f"format-{version}" / "models" / f"{name}.json")
        np.testing.assert_allclose(answers(fit), values, rtol=1e-9, err_msg=name)
        assert fit.formula.partition(" ")[0] in str(fit.summary()) and len(fit.glance())


def test_stored_classes_change_only_with_a_migration():
    advice = "Raise storage.VERSION, add a migration and run tests/fixtures/saved_models.py."
    assert layout() == expected(storage.VERSION)["layout"], advice
    assert list(storage.MIGRATIONS) == list(VERSIONS[:-1])
    assert list(expected(storage.VERSION)["answers"]) == list(MODELS)


def test_every_stored_class_is_in_some_fixture():
    files = (FOLDER / f"format-{storage.VERSION}" / "models").iterdir()
    tags = {node["$"] for file in files for node in numbered(json.loads(file.read_text()))}
    assert tags == {*records.HOMES, "array"}


def test_migrations_run_in_order(path, monkeypatch):
    fitted("conformalize").save(path)

    def add(node):
        node["fields"]["missing"] += 1

    def multiply(node):
        node["fields"]["missing"] *= 7

    monkeypatch.setattr(storage, "VERSION", storage.VERSION + 2)
    steps = [{"lm": add}, {"lm": multiply}]
    monkeypatch.setattr(storage, "MIGRATIONS", dict(enumerate(steps, VERSIONS[-1])))
    assert og.load(path).fit.missing == 7


@pytest.mark.parametrize("name", [n for n in MODELS if n not in ("loess-direct", "local_quantile")])
def test_a_file_does_not_grow_with_the_rows(name, path):
    rng, sizes = np.random.default_rng(0), []
    for rows in (500, 2000):
        data = MTCARS.sample(rows, with_replacement=True, seed=0)
        data = data.with_columns(pl.col("mpg", "wt") + rng.normal(0, 0.1, rows))
        fitted(name, data).save(path)
        sizes.append(path.stat().st_size)
    one_number_a_row = 8 * 1500
    assert sizes[1] - sizes[0] < one_number_a_row * (1.5 if name == "conformalize" else 0.25)


def test_arrays_and_unused_env_are_not_stored(path):
    env = {"secret": "hunter2", "wt": [123.456] * 32, "k": 2.5, "rows": MTCARS}
    weights = np.full(32, 0.987654)
    fit = og.lm("mpg ~ I(k * wt)", MTCARS, env=env, weights=weights, subset=weights > 0)
    loaded = reloaded(fit, path)
    assert not any(text in path.read_text() for text in ("hunter2", "123.456", "0.987654"))
    again = loaded.update(data=MTCARS, weights=None, subset=None)
    assert dict(again.coef) == pytest.approx(dict(fit.coef))


@pytest.mark.parametrize("by", [None, "am"])
def test_functions_are_given_again(by, path):
    fit = og.lm("mpg ~ root(wt)", MTCARS, env={"root": np.cbrt}, by=by)
    loaded = reloaded(fit, path, env={"root": np.cbrt})
    assert loaded.predict(NEW).tolist() == fit.predict(NEW).tolist()
    assert loaded.update(data=MTCARS[:25]).nobs == 25
    with pytest.raises(og.OgiveError, match=r"calls 'root'.*env=\{'root': function\}"):
        og.load(path)


@pytest.mark.parametrize(
    "fit",
    [
        lambda: og.glm("cbind(carb, gear) ~ wt", MTCARS, "quasibinomial", vcov="HC1"),
        lambda: og.conformalize(og.rq("mpg ~ wt", MTCARS[:12], [0.1, 0.5, 0.9]), MTCARS[12:]),
        lambda: og.loess("mpg ~ wt", MTCARS, span="auto", period=9, weights="hp"),
        lambda: og.distreg("mpg ~ wt", MTCARS, "BCCG", by="am"),
        lambda: og.variance_model(og.glm("mpg ~ wt", MTCARS, "gamma"), method="constant"),
        lambda: og.lm("mpg ~ wt", MTCARS[:2]),
        lambda: og.lm("mpg ~ 0", MTCARS),
        lambda: og.lm("mpg ~ poly(I(wt + 2000), 3, raw=TRUE)", MTCARS, vcov="HC3"),
        lambda: og.lm("mpg ~ bs(wt, 4) + cut(hp, 3) + ordered(cyl) + am:wt", MTCARS),
        lambda: og.rq("mpg ~ wt", MTCARS, [0.3, 0.6], se="boot", draws=20),
        lambda: og.variance_model(og.loess("mpg ~ wt", MTCARS)),
    ],
)
def test_awkward_fits(fit, path):
    assert everything(reloaded(fit(), path)) == everything(fit())


@pytest.mark.parametrize("keys", [["b", "a"], [True, False], [dt.date(2020, 1, 1), dt.date.max]])
def test_keys_of_groups(keys, path):
    data = MTCARS.with_columns(key=pl.Series(keys * 16))
    fit = og.lm("mpg ~ wt", data, by=["key", "am"])
    loaded = reloaded(fit, path)
    assert loaded.keys() == fit.keys()
    assert loaded.predict(data).tolist() == pytest.approx(fit.predict(data).tolist(), rel=1e-12)


@pytest.mark.parametrize("model", [og.lm, og.glm])
def test_groups_that_were_solved_together(model, path):
    data = MTCARS.sample(300, with_replacement=True, seed=0).with_columns(g=np.arange(300) % 10)
    fit = model("mpg ~ wt", data, by="g")
    loaded = reloaded(fit, path)
    assert str(loaded.summary()) == str(fit.summary())
    np.testing.assert_allclose(loaded.predict(data), fit.predict(data), rtol=1e-13)
    assert pickle.loads(pickle.dumps(fit)).tidy().equals(fit.tidy())


def test_values_come_back_exactly():
    odd = np.array([np.nan, np.inf, -np.inf, -0.0, 5e-324, 0.1 + 0.2, 1.7976931348623157e308])
    arrays = [odd, np.tile(odd, (50, 1)).T, np.empty((3, 0)), np.array([2**63 - 1]), odd > 0]
    values = [*odd.tolist(), np.float64(1.5), {"$": ("é\ud800", None), 2: [True]}, dt.timedelta(1)]
    node = json.loads(json.dumps(Encoder().encode([arrays, values]), allow_nan=False))
    found, others = Decoder(node, {}).decode(node)
    assert repr(others) == repr(values)
    for one, other in zip(found, arrays, strict=True):
        assert (one.tobytes(), one.dtype, one.shape) == (other.tobytes(), other.dtype, other.shape)
    assert np.isfortran(found[1])


def test_reformatting_does_no_harm(path):
    before = everything(reloaded(fitted("lm"), path))
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert everything(og.load(path)) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged: it is cut short"),
        (lambda text: text.replace('"nobs": 32', '"nobs": 33'), "does not match its checksum"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer Ogive.*version 99"),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "no valid version"),
        (lambda text: text.replace('"sha256"', '"sha"'), "it lacks 'sha256'"),
        (lambda text: "", "not a saved model"),
        (lambda text: "x,y\n1,2\n", "not a saved model"),
        (lambda text: '{"a": ' + "[" * 100_000, "not a saved model"),
    ],
)
def test_damaged_files(damage, message, path):
    fitted("lm").save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(og.OgiveError, match=message):
        og.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"$": "call"', '"$": "os.system"', "not a part of any model"),
        ('"model": "lm"', '"model": "read"', "do not fit together"),
        ('"dtype": "float64"', '"dtype": "object"', "damaged"),
        ('"nobs": 32', '"nobs": "32"', "'nobs' of its lm is of the wrong type"),
        ('"nobs": 32', '"rows": 32', "'nobs', 'rows'"),
        ('"residual_quartiles"', '"predict"', "should not have, 'predict'"),
        ('"shape": [7, 7]', '"shape": [49]', "estimates do not fit together"),
        ("factor(cyl) +", "__import__('os').getcwd() +", "damaged"),
    ],
)
def test_edited_files_are_checked(old, new, message, path):
    fitted("lm").save(path)
    assert old in path.read_text()
    rewrite(path, json.loads(path.read_text().replace(old, new)))
    with pytest.raises(og.OgiveError, match=message):
        og.load(path)


def arrays_in(document):
    return [node for node in numbered(document) if node["$"] == "array"]


@pytest.mark.parametrize("name", MODELS)
def test_any_array_cut_short_is_refused(name, path):
    fitted(name).save(path)
    document, accepted = json.loads(path.read_text()), []
    for place, array in enumerate(arrays_in(document)):
        if len(array.get("values", ())) > 1 and array["shape"][0] > 1:
            changed = copy.deepcopy(document)
            node = list(arrays_in(changed))[place]
            node["shape"][0] -= 1
            del node["values"][np.prod(node["shape"]) :]
            rewrite(path, changed)
            try:
                accepted.append((og.load(path).call.model, array["id"], array["shape"]))
            except og.OgiveError as error:
                assert "is damaged" in str(error)
    assert len(accepted) == (name == "conformalize")  # fewer scores are a sound calibration


def test_a_failed_write_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_text(), os.listdir(path.parent)) == ("old", [path.name])


def test_writing_keeps_links_and_permissions(path):
    path.touch(0o600)
    (link := path.with_name("latest.json")).symlink_to(path)
    fitted("lm").save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert og.load(path).nobs == 32


@pytest.mark.parametrize(("name", "message"), [(".", "is a folder"), ("no/m", "does not exist")])
def test_places_that_cannot_be_written(name, message, tmp_path):
    with pytest.raises(og.OgiveError, match=message):
        fitted("lm").save(tmp_path / name)
