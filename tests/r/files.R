# Writes the RDS file that tests/test_read_formats.py reads.
table <- data.frame(
  x = c(1.5, NA, 3), k = c(1L, NA, 3L), ok = c(TRUE, FALSE, NA), name = c("a", NA, "é"),
  dose = factor(c("low", "high", NA), levels = c("low", "high")),
  day = as.Date(c("2020-03-04", NA, "1969-12-31")),
  time = as.POSIXct(c("2020-03-04 10:00:00", NA, "2021-01-01 00:00:01"), tz = "UTC")
)
saveRDS(table, file.path("tests", "reference", "files.rds"))
