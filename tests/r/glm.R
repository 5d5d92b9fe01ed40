# Every family and link, with weights, offsets and each form of response.
source("tests/r/common.R")
suppressMessages(library(MASS))
options(warn = -1, width = 200, useFancyQuotes = TRUE)

each <- function(data, formula, family, links, weights = NULL, subset = NULL) {
  lapply(links, function(link) list(data = data, formula = formula, family = family, link = link, weights = weights, subset = subset))
}
cases <- c(
  each("trees", "Volume ~ Girth + Height", "gaussian", c("identity", "log", "inverse")),
  each("airquality", "Ozone ~ Wind + factor(Month) + offset(Temp / 50)", "gaussian", c("identity", "log"), "Day", "Day > 2"),
  each("birthwt", "low ~ age + lwt + factor(race) + smoke", "binomial", c("logit", "probit", "cauchit", "cloglog")),
  each("birthwt", "low ~ factor(race) + smoke", "binomial", c("log", "identity")),
  each("birthwt", "I(bwt < 2800) ~ poly(lwt, 2) + ui + offset(age / 50)", "binomial", "logit", "ftv + 1"),
  each("quine", "Lrn ~ Eth + Sex + log1p(Days)", "binomial", "probit"),
  each("esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp", "binomial", c("logit", "cloglog")),
  each("esoph", "cbind(ncases, ncontrols) ~ tobgp + alcgp", "binomial", "logit", "1 + (agegp == '45-54')"),
  each("esoph", "ncases / (ncases + ncontrols) ~ agegp + tobgp", "binomial", "logit", "ncases + ncontrols"),
  each("esoph", "cbind(ncases, ncontrols) ~ alcgp + tobgp", "quasibinomial", c("logit", "probit", "cauchit", "cloglog")),
  each("esoph", "cbind(ncases, ncontrols) ~ tobgp", "quasibinomial", "log"),
  each("swiss", "Agriculture / 100 ~ Education + Catholic", "quasibinomial", "logit"),
  each("warpbreaks", "breaks ~ wool + tension", "poisson", c("log", "identity", "sqrt")),
  each("warpbreaks", "breaks ~ 0 + wool:tension", "poisson", "log"),
  each("warpbreaks", "breaks ~ 1", "poisson", "log"),
  each("insurance", "Claims ~ factor(District) + Group + Age + offset(log(Holders))", "poisson", "log"),
  each("insurance", "Claims ~ 0 + log(Holders) + offset(District / 9)", "poisson", "log", "District"),
  each("quine", "Days ~ Eth + Age * Lrn", "poisson", "log"),
  each("quine", "Days ~ Eth + Sex + Age", "quasipoisson", c("log", "identity", "sqrt")),
  each("airquality", "Ozone ~ Wind + Solar.R", "quasipoisson", "log", "Month"),
  each("trees", "Volume ~ log(Girth) + log(Height)", "Gamma", c("inverse", "identity", "log", "sqrt")),
  each("airquality", "Ozone ~ Wind + offset(log(Temp))", "Gamma", "log", "Month"),
  each("mtcars", "mpg ~ wt + factor(cyl)", "inverse.gaussian", c("1/mu^2", "inverse", "identity", "log")),
  each("mtcars", "mpg ~ wt + hp", "inverse.gaussian", "log", "gear"),
  each("quine", "Days ~ Eth + Sex + Age", "negative_binomial", c("log", "identity", "sqrt")),
  each("quine", "Days ~ Eth * Lrn + offset(0.3 * (Sex == 'M'))", "negative_binomial", "log", "1 + (Age == 'F1')")
)
tight <- glm.control(1e-14, 200)
flat <- list(birthwt = 0.3, esoph = 0.3, quine = 16, mtcars = 20, trees = 30)  # means to start from, where R finds none

fit_case <- function(case, d) {
  is_nb <- case$family == "negative_binomial"
  call <- if (is_nb) quote(glm.nb(f, data = d, control = tight)) else quote(glm(f, data = d, control = tight))
  call[[2]] <- as.formula(case$formula)
  if (is_nb) call$link <- as.name(case$link) else call$family <- call(case$family, case$link)
  for (name in c("weights", "subset")) if (!is.null(case[[name]])) call[[name]] <- str2lang(case[[name]])
  fit <- tryCatch(eval(call), error = function(e) {
    call$start <- c(make.link(case$link)$linkfun(flat[[case$data]]), rep(0, ncol(model.matrix(call[[2]], d)) - 1))
    eval(call)
  })
  # R stops on the deviance, which settles only half the digits of the coefficients.
  for (again in 1:(if (is_nb) 3 else 40)) {
    call$start <- replace(coef(fit), is.na(coef(fit)), 0)
    fit <- eval(call)
  }
  fit
}

# confint() interpolates the profile. These are the points at which it really reaches the level.
exact_bounds <- function(fit, column, near) {
  x <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  excess <- function(value) {
    refit <- glm.fit(x[, -column, drop = FALSE], fit$y, fit$prior.weights, etastart = fit$linear.predictors,
                     offset = offset + value * x[, column], family = family(fit), control = tight)
    refit$deviance - deviance(fit) - qchisq(0.95, 1) * summary(fit)$dispersion
  }
  sapply(near, function(at) uniroot(excess, at + c(-1, 1) * diff(near) / 50, tol = 1e-10 * diff(near))$root)
}

# glm.nb() takes it from the step before the last, and stops early.
theta_error <- function(fit) {
  attr(theta.ml(fit$y, fitted(fit), sum(fit$prior.weights), fit$prior.weights, 100, 1e-11), "SE")
}

run <- function(case) {
  d <<- read_data(case$data)
  if (startsWith(case$formula, "Lrn")) d$Lrn <<- factor(d$Lrn)
  fit <- fit_case(case, d)
  some <- round(seq(1, nobs(fit), length.out = 4))
  rows <- as.integer(names(fitted(fit)))[some]
  predicted <- lapply(c("link", "response"), function(type) predict(fit, d[rows, ], type, se.fit = TRUE)[1:2])
  kinds <- c("deviance", "pearson", "working", "response")
  bounds <- tryCatch(suppressMessages(rbind(confint(fit))), error = function(e) NULL)
  last <- fit$rank
  printed <- capture.output(print(summary(fit)))
  c(case, list(
    names = I(names(coef(fit))), coef = I(unname(coef(fit))), tests = unname(coef(summary(fit))),
    glance = c(fit$null.deviance, fit$df.null, logLik(fit), AIC(fit), BIC(fit), deviance(fit), fit$df.residual, nobs(fit), summary(fit)$dispersion),
    theta = if (!is.null(fit$theta)) c(fit$theta, theta_error(fit)), rows = rows - 1,
    residuals = unname(sapply(kinds, function(kind) residuals(fit, kind)[some])),
    influence = unname(cbind(hatvalues(fit), influence(fit)$sigma, cooks.distance(fit), rstandard(fit), rstudent(fit))[some, ]),
    dfbetas = unname(dfbetas(fit)[some, , drop = FALSE]),
    predicted = matrix(unlist(predicted), 4), confint = unname(bounds),
    exact = tryCatch(unname(exact_bounds(fit, last, bounds[max(which(!is.na(coef(fit)))), ])), error = function(e) NULL),
    printed = printed[grep("^Coefficients", printed):length(printed)]
  ))
}

quine <- read_data("quine")
smaller <- glm.nb(Days ~ Eth + Sex, quine, control = tight)
larger <- glm.nb(Days ~ Eth + Sex + Age + Lrn, quine, control = tight)
chosen <- function(...) I(attr(terms(step(..., trace = 0)), "term.labels"))
crabs <- read.csv("src/ogive/datasets/crabs.csv")
write_reference(list(
  cases = lapply(cases, run),
  negative_binomial = list(
    nested = unlist(anova(smaller, larger)[2, 6:8]), drop1 = unname(as.matrix(drop1(larger, test = "Chisq"))),
    anova = anova(larger)[["Pr(>Chi)"]][-1],
    step = chosen(glm.nb(Days ~ 1, quine), ~ Eth + Sex + Age + Lrn)
  ),
  crab_quartiles = qpois(0.75, unname(fitted(glm(Satellites ~ Width, poisson, crabs))))
), "glm")
