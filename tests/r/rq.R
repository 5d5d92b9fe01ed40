# Quantile regression as quantreg fits it.
source("tests/r/common.R")
suppressMessages(library(quantreg))
library(splines)

case <- function(data, formula, tau, weights = NULL) {
  d <- read_data(data)
  d$.w <- if (is.null(weights)) 1 else eval(str2lang(weights), d)
  f <- as.formula(formula)
  # "nid" takes 1.5e-8 off each weighted gap between quantiles, in whatever units the response has.
  # Large weights change nothing else, and make that negligible.
  d$.large <- d$.w * 2^20
  fit <- function(tau, se = "") {
    if (se == "nid") rq(f, tau, d, weights = .large) else rq(f, tau, d, weights = .w)
  }
  one <- function(tau) {
    m <- fit(tau)
    errors <- function(se) {
      s <- summary(fit(tau, se), se = se, covariance = TRUE)
      list(vcov = s$cov, p_value = unname(s$coefficients[, 4]))
    }
    r <- residuals(m)
    band <- predict(fit(tau, "nid"), na.omit(d)[1:3, ], interval = "confidence", se = "nid")
    list(
      coef = as.list(coef(m)), loss = sum(d[names(r), ".w"] * r * (tau - (r < 0))),
      log_lik = as.numeric(logLik(m)), aic = AIC(m)[1], band = unname(band),
      nid = errors("nid"), iid = errors("iid"), ker = errors("ker")
    )
  }
  slopes <- function(se) as.list(anova(fit(tau, se), se = se)$table)
  list(
    data = data, formula = formula, tau = I(tau), weights = weights, fits = lapply(tau, one),
    slopes = if (length(tau) > 1) list(nid = slopes("nid"), ker = slopes("ker"))
  )
}

cases <- suppressWarnings(list(
  engel = case("engel", "foodexp ~ income", c(0.1, 0.25, 0.5, 0.75, 0.9)),
  engel_weighted = case("engel", "foodexp ~ income", c(0.3, 0.6), "1000 / income"),
  engel_extreme = case("engel", "log(foodexp) ~ log(income)", 0.01),
  trees = case("trees", "Volume ~ Girth + Height", c(0.1, 0.41)),
  engel_origin = case("engel", "foodexp ~ income - 1", 0.4),
  airquality = case("airquality", "Ozone ~ Solar.R + Wind * Temp", c(0.3, 0.7)),
  mcycle = case("mcycle", "accel ~ ns(times, 6)", c(0.23, 0.77)),
  prestige = case("prestige", "prestige ~ log(income) + education + type", c(0.33, 0.52)),
  swiss = case("swiss", "Fertility ~ Agriculture + Education + Catholic", 0.5)
))
write_reference(cases, "rq")
