# Shared by the scripts that write reference values. Run them from the project's root:
#   Rscript tests/r/NAME.R
invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
icuSetCollate(locale = "en_US")

read_data <- function(name) read.csv(file.path("tests", "data", paste0(name, ".csv")))

write_reference <- function(values, name) {
  path <- file.path("tests", "reference", paste0(name, ".json"))
  jsonlite::write_json(values, path, digits = I(15), auto_unbox = TRUE, na = "null", null = "null")
}
