# Densities, cdfs and quantiles from R and gamlss.dist; moments and CRPS by brute force.
source("tests/r/common.R")
library(gamlss.dist)
p <- c(1e-7, 1e-4, 0.025, 0.3, 0.5, 0.75, 0.99, 1 - 1e-6)

by_row <- function(parameters, one) {
  rows <- lapply(seq_len(nrow(parameters)), function(i) do.call(one, as.list(parameters[i, , drop = FALSE])))
  names <- setNames(nm = names(rows[[1]]))
  c(list(parameters = lapply(parameters, as.character)), lapply(names, function(n) lapply(rows, `[[`, n)))
}

continuous <- function(d, cdf, q, ...) by_row(data.frame(...), function(...) {
  y <- q(c(0.001, 0.2, 0.6, 0.97), ...)
  crps <- sapply(y, function(v) {
    loss <- function(u) 2 * ((v < q(u, ...)) - u) * (q(u, ...) - v)
    part <- function(a, b) integrate(loss, a, b, rel.tol = 1e-9, abs.tol = 0, stop.on.error = FALSE)$value
    part(0, cdf(v, ...)) + part(cdf(v, ...), 1)
  })
  average <- function(f) integrate(function(z) f(q(pnorm(z), ...)) * dnorm(z), -7.6, 7.6,
    rel.tol = 1e-9, stop.on.error = FALSE)$value
  mean <- average(identity)
  list(y = y, quantile = q(p, ...), cdf = cdf(y, ...), logpdf = d(y, ..., log = TRUE), crps = crps,
    mean = mean, var = average(function(v) (v - mean)^2))
})

discrete <- function(d, cdf, q, ...) by_row(data.frame(...), function(...) {
  y <- q(c(0.001, 0.2, 0.6, 0.97), ...)
  k <- 0:(q(1 - 1e-10, ...))
  all <- cdf(k, ...)
  crps <- sapply(y, function(v) sum((all - (k >= v))^2))
  mean <- sum(k * d(k, ...))
  list(y = y, quantile = q(p, ...), cdf = cdf(y, ...), logpdf = d(y, ..., log = TRUE), crps = crps,
    mean = mean, var = sum((k - mean)^2 * d(k, ...)))
})

located <- function(f) function(x, mu, sigma, nu, ...) f((x - mu) / sigma, nu, ...)
dbb <- function(x, size, prob, rho, log = FALSE) dBB(x, prob, rho / (1 - rho), size, log = log)
pbb <- function(x, size, ...) c(cumsum(dbb(0:size, size, ...)), 1)[x + 1]
qbb <- function(p, size, ...) sapply(p, function(u) sum(pbb(0:size, size, ...) < u))
nb <- function(f) function(x, mu, theta, ...) f(x, mu = mu, size = theta, ...)
ig <- function(f) function(x, mu, shape, ...) f(x, mu, 1 / sqrt(shape), ...)
# qIG stops at a few digits.
qig <- function(p, ...) sapply(p, function(u) {
  exp(uniroot(function(t) ig(pIG)(exp(t), ...) - u, c(-12, 14), tol = 1e-14)$root)
})

cases <- list(
  Normal = continuous(dnorm, pnorm, qnorm, mean = c(0, -3, 1e3), sd = c(1, 0.01, 50)),
  StudentT = continuous(
    function(x, mu, sigma, nu, log) dt((x - mu) / sigma, nu, log = TRUE) - base::log(sigma),
    located(pt), function(p, mu, sigma, nu) mu + sigma * qt(p, nu),
    mu = 1:7, sigma = c(1, 2, 0.5, 3, 1, 1, 2), nu = c(0.9, 1, 2, 4.5, 300, 1e9, Inf)),
  LogNormal = continuous(dlnorm, plnorm, qlnorm, meanlog = c(0, 5, -2), sdlog = c(1, 0.05, 1.2)),
  Gamma = continuous(dgamma, pgamma, qgamma, shape = c(0.1, 1, 7.5, 1e4), rate = c(2, 1e-3, 1, 40)),
  Beta = continuous(dbeta, pbeta, qbeta, shape1 = c(0.2, 1, 3, 900), shape2 = c(0.8, 1, 12, 2500)),
  InverseGaussian = continuous(ig(dIG), ig(pIG), qig, mu = c(1, 20, 0.5, 3), shape = c(1, 0.5, 8, 300)),
  BoxCoxNormal = continuous(dBCCG, pBCCG, qBCCG,
    mu = c(16, 5, 100, 2, 3), sigma = c(0.1, 0.3, 0.05, 0.6, 0.4), nu = c(-1.2, 0, 1, 1.5, -2)),
  Poisson = discrete(dpois, ppois, qpois, lambda = c(1e-3, 0.7, 4, 55.5, 2e5)),
  NegativeBinomial = discrete(nb(dnbinom), nb(pnbinom), nb(qnbinom),
    mu = c(0.3, 4, 30, 500, 12, 6), theta = c(2, 0.05, 1, 7.5, 1e5, Inf)),
  Binomial = discrete(dbinom, pbinom, qbinom,
    size = c(1, 5, 40, 1000, 1e7, 30), prob = c(0.3, 0.5, 0.12, 0.5, 1e-6, 0.999)),
  BetaBinomial = discrete(dbb, pbb, qbb, size = c(4, 30, 200), prob = c(0.4, 0.1, 0.7), rho = c(0.5, 0.02, 0.1))
)

set.seed(1)
n <- 600
u <- round(runif(n, 0.0001, 0.9999), 4)
mu <- signif(exp(runif(n, -4, 12)), 4)
theta <- signif(exp(runif(n, -3, 8)), 4)
size <- ceiling(exp(runif(n, 0, 10)))
prob <- round(runif(n), 3)
counts <- list(p = u, mu = mu, theta = theta, size = size, prob = prob, poisson = qpois(u, mu),
  binomial = qbinom(u, size, prob), negative_binomial = qnbinom(u, mu = mu, size = theta))

write_reference(list(p = p, cases = cases, counts = counts), "distributions")
