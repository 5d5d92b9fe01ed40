# Linear models on real data: model matrices, fits, predictions, influence and printed summaries.
source("tests/r/common.R")
library(splines)

case <- function(data, ..., weights = NULL, subset = NULL) {
  lapply(c(...), function(f) list(data = data, formula = f, weights = weights, subset = subset))
}
cases <- c(
  case("mtcars",
    "mpg ~ wt", "mpg ~ .", "mpg ~ . - disp - carb", "mpg ~ wt * hp", "mpg ~ wt:hp", "mpg ~ 1",
    "mpg ~ 0 + wt", "mpg ~ wt - 1 + hp", "mpg ~ (wt + hp + qsec)^2", "mpg ~ (wt + hp + qsec)**3",
    "mpg ~ (wt + hp + am)^3 - wt:hp", "log(mpg) ~ .", "1/mpg ~ wt", "I(100/mpg) ~ I(hp/wt)",
    "mpg ~ factor(cyl)", "mpg ~ factor(cyl) - 1", "mpg ~ wt * factor(cyl)", "mpg ~ factor(cyl)/wt",
    "mpg ~ wt %in% factor(cyl)", "mpg ~ factor(cyl):factor(am)", "mpg ~ factor(cyl) * factor(gear)",
    "mpg ~ factor(carb) + wt", "mpg ~ factor(carb):wt + factor(am) - 1", "mpg ~ ordered(cyl) * wt",
    "mpg ~ ordered(carb) + hp", "mpg ~ as.factor(gear) + I(wt^2) + wt", "mpg ~ I(cyl^2) + I(cyl * gear)",
    "mpg ~ I(hp > 120)", "mpg ~ I(hp > 120) - 1", "mpg ~ (hp > 120) * wt", "mpg ~ I(hp > 120 & wt < 3.5)",
    "mpg ~ I(!(am == 1) | vs != 0)", "mpg ~ I(cyl %in% c(4, 6))", "mpg ~ I(carb %in% 1:3) + I(hp%%7)",
    "mpg ~ I(hp%/%50) + I(-wt) + I(2^-wt)", "mpg ~ poly(hp, 3)", "mpg ~ poly(hp, 1) + poly(wt, degree = 2)",
    "mpg ~ poly(hp, 3, raw = TRUE)", "mpg ~ poly(wt, 2, raw = T) * factor(am)", "mpg ~ poly(wt, hp, degree = 2)",
    "mpg ~ ns(hp, 3)", "mpg ~ ns(hp, df = 4) + ns(wt, 1)", "mpg ~ ns(hp, knots = c(100, 200))",
    "mpg ~ ns(wt, 3, intercept = TRUE) - 1", "mpg ~ ns(wt, df = 3, Boundary.knots = c(2, 5))",
    "mpg ~ bs(hp)", "mpg ~ bs(hp, 5)", "mpg ~ bs(wt, degree = 1, knots = c(2.5, 3.5))",
    "mpg ~ bs(wt, df = 5, degree = 2, intercept = TRUE) + 0", "mpg ~ bs(wt, 4, Boundary.knots = c(2, 5))",
    "mpg ~ ns(carb, 5)", "mpg ~ scale(wt) + scale(hp, scale = FALSE)", "mpg ~ scale(wt, center = FALSE)",
    "scale(mpg) ~ scale(wt, center = 3, scale = 2) * I(scale(hp)^2)", "mpg ~ log(hp, 2) + log10(disp) + log1p(wt) + log2(qsec)",
    "sqrt(mpg) ~ exp(-wt) + abs(hp - 150) + sin(2 * pi * qsec/24) + cos(qsec)", "mpg ~ log(hp, base = 3)",
    "mpg ~ pmin(wt, 3) + pmax(hp - 150, 0, am)", "mpg ~ round(wt) + round(drat, 1) + floor(qsec)",
    "mpg ~ ifelse(wt > 3, wt, 0)", "mpg ~ ifelse(am == 1, 'manual', \"Automatic\")", "mpg ~ ifelse(wt > 3, TRUE, vs == 1)",
    "mpg ~ wt + offset(-hp/30)", "mpg ~ offset(log(hp)) + wt + offset(qsec)", "mpg ~ cut(hp, c(0, 100, 200, Inf))",
    "log(mpg) ~ cut(wt, c(-Inf, 2.5, 3.44, Inf), right = FALSE)", "mpg ~ cut(disp * 10, c(0, 1500, 3000, 5000), dig.lab = 4)",
    "mpg ~ cut(hp, c(52, 110, 335), include.lowest = TRUE) - 1", "log(mpg) ~ cut(hp, c(60, 100, 200), c('low', 'high'))",
    "mpg ~ cut(hp, seq(50, 350, by = 100), labels = FALSE)", "mpg ~ cut(wt, 1:6, ordered_result = TRUE)",
    "mpg ~ interaction(am, vs)", "mpg ~ interaction(cyl, gear, sep = '_')", "mpg ~ relevel(factor(cyl), ref = '8')",
    "mpg ~ relevel(factor(gear), 2)", "mpg ~ factor(cyl, levels = c(8, 4, 6))", "mpg ~ factor(am, labels = c('auto', 'manual'))",
    "mpg ~ factor(cyl, levels = c(6, 8))", "mpg ~ C(factor(cyl), contr.sum) * wt", "mpg ~ C(factor(carb), helmert)",
    "mpg ~ C(factor(gear), poly)", "mpg ~ C(factor(carb), sum):wt + wt", "mpg ~ wt + I(2 * wt) + hp",
    "mpg ~ I(wt * 1e5) + I(hp * 0.0001) + I(qsec * 100000L) + I(drat * 1234567.125)", "am == 1 ~ wt",
    "mpg ~ as.numeric(hp > 100) + as.numeric(as.character(cyl))", "mpg ~ factor(round(wt * 2)/2)", "mpg ~ hp:wt + wt + hp",
    "mpg ~ as.logical(am) + I(hp/IQR(hp)) + lgamma(carb)", "mpg ~ polym(wt, hp, degree = 2)",
    "mpg ~ sinpi(qsec/12) + cospi(qsec/12) + sinh(wt) + cosh(drat) + acosh(carb)",
    "qnorm(mpg/50) ~ pnorm(wt - 3) + atanh(hp/400)", "mpg ~ cut(hp, quantile(hp), include.lowest = TRUE)"
  ),
  case("iris",
    "Sepal.Length ~ .", "Sepal.Length ~ .^2", "Sepal.Length ~ Species * (Petal.Length + Petal.Width)",
    "Sepal.Length ~ Petal.Length:Species", "Sepal.Length ~ 0 + Petal.Length + Species",
    "Sepal.Length ~ Species/poly(Petal.Length, 2)", "Sepal.Length ~ I(Species == 'setosa') + `Petal.Width`",
    "Sepal.Length ~ I(Species %in% c('setosa', 'virginica'))", "Sepal.Length ~ ns(Petal.Width, 2):Species"
  ),
  case("warpbreaks",
    "breaks ~ wool * tension", "breaks ~ wool/tension", "breaks ~ wool:tension - 1", "breaks ~ tension + wool:tension",
    "log(breaks) ~ C(factor(wool), sum) * C(factor(tension), sum)", "breaks ~ ordered(tension, levels = c('L', 'M', 'H')) * wool",
    "breaks ~ interaction(wool, tension)"
  ),
  case("airquality",
    "Ozone ~ .", "Ozone ~ Solar.R + poly(Temp, 2)", "log(Ozone) ~ ns(Wind, 3) + factor(Month)", "Temp ~ is.na(Ozone) + Wind",
    "Ozone ~ scale(Solar.R) + bs(Temp, 4)", "Temp ~ ns(Ozone, 3)", "Temp ~ I(Ozone > 50 | Wind < 8)",
    "Temp ~ ifelse(is.na(Ozone), 0, Ozone)", "Temp ~ pmax(Ozone, Wind, na.rm = TRUE)",
    "Temp ~ addNA(Ozone > 50) + addNA(Month)"
  ),
  case("prestige", "prestige ~ education + log(income) * type", "prestige ~ type/(education + women) - 1"),
  case("esoph", "ncases ~ agegp + alcgp + tobgp", "ncases ~ agegp * alcgp", "ncontrols ~ ordered(agegp) + agegp:ncases"),
  case("quine", "Days ~ Eth * Sex * Age", "Days ~ (Eth + Sex + Age + Lrn)^2", "Days ~ Eth/Sex/Age", "Days ~ Age:Lrn:Eth - 1"),
  case("chickweight", "weight ~ Time + factor(Chick)", "weight ~ factor(Diet) + factor(Chick) + Time", "weight ~ factor(Chick) * Time"),
  case("mtcars", "mpg ~ wt + factor(cyl)", "mpg ~ 0 + wt", "mpg ~ poly(hp, 2) + offset(wt)", weights = "qsec"),
  case("mtcars", "mpg ~ poly(hp, 2) + factor(cyl)", "mpg ~ ns(wt, 3) + scale(hp)", subset = "cyl > 4"),
  case("airquality", "Ozone ~ Wind + factor(Month)", weights = "1/Solar.R", subset = "Month != 6 & Temp > 60"),
  case("cars", "dist ~ speed", subset = "speed < 9")
)

run <- function(case) {
  d <- read_data(case$data)
  call <- bquote(lm(.(as.formula(case$formula)), d))
  if (!is.null(case$weights)) call$weights <- str2lang(case$weights)
  if (!is.null(case$subset)) call$subset <- str2lang(case$subset)
  fit <- suppressWarnings(eval(call))
  s <- summary(fit)
  x <- model.matrix(fit)
  rows <- as.integer(rownames(x))
  some <- rows[c(2, length(rows))]
  # Among all the rows, so that functions which R does not remember see the same data.
  p <- suppressWarnings(predict(fit, d[if (is.null(case$subset)) TRUE else rows, ], interval = "prediction", se.fit = TRUE))
  printed <- capture.output(print(s, signif.stars = TRUE))
  c(case, list(
    names = I(colnames(x)), fingerprint = I(drop(sin(seq_along(rows)) %*% x)), rows = some - 1,
    coef = I(coef(fit)), se = I(sqrt(diag(vcov(fit)))),
    glance = c(s$r.squared, s$adj.r.squared, s$sigma, logLik(fit), AIC(fit), BIC(fit), nobs(fit)),
    predicted = unname(cbind(p$fit[as.character(some), ], p$se.fit[match(some, as.integer(rownames(p$fit)))])),
    influence = unname(cbind(hatvalues(fit), cooks.distance(fit), rstandard(fit), rstudent(fit))[as.character(some), ]),
    printed = if (ncol(x) < 12) I(printed[grep("Residuals:", printed)[1]:(length(printed) - 1)])
  ))
}
options(width = 300)
write_reference(lapply(cases, run), "lm")
