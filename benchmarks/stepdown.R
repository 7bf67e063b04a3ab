# Casacchia et al.'s stepdown fit and its bootstrap, in rms. Usage: Rscript stepdown.R TABLE REPEATS
# It prints the seconds that the repeats took on every core, their CPU seconds, and the corrected C.
suppressPackageStartupMessages(library(rms))
arguments <- commandArgs(TRUE)
d <- read.csv(arguments[1], stringsAsFactors = TRUE)
y <- as.numeric(d$outcome)

# The columns are built once, as in rms's own validate, and each repeat calls the bare fitters.
candidates <- setdiff(names(d), "outcome")
curved <- sapply(d[candidates], function(x) is.numeric(x) && length(unique(x)) > 3)
full <- lrm(reformulate(ifelse(curved, sprintf("rcs(%s, 3)", candidates), candidates), "outcome"), d, x = TRUE)
x <- full$x
linear <- ols(update(formula(full), predict(full) ~ .), d, sigma = 1)

stepdown <- function(rows) {
  log_odds <- lrm.fit(x[rows, ], y[rows])$linear.predictors
  least_squares <- lm.fit(cbind(1, x[rows, ]), log_odds)
  fit <- linear
  fit$coefficients[] <- least_squares$coefficients
  fit$var[] <- chol2inv(least_squares$qr$qr)
  steps <- fastbw(fit, aics = 1e10)
  explained <- 1 - steps$result[, "Residual"] / sum((log_odds - mean(log_odds))^2)
  dropped <- sum(explained >= 0.95)
  drop(cbind(1, x) %*% if (dropped) steps$Coefficients[dropped, ] else fit$coefficients)
}
figures <- function(log_odds, y) val.prob(logit = log_odds, y = y, pl = FALSE)[c("C (ROC)", "Brier", "Slope", "Eavg")]

RNGkind("L'Ecuyer-CMRG")
set.seed(0)
taken <- system.time(optimism <- parallel::mclapply(seq_len(as.integer(arguments[2])), function(repeat_) {
  start <- proc.time()
  rows <- sample(nrow(d), replace = TRUE)
  log_odds <- stepdown(rows)
  c(figures(log_odds[rows], y[rows]) - figures(log_odds, y), cpu = sum((proc.time() - start)[1:2]))
}, mc.cores = parallel::detectCores()))
optimism <- simplify2array(optimism)
corrected <- figures(stepdown(seq_along(y)), y)[["C (ROC)"]] - mean(optimism["C (ROC)", ])
cat(taken[["elapsed"]], sum(optimism["cpu", ]), corrected, "\n")
