# Writes the bundled data sets from the R packages that publish them. From the project's root:
#   Rscript src/ogive/datasets/write.R
seatbelts <- data.frame(
  year = rep(1969:1984, each = 12), month = rep(1:12, 16),
  Seatbelts[, c("drivers", "front", "rear", "law")]
)
seatbelts$rear_share <- seatbelts$rear / (seatbelts$front + seatbelts$rear)

sets <- list(
  airquality = airquality, cars = cars, faithful = faithful, iris = iris, mtcars = mtcars,
  seatbelts = seatbelts, warpbreaks = warpbreaks,
  crabs = glm2::crabs[c("Satellites", "Width", "Dark", "GoodSpine")],
  dbbmi = gamlss.data::dbbmi, engel = get(data("engel", package = "quantreg")),
  galton = HistData::Galton, insurance = MASS::Insurance, mcycle = MASS::mcycle
)
for (name in names(sets)) {
  path <- file.path("src", "ogive", "datasets", paste0(name, ".csv"))
  write.csv(sets[[name]], path, row.names = FALSE, quote = FALSE, na = "")
}
