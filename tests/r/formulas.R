# Random formulas, to check the algebra of terms and the choice between contrasts and indicators.
source("tests/r/common.R")
set.seed(11)
n <- 24
d <- data.frame(
  y = rnorm(n), x = round(rnorm(n), 2), z = round(runif(n), 2), a = rep(c("p", "q"), 12),
  b = rep(c("u", "v", "w"), 8), g = rep(letters[1:6], each = 4), l = runif(n) > 0.5
)
leaves <- c("x", "z", "a", "b", "g", "l", "poly(x, 2)", "ordered(b)")
grow <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(leaves, 1))
  operator <- sample(c("+", "-", "*", ":", "/", "%in%", "^"), 1, prob = c(5, 1, 2, 3, 2, 1, 1))
  if (operator == "^") return(sprintf("(%s)^%d", paste(sample(leaves, 3), collapse = " + "), sample(2:3, 1)))
  sprintf(if (runif(1) < 0.5) "(%s %s %s)" else "%s %s %s", grow(depth - 1), operator, grow(depth - 1))
}
cases <- list()
while (length(cases) < as.integer(c(commandArgs(TRUE), 250)[1])) {
  formula <- paste("y ~", grow(sample(1:3, 1)), sample(c("", "", "- 1", "+ 0"), 1))
  x <- model.matrix(as.formula(formula), d)
  if (ncol(x) == 0 || ncol(x) > 26) next
  cases[[length(cases) + 1]] <- list(formula = formula, names = I(colnames(x)), fingerprint = I(round(drop(sin(1:n) %*% x), 10)))
}
words <- c(
  "apple", "Banana", "banana", "Apple", "a b", "ab", "a-b", "a_b", "a.b", "10", "9", "1a", "<5", ">10", "5-10", "5+",
  "(none)", "Éclair", "eclair", "éclair", "èclair", "Zoë", "zoe", "zebra", "Ørsted", "Oslo", "straße", "strasse", "$5", "",
  " a", "€5", "5–10", "N/A", "NB", "x2", "x10", "ångström", "Ödön", "α", "Б"
)
write_reference(list(data = as.list(d), cases = cases, sorted = levels(factor(words))), "formulas")
