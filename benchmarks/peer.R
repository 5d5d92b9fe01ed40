# Times one piece of R code for harness.py, and writes the best time and the answer.
job <- jsonlite::read_json(commandArgs(TRUE)[1])
read_column <- function(place) {
  column <- job$columns[[place]]
  values <- readBin(file.path(job$folder, place), "double", job$rows)
  values[is.nan(values)] <- NA
  if (column$type == "number") return(values)
  text <- unlist(column$levels)[values + 1]
  if (column$type == "factor") factor(text, unlist(column$levels)) else text
}
d <- list2DF(setNames(lapply(seq_along(job$columns), read_column), sapply(job$columns, `[[`, "name")))
options(fixest_nthreads = job$threads, warn = -1)
invisible(suppressMessages(eval(parse(text = job$setup))))
work <- eval(parse(text = paste("function() {", job$code, "}")))
now <- function() as.numeric(Sys.time())

file.create(file.path(job$folder, "started"))
start <- now()
answer <- work()
best <- now() - start
report <- function() writeBin(c(best, as.numeric(unlist(answer))), file.path(job$folder, "result"))
report()
deadline <- now() + job$seconds
runs <- 0
while (best < 10 * job$seconds + 1 && (runs < (if (best < job$seconds) 3 else 1) || now() < deadline)) {
  start <- now()
  work()
  best <- min(best, now() - start)
  runs <- runs + 1
}
report()
