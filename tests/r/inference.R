# Robust covariances, tests, term selection and influence, for lm and glm.
source("tests/r/common.R")
suppressMessages({library(sandwich); library(car); library(lmtest)})

case <- function(data, formula, smaller, hypothesis, cluster, family = NULL, weights = NULL) {
  list(data = data, formula = formula, smaller = smaller, hypothesis = I(hypothesis), cluster = cluster, family = family, weights = weights)
}
cases <- list(
  case("prestige", "prestige ~ education + log(income) * type + women", "prestige ~ education + type", c("education = 2 * women + 1", "typeprof = typewc"), c("census", "type")),
  case("quine", "Days ~ Eth * Age + Sex * Lrn", "Days ~ Eth + Age", "AgeF1 + AgeF2 = 0", c("Age", "Days"), weights = "1 + (Sex == 'M')"),
  case("chickweight", "log(weight) ~ factor(Time %/% 4) + factor(Diet) * I(Time^2)", "log(weight) ~ factor(Time %/% 4)", "factor(Diet)2 = factor(Diet)3", c("Chick", "Time")),
  case("mtcars", "mpg ~ 0 + wt + poly(hp, 2) + qsec", "mpg ~ 0 + wt", "wt = -4", c("carb", "gear")),
  case("birthwt", "low ~ age + factor(race) * smoke + lwt", "low ~ age + smoke", c("age = 0", "smoke = 1"), c("age", "lwt"), "binomial"),
  case("warpbreaks", "breaks ~ wool * tension", "breaks ~ tension", "woolB = tensionM", c("breaks", "tension"), "poisson"),
  case("quine", "Days ~ Eth * Sex + Age", "Days ~ Eth", "EthN = 0", c("Days", "Age"), "quasipoisson"),
  case("mtcars", "mpg ~ wt * hp + factor(cyl)", "mpg ~ wt", "wt = 0", c("carb", "gear"), "Gamma", weights = "qsec"),
  case("swiss", "Fertility ~ Agriculture + Education * Catholic", "Fertility ~ Education", "Education = -1", c("Examination", "Education"), "gaussian")
)

fit_case <- function(case, formula, d) {
  call <- if (is.null(case$family)) quote(lm(f, data = d)) else quote(glm(f, data = d, control = list(epsilon = 1e-14, maxit = 100)))
  call[[2]] <- as.formula(formula)
  if (!is.null(case$family)) call$family <- as.name(case$family)
  if (!is.null(case$weights)) call$weights <- str2lang(case$weights)
  fit <- eval(call)
  # A second run, from the optimum, makes the working weights belong to the final coefficients.
  if (!is.null(case$family)) fit$weights <- (tight <- update(fit, start = coef(fit)))$weights
  if (!is.null(case$family)) fit$qr <- tight$qr
  fit
}
plain <- function(table) list(terms = I(trimws(rownames(table))), values = unname(as.matrix(table)))

run <- function(case) {
  d <<- na.omit(read_data(case$data))
  fit <- fit_case(case, case$formula, d)
  smaller <- fit_case(case, case$smaller, d)
  is_lm <- is.null(case$family)
  is_fixed <- isTRUE(case$family %in% c("binomial", "poisson"))
  test <- if (is_fixed) "Chisq" else "F"
  hc3 <- vcovHC(fit, "HC3")
  robust <- c(
    sapply(paste0("HC", 0:3), function(type) vcovHC(fit, type), simplify = FALSE),
    list(one = vcovCL(fit, d[case$cluster[1]]), two = vcovCL(fit, d[case$cluster]))
  )
  wald <- function(type) {
    table <- if (is_lm) Anova(fit, type = type, vcov. = hc3) else Anova(fit, type = type, vcov. = hc3, test.statistic = "Wald")
    plain(table[rownames(table) != "Residuals", ])
  }
  factors <- suppressWarnings(suppressMessages(vif(fit)))
  c(case, list(
    robust = lapply(robust, unname),
    type1 = plain(if (is_lm) anova(fit) else anova(fit, test = test)),
    type2 = plain(Anova(fit, type = 2)), type3 = plain(Anova(fit, type = 3)),
    wald2 = suppressMessages(wald(2)), wald3 = suppressMessages(wald(3)),
    nested = plain(anova(smaller, fit, test = test)),
    wald_nested = unlist(waldtest(smaller, fit, vcov = hc3, test = test)[2, 2:4]),
    drop1 = plain(drop1(fit, test = test)),
    drop1_lrt = drop1(fit, test = "Chisq")[["Pr(>Chi)"]],
    restricted = unlist(rev(linearHypothesis(fit, case$hypothesis, test = test)[2, ])[2:1]),
    vif = if (is.matrix(factors)) factors[, 1] else factors,
    breusch_pagan = if (is_lm && is.null(case$weights) && attr(terms(fit), "intercept")) {
      sapply(c(TRUE, FALSE), function(s) unlist(bptest(fit, studentize = s)[c("statistic", "parameter", "p.value")]))
    },
    influence = unname(cbind(hatvalues(fit), influence(fit)$sigma, cooks.distance(fit), rstandard(fit), rstudent(fit))[1:6, ]),
    dfbetas = unname(dfbetas(fit)[1:6, ])
  ))
}

search <- function(data, formula, scope = NULL, lower = NULL, direction = "both", criterion = "aic", family = NULL) {
  d <<- na.omit(read_data(data))
  fit <- fit_case(list(family = family), formula, d)
  k <- if (criterion == "aic") 2 else log(nobs(fit))
  bounds <- list(upper = as.formula(c(scope, "~ .")[1]), lower = as.formula(c(lower, "~ 1")[1]))
  chosen <- if (is.null(scope) && is.null(lower)) step(fit, k = k, trace = 0) else step(fit, bounds, direction = direction, k = k, trace = 0)
  list(data = data, formula = formula, family = family, coef = as.list(coef(chosen)),
       options = list(scope = scope, lower = lower, direction = direction, criterion = criterion))
}
steps <- list(
  search("mtcars", "mpg ~ ."), search("swiss", "Fertility ~ .", criterion = "bic"),
  search("mtcars", "mpg ~ 1", "~ wt + hp + factor(cyl) + qsec + am", direction = "forward"),
  search("mtcars", "mpg ~ wt + hp + qsec + drat", "~ .^2"), search("mtcars", "mpg ~ .", lower = "~ gear + vs"),
  search("quine", "log1p(Days) ~ Eth * Sex * Age * Lrn"), search("airquality", "Ozone ~ ."),
  search("birthwt", "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv", "~ .^2", family = "binomial", criterion = "bic"),
  search("birthwt", "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv", family = "binomial"),
  search("mtcars", "mpg ~ wt + hp + qsec + drat + disp", family = "Gamma")
)
write_reference(list(cases = lapply(cases, run), steps = steps), "inference")
