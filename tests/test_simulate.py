import pickle

import numpy as np
import pytest
from support import reference

import ogive as og

R = reference("simulate")
WEIGHTS = [1, 3, 1, 2, 3, 1, 0]
CASES = {
    "runif": lambda r: r.runif(700)[[0, 1, 2, -3, -2, -1]],
    "runif_range": lambda r: r.runif(5, [-1, 2], 2),
    "rnorm": lambda r: r.rnorm(20),
    "rnorm_recycled": lambda r: r.rnorm(5, [1, 2], [3, 0, 1]),
    "shuffle": lambda r: r.sample(40),
    "words": lambda r: r.sample(list("abcd"), 3),
    "single": lambda r: r.sample(1),
    "replace": lambda r: r.sample(6, 30, replace=True),
    "power_of_two": lambda r: r.sample(32768, 5, replace=True),
    "wide": lambda r: r.sample(100_000, 10, replace=True),
    "across_16_bits": lambda r: r.sample(32775, 20),
    "long": lambda r: r.sample(70_000)[-5:],
    "huge": lambda r: r.sample(2e7, 10),
    "largest": lambda r: r.sample(2**31 - 1, 5),
    "coin": lambda r: r.sample([0, 1], 20, replace=True, prob=[0.5, 0.5]),
    "weighted": lambda r: r.sample(7, 30, replace=True, prob=WEIGHTS),
    "weighted_once": lambda r: r.sample(7, 5, prob=WEIGHTS),
    "weighted_many": lambda r: r.sample(900, 12, prob=np.arange(900) % 7),
    "weighted_single": lambda r: r.sample(900, 1, prob=range(1, 901)),
    "weighted_wide": lambda r: r.sample(50, 12, True, np.arange(1, 51) % 7),
    "in_turn": lambda r: np.r_[
        r.sample(5),
        r.rnorm(2),
        r.sample(3, 4, True),
        r.sample(70000, 2),
        r.runif(2),
        r.sample(9, 1),
    ],
}


@pytest.mark.parametrize("case", R["cases"])
@pytest.mark.parametrize("most_interpreted", [0, np.inf])
def test_the_stream_is_rs(case, most_interpreted, monkeypatch):
    monkeypatch.setattr("ogive.simulation.loops._MOST_INTERPRETED", most_interpreted)
    for seed, expected in zip(R["seeds"], R["cases"][case], strict=True):
        random = og.RRandom(seed)
        values = expected["values"]
        values = values if case == "words" else pytest.approx(values, rel=1e-13)
        assert CASES[case](random).tolist() == values
        assert random.runif(1)[0] == pytest.approx(expected["following"], rel=1e-13)


def test_a_stream_goes_on_in_its_copy_and_in_pieces():
    (random := og.RRandom(1)).sample(10)
    twin = pickle.loads(pickle.dumps(random))
    np.testing.assert_array_equal(random.rnorm(70_003), np.r_[twin.rnorm(3), twin.rnorm(70_000)])


def test_a_course_example():
    age = np.array([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72])
    cost = np.maximum(0, 100 * age + age**2 + og.RRandom(8).rnorm(12, 0, 4000).round())
    assert cost.tolist() == [2203, 7586, 3215, 3946, 9853, 7269, 7844, 5468, 0, 8583, 8385, 13552]


def test_a_regression_problem_is_rs_and_can_be_recovered():
    small = og.make_regression(4, [2, -1], intercept=5, noise=0.5, seed=3)
    for name, expected in R["problem"].items():
        assert small[name].to_list() == pytest.approx(expected, rel=1e-13)
    truth = {"(Intercept)": 1.0, "a": 2.0, "b": -3.0}
    data = og.make_regression(20_000, truth, noise=0.5, correlation=0.6, seed=1)
    assert dict(og.lm("y ~ a + b", data).coef) == pytest.approx(truth, abs=0.02)
    assert og.cor(data["a"], data["b"]) == pytest.approx(0.6, abs=0.02)
    assert og.make_regression(2, {"(Intercept)": 3}, noise=0).rows() == [(3,), (3,)]


def test_new_responses_follow_the_fit():
    fit = og.lm("Ozone ~ Solar.R", og.datasets.load("airquality"))
    draws = og.simulate(fit, 4000, new={"Solar.R": [100, None]}, seed=1)
    lower, upper = fit.distribution({"Solar.R": [100]}).interval(0.9)
    assert np.mean((lower < draws[0]) & (draws[0] < upper)) == pytest.approx(0.9, abs=0.02)
    assert np.isnan(draws[1]).all()
    np.testing.assert_array_equal(og.simulate(fit, 2, seed=5), og.simulate(fit, 2, seed=5))
    new = {"Solar.R": [100, 100]}
    light, heavy = og.simulate(fit, 4000, new=new, weights=[1, 4], seed=1).std(axis=1)
    assert light / heavy == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: og.RRandom(1.5), "seed=1.5"),
        (lambda: og.RRandom(1).rnorm(-1), "n=-1"),
        (lambda: og.RRandom(1).rnorm(2, sd=-1), "negative"),
        (lambda: og.RRandom(1).runif(2, 3, 1), "above max"),
        (lambda: og.RRandom(1).sample(3, 4), "replace=True"),
        (lambda: og.RRandom(1).sample(3, 2, prob=[1, 0, 0]), "at least 2 above 0"),
        (lambda: og.RRandom(1).sample(300, 2, True, [1] * 300), "up to 200"),
        (lambda: og.make_regression(5, [1, 1, 1], correlation=-0.6), "between -0.5 and 1"),
        (lambda: og.make_regression(5, {"y": 1}), "another name"),
        (lambda: og.simulate("fit"), "fitted model"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(og.OgiveError, match=message):
        call()


def test_ragged_values_and_needless_weights_are_explained():
    with pytest.raises(og.OgiveError, match="list of values"):
        og.RRandom(1).sample([[1], [1, 2]])
    fit = og.local_quantile("dist ~ speed", og.datasets.load("cars"), [0.25, 0.75], radius=5)
    with pytest.raises(og.OgiveError, match="Leave weights= out"):
        og.simulate(fit, weights="speed")
