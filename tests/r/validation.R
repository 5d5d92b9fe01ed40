# Scores by their definitions, cross-validation by plain refitting, and intervals from package boot.
source("tests/r/common.R")
library(splines)

scores <- function(fit, held, y) {
  p <- predict(fit, held, se.fit = TRUE, interval = "prediction", level = 0.9)
  mu <- p$fit[, "fit"]
  s <- sqrt(p$se.fit^2 + p$residual.scale^2)
  crps <- mapply(function(z) {
    integrate(function(t) pt(t, p$df)^2, -Inf, z, rel.tol = 1e-11)$value +
      integrate(function(t) pt(-t, p$df)^2, z, Inf, rel.tol = 1e-11)$value
  }, (y - mu) / s) * s
  errors <- y - p$fit[, c("lwr", "fit", "upr"), drop = FALSE]
  pinball <- drop((errors * (rep(c(0.05, 0.5, 0.95), each = length(y)) - (errors < 0))) %*% rep(1 / 3, 3))
  cbind((y - mu)^2, abs(y - mu), crps, log(s) - dt((y - mu) / s, p$df, log = TRUE), pinball,
        errors[, 1] >= 0 & errors[, 3] <= 0, errors[, 1] - errors[, 3])
}
pooled <- function(rows) unname(replace(colMeans(rows), 1, sqrt(mean(rows[, 1]))))

d <- read_data("mtcars")
validate <- function(formula, folds) {
  parts <- lapply(unique(folds), function(k) scores(lm(formula, d[folds != k, ]), d[folds == k, ], d$mpg[folds == k]))
  list(scores = pooled(do.call(rbind, parts)), mae_se = sd(sapply(parts, function(p) mean(p[, 2]))) / sqrt(length(parts)))
}
formulas <- c("mpg ~ wt + factor(cyl)", "mpg ~ poly(hp, 2) + scale(wt)", "mpg ~ ns(hp, 3)", "mpg ~ scale(wt):hp")
crossed <- lapply(formulas, function(f) list(formula = f, four = validate(f, 0:31 %% 4), loo = validate(f, 1:32)))

set.seed(1)
cars <- read_data("cars")
draws <- boot::boot(cars, function(d, rows) coef(lm.fit(cbind(1, d$speed[rows]), d$dist[rows])), 100000)
limits <- boot::boot.ci(draws, type = c("perc", "bca"), index = 2, L = boot::empinf(draws, type = "jack", index = 2))
write_reference(list(
  held_out = pooled(scores(lm(mpg ~ wt, d[1:20, ]), d[21:32, ], d$mpg[21:32])), crossed = crossed,
  boot = list(se = sd(draws$t[, 2]), percentile = limits$percent[4:5], bca = limits$bca[4:5])
), "validation")
