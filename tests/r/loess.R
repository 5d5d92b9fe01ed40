source("tests/r/common.R")
set.seed(1)

made <- function(n, draw) {
  d <- as.data.frame(matrix(draw(4 * n), n, dimnames = list(NULL, c("a", "b", "c", "d"))))
  d$b <- 10 * d$b
  d$y <- round(sin(d$a) + d$b * d$c / 20 + 0.3 * rt(n, 3), 3)
  d$w <- round(0.1 + rexp(n), 2)
  d$w0 <- d$w * (runif(n) > 0.15)
  d
}
made_sets <- list(
  even = made(120, function(k) round(runif(k, 0, 4), 4)),
  tied = made(201, function(k) round(rexp(k), 1)),
  skewed = made(90, function(k) round(exp(1.5 * rnorm(k)), 4))
)
get_data <- function(name) if (name %in% names(made_sets)) made_sets[[name]] else read_data(name)

# NULL if R complains of a singular neighbourhood.
case <- function(data, formula, ...) {
  options <- list(...)
  d <- get_data(data)
  arguments <- options
  if (!is.null(options$weights)) arguments$weights <- d[[options$weights]]
  if (!is.null(options$subset)) arguments$subset <- eval(str2lang(options$subset), d)
  singular <- FALSE
  note <- function(w) {
    singular <<- singular || !grepl("degree must be|k-d tree limited", conditionMessage(w))
    invokeRestart("muffleWarning")
  }
  withCallingHandlers(warning = note, {
    fit <- do.call(loess, c(list(as.formula(formula), d, statistics = "exact"), arguments))
    used <- d[rownames(fit$x), all.vars(as.formula(formula))[-1], drop = FALSE]
    new <- 0.7 * used[c(1, 5, 9, 13), , drop = FALSE] + 0.3 * used[c(20, 17, 3, 8), , drop = FALSE]
    errors <- predict(fit, new, se = TRUE)
    predicted <- predict(fit, new)
  })
  if (singular) return(NULL)
  rows <- unique(round(seq(1, fit$n, length.out = 12)))
  list(
    data = data, formula = formula, options = options, new = as.list(new),
    rows = as.integer(rownames(fit$x))[rows] - 1, fitted = unname(fit$fitted[rows]),
    squares = sum(fit$residuals^2), predicted = unname(predicted), se = unname(errors$se.fit),
    traces = c(fit$trace.hat, fit$enp, fit$one.delta, fit$two.delta), sigma = fit$s, df = errors$df
  )
}

cases <- list(
  case("cars", "dist ~ speed", span = 0.75),
  case("cars", "log(dist) ~ sqrt(speed)", span = 0.5, degree = 1, subset = "speed > 7"),
  case("mcycle", "accel ~ times", span = 0.1),
  case("mcycle", "accel ~ times", span = 0.3, family = "symmetric"),
  case("faithful", "eruptions ~ waiting", span = 0.3, surface = "direct"),
  case("mtcars", "mpg ~ wt * hp", span = 0.75),
  case("airquality", "Ozone ~ Solar.R + Wind + Temp", span = 0.8),
  case("swiss", "Fertility ~ Agriculture + Examination + Education + Catholic", span = 2),
  case("stackloss", "stack.loss ~ Air.Flow + Water.Temp", span = 1, degree = 1, normalize = FALSE),
  case("even", "y ~ a + b + c + d", span = 0.1, degree = 1),
  case("even", "y ~ a", span = 0.04, degree = 1)
)
for (data in names(made_sets)) for (k in 1:4) for (degree in 0:2) for (draw in 1:3) {
  options <- list(
    span = sample(c(0.2, 0.35, 0.5, 0.75, 1, 1.6), 1), degree = degree,
    family = sample(c("gaussian", "symmetric"), 1), normalize = runif(1) > 0.2,
    surface = if (draw == 3) "direct" else "interpolate"
  )
  options$weights <- sample(list(NULL, "w", "w0"), 1)[[1]]
  formula <- paste("y ~", paste(c("a", "b", "c", "d")[1:k], collapse = " + "))
  cases <- c(cases, list(do.call(case, c(list(data, formula), options))))
}

# R warns that it uses a pseudoinverse, since the square of `am` adds nothing.
two_values <- function(formula, ...) suppressWarnings({
  fit <- loess(as.formula(formula), mtcars, statistics = "exact", ...)
  list(
    formula = formula, options = list(...), fitted = unname(fit$fitted),
    se = unname(predict(fit, se = TRUE)$se.fit),
    traces = c(fit$trace.hat, fit$enp, fit$one.delta, fit$two.delta)
  )
})

printed <- function(...) capture.output(summary(loess(dist ~ speed, cars, statistics = "exact", ...)))
compared <- function(...) {
  fits <- lapply(list(...), function(options) {
    do.call(loess, c(list(dist ~ speed, cars, statistics = "exact"), options))
  })
  table <- unclass(do.call(anova, fits))
  list(options = list(...), rss = table$RSS, statistic = table[[3]][2], p_value = table[[4]][2])
}
squares <- residuals(lm(dist ~ speed, cars))^2
linear <- glm(squares ~ speed, Gamma("log"), cars, control = list(epsilon = 1e-14, maxit = 100))

write_reference(list(
  data = lapply(made_sets, as.list),
  cases = Filter(Negate(is.null), cases),
  two_values = list(
    two_values("mpg ~ am", span = 1.1), two_values("mpg ~ wt + am", span = 0.75),
    two_values("mpg ~ am + wt + hp", span = 1.5, surface = "direct"),
    two_values("mpg ~ wt + am", span = 1, family = "symmetric")
  ),
  anova = list(
    compared(list(degree = 1), list(span = 0.4)),
    compared(list(span = 0.5, surface = "direct"), list(span = 2)),
    compared(list(degree = 0, family = "symmetric"), list(span = 0.5, family = "symmetric"))
  ),
  summaries = list(printed(), printed(family = "symmetric", surface = "direct")),
  variance = list(
    linear = unname(coef(summary(linear))[, 1:2]),
    loess = unname(fitted(loess(squares ~ speed, cars, span = 0.9)))
  )
), "loess")
