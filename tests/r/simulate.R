source("tests/r/common.R")

# Each case is followed by a uniform number, which shows that the stream is left where R leaves it.
cases <- alist(
  runif = runif(700)[c(1:3, 698:700)], runif_range = runif(5, c(-1, 2), 2),
  rnorm = rnorm(20), rnorm_recycled = rnorm(5, 1:2, c(3, 0, 1)),
  shuffle = sample(40), words = sample(c("a", "b", "c", "d"), 3), single = sample(1),
  replace = sample(6, 30, TRUE), power_of_two = sample(32768, 5, TRUE), wide = sample(100000, 10, TRUE),
  across_16_bits = sample(32775, 20), long = tail(sample(70000), 5), huge = sample(2e7, 10),
  largest = sample(2^31 - 1, 5),
  coin = sample(0:1, 20, TRUE, c(0.5, 0.5)), weighted = sample(7, 30, TRUE, c(1, 3, 1, 2, 3, 1, 0)),
  weighted_once = sample(7, 5, FALSE, c(1, 3, 1, 2, 3, 1, 0)),
  weighted_many = sample(900, 12, FALSE, 0:899 %% 7), weighted_single = sample(900, 1, FALSE, 1:900),
  weighted_wide = sample(50, 12, TRUE, 1:50 %% 7),
  in_turn = c(sample(5), rnorm(2), sample(3, 4, TRUE), sample(70000, 2), runif(2), sample(9, 1))
)
seeds <- c(0, 1, 8, -5, 2147483647)
values <- lapply(cases, function(case) lapply(seeds, function(seed) {
  set.seed(seed)
  list(values = I(eval(case)), following = runif(1))
}))

set.seed(3)
x1 <- rnorm(4)
x2 <- rnorm(4)
problem <- list(x1 = x1, x2 = x2, y = 5 + 2 * x1 - x2 + rnorm(4, 0, 0.5))
write_reference(list(seeds = seeds, cases = values, problem = problem), "simulate")
