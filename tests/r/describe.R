source("tests/r/common.R")
set.seed(1)
air <- read_data("airquality")
samples <- list(
  ages = c(21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72), ozone = air$Ozone,
  eruptions = faithful$eruptions, two = c(-1.5, 4), ties = c(0, 0, 0, 0, 0, 0, 1),
  tenths = (1:30) / 10, heavy = round(rt(100, 2), 3), far = 1e9 + round(runif(25), 3),
  tiny = round(rnorm(10), 2) * 1e-9, constant = c(5, 5, 5)
)
probs <- c(0, 0.01, 0.07, 0.1, 0.145, 0.15, 0.25, 0.29, 0.3, 0.375, 0.5, 0.55, 0.57, 0.7, 0.75, 0.9, 0.99, 1)
bins <- function(...) lapply(hist(..., plot = FALSE)[c("breaks", "counts", "density")], I)
curve <- function(...) with(density(..., na.rm = TRUE), list(bw = bw, x = range(x), y = y[seq(1, length(y), 17)]))

one <- function(x) {
  box <- boxplot.stats(x)
  list(
    x = x, var = var(x, na.rm = TRUE), fivenum = fivenum(x),
    quantile = lapply(1:9, function(type) quantile(x, probs, TRUE, FALSE, type)),
    box = list(stats = box$stats, n = box$n, conf = box$conf, out = I(box$out)),
    hist = list(sturges = bins(x), left = bins(x, right = FALSE), twenty = bins(x, 20), scott = bins(x, "scott")),
    density = list(plain = curve(x), other = curve(x, adjust = 0.5, n = 600, cut = 1))
  )
}

ranges <- c(
  lapply(1:300, function(i) {
    x <- signif(sort(rnorm(2, sample(c(0, 0, 10, 1000), 1))) * 10^sample(-6:6, 1), sample(2:5, 1))
    list(x = x, n = sample(1:30, 1))
  }),
  lapply(c(0, 1, -1, 0.3, 7, 10, 25, 100, -340, 12345), function(v) list(x = c(v, v), n = 2))
)
ranges <- lapply(ranges, function(r) {
  breaks <- hist(r$x, r$n, plot = FALSE)$breaks
  c(r, list(ends = range(breaks), count = length(breaks)))
})

methods <- c("pearson", "spearman", "kendall")
matrices <- sapply(c("complete", "pairwise"), simplify = FALSE, function(use) {
  c(list(cov = cov(air, use = use)), sapply(methods, function(m) cor(air, use = use, method = m), simplify = FALSE))
})

pairs <- lapply(c(4, 8, 10, 30, 49, 50, 200), function(n) {
  x <- sample(1000, n)
  list(x = x, y = round(x * sample(c(-0.4, 0.5), 1) + rnorm(n, sd = 300), 3))
})
pairs <- c(pairs, list(list(x = air$Ozone, y = air$Wind), list(x = mtcars$cyl, y = mtcars$gear)))
tests <- lapply(pairs, function(pair) {
  grid <- expand.grid(method = methods, alternative = c("two.sided", "less", "greater"), stringsAsFactors = FALSE)
  pair$cases <- Map(function(method, alternative) {
    test <- suppressWarnings(cor.test(pair$x, pair$y, alternative, method, conf.level = 0.9))
    list(
      method = method, alternative = alternative, interval = test$conf.int,
      values = unname(c(test$estimate, test$statistic, test$p.value))
    )
  }, grid$method, grid$alternative, USE.NAMES = FALSE)
  pair
})

# By default R stops its search for the root of Sheather and Jones's equation early.
bandwidths <- lapply(list(faithful$eruptions, as.numeric(precip), -rivers, c(1, 2, 4)), function(x) {
  rules <- suppressWarnings(sapply(c("nrd", "SJ-dpi", "ucv", "bcv"), function(bw) density(x, bw)$bw))
  list(x = x, rules = as.list(c(rules, SJ = bw.SJ(x, tol = 1e-12))))
})

row <- function(x) unname(c(summary(x)[1:6], sd(x, na.rm = TRUE)))
write_reference(list(
  rank_covariances = sapply(methods[-1], function(m) cov(air, use = "complete", method = m), simplify = FALSE),
  probs = probs, samples = lapply(samples, one), ranges = ranges, matrices = matrices, tests = tests,
  fd = bins(faithful$waiting, "FD"), bandwidths = bandwidths,
  scale = list(both = scale(air)[1:6, ], uncentred = scale(air, FALSE)[1:6, ], unscaled = scale(air, scale = FALSE)[1:6, ]),
  describe = lapply(air, row), by_month = unname(lapply(split(air$Ozone, air$Month), row))
), "describe")
