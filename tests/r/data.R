# Writes the data sets that the tests share. Their sources are in tests/data/README.md.
sets <- list(
  airquality = airquality, cars = cars, esoph = esoph, faithful = faithful, iris = iris,
  mtcars = mtcars, stackloss = stackloss, swiss = swiss, toothgrowth = ToothGrowth, trees = trees,
  warpbreaks = warpbreaks, chickweight = ChickWeight, birthwt = MASS::birthwt,
  insurance = MASS::Insurance, mcycle = MASS::mcycle, quine = MASS::quine,
  prestige = carData::Prestige, engel = get(data("engel", package = "quantreg"))
)
for (name in names(sets)) {
  write.csv(sets[[name]], file.path("tests", "data", paste0(name, ".csv")), row.names = FALSE)
}
