# gamlss, converged tightly. Its own errors come from a rough numerical Hessian, so a finer one is
# taken of the same likelihood.
source("tests/r/common.R")
suppressMessages(library(gamlss))

case <- function(name, family, formula, sigma = "~ 1", nu = "~ 1", weights = NULL) {
  bundled <- sprintf("src/ogive/datasets/%s.csv", name)
  data <- if (name %in% c("dbbmi", "crabs")) read.csv(bundled) else read_data(name)
  used <- unlist(lapply(c(formula, sigma, nu), function(f) all.vars(as.formula(f))))
  data$w <- if (is.null(weights)) 1 else eval(parse(text = weights), data)
  data <- na.omit(data[c(unique(used), "w")])
  assign("fitted_rows", data, globalenv())
  fit <- do.call(gamlss, list(as.formula(formula), as.formula(sigma), as.formula(nu),
    family = family, data = quote(fitted_rows), weights = quote(w),
    control = gamlss.control(c.crit = 1e-12, n.cyc = 3000, trace = FALSE),
    i.control = glim.control(cc = 1e-12, cyc = 200)))
  coefs <- lapply(setNames(nm = fit$parameters), function(p) coef(fit, p))
  estimate <- unlist(coefs)
  axes <- t(chol(vcov(fit)))
  minus_log_lik <- gen.likelihood(fit)
  hessian <- optimHess(0 * estimate, function(u) minus_log_lik(estimate + drop(axes %*% u)),
    control = list(ndeps = rep(1e-3, length(estimate))))
  list(data = name, family = family, formula = formula, sigma = sigma, nu = nu, weights = weights,
    term = unlist(lapply(coefs, names), use.names = FALSE), estimate = unname(estimate),
    vcov = axes %*% solve(hessian, t(axes)),
    glance = list(df = fit$df.fit, log_lik = -fit$G.deviance / 2, aic = fit$aic, bic = fit$sbc,
      deviance = fit$G.deviance, df_residual = fit$df.residual),
    parameters = lapply(setNames(nm = fit$parameters), function(p) unname(head(fitted(fit, p), 10))),
    residuals = if (family != "NBI") head(fit$residuals, 10))
}

write_reference(list(
  normal = case("cars", "NO", "dist ~ speed", "~ speed"),
  splines = case("mcycle", "NO", "accel ~ bs(times, df = 10)", "~ ns(times, 4)"),
  factors = case("warpbreaks", "NO", "breaks ~ wool * tension", "~ wool + tension"),
  missing = case("airquality", "GA", "Ozone ~ Temp + Wind", "~ Solar.R"),
  whole_weights = case("cars", "GA", "dist ~ log(speed)", "~ speed", weights = "1 + speed %% 3"),
  weights = case("cars", "NO", "dist ~ speed", "~ speed", weights = "speed / 7"),
  student_t = case("engel", "TF", "foodexp ~ income"),
  student_t_nu = case("chickweight", "TF", "weight ~ Time", "~ Time", "~ Time"),
  lognormal = case("chickweight", "LOGNO", "weight ~ poly(Time, 2) + factor(Diet)", "~ ns(Time, 2)"),
  beta = case("swiss", "BE", "I(Agriculture / 100) ~ Education + Catholic", "~ Catholic"),
  counts = case("quine", "NBI", "Days ~ Eth + Age + Lrn", "~ Eth + Sex"),
  offsets = case("cars", "GA", "dist ~ offset(log(speed))", "~ offset(-log(speed) / 2)"),
  box_cox = case("engel", "BCCG", "foodexp ~ ns(income, 2)", "~ log(income)"),
  box_cox_nu = case("chickweight", "BCCG", "weight ~ ns(Time, 3)", "~ ns(Time, 2)", "~ Time"),
  lms = case("dbbmi", "BCCG", "bmi ~ ns(age^(1/3), 8)", "~ ns(age, 3)", "~ ns(age, 2)"),
  student_t_splines = case("dbbmi", "TF", "bmi ~ ns(sqrt(age), 5)", "~ bs(age, df = 4)", "~ ns(age, 2)"),
  gamma_splines = case("faithful", "GA", "eruptions ~ ns(waiting, 4)", "~ bs(waiting, df = 4)"),
  lognormal_factor = case("prestige", "LOGNO", "income ~ ns(education, 2) + women", "~ I(women > 30)"),
  beta_splines = case("prestige", "BE", "I(prestige / 100) ~ ns(income, 3) + women", "~ ns(education, 2)"),
  counts_splines = case("crabs", "NBI", "Satellites ~ ns(Width, 2)", "~ ns(Width, 2)")
), "distreg")
