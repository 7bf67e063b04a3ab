# Makes cohort.csv, of simulated people, and values.json, of what R finds in it. Run `make r-values`.
suppressPackageStartupMessages({library(rms); library(pROC); library(survey); library(glmnet); library(jsonlite)})

set.seed(2024)
n <- 1500
d <- data.frame(stratum = rep(1:15, each = 100), cluster = rep(1:3, length.out = n))
d$sampling_weight <- round(exp(rnorm(n, 0, 0.6)), 2)
d$fold <- sample(rep(1:10, length.out = n))
d$age <- sample(20:80, n, TRUE)
d$sex <- sample(c("male", "female"), n, TRUE)
d$bmi <- round(exp(rnorm(n, 3.33, 0.19)), 1)
d$sbp <- round(rnorm(n, 100 + 0.45 * d$age, 13))
d$glucose <- round(exp(rnorm(n, 4.4 + 0.002 * d$age + 0.002 * d$bmi, 0.11)))
d$hdl <- round(exp(rnorm(n, 4.3 - 0.012 * d$bmi, 0.22)))
d$smoking <- sample(c("current", "former", "never"), n, TRUE, c(0.2, 0.25, 0.55))
d$hypertension <- rbinom(n, 1, plogis(0.05 * (d$sbp - 135)))
shared <- rnorm(45, 0, 0.4)[3 * (d$stratum - 1) + d$cluster]
d$outcome <- rbinom(n, 1, with(d, plogis(
  -9.2 + 0.07 * pmin(age, 55) + 0.06 * bmi + 0.035 * glucose - 0.012 * hdl + 0.5 * (smoking == "current") + shared
)))
write.csv(d, "cohort.csv", row.names = FALSE, quote = FALSE)

# The two models to validate. The test builds the same. Round coefficients would give ties that rounding errors break.
d$a <- with(d, plogis(-9.6 + 0.0503117 * age + 0.0698771 * bmi + 0.0410293 * glucose))
d$b <- with(d, plogis(-4.51 + 0.0401931 * age + 0.0497713 * bmi))
d$log_odds <- qlogis(d$a)
y <- d$outcome

ici <- function(w) weighted.mean(abs(fitted(loess(y ~ d$a, weights = w, surface = "direct")) - d$a), w)
tenths <- function(w) {
  rising <- order(d$a)
  cuts <- d$a[rising][sapply(1:9 / 10, function(q) which(cumsum(w[rising]) >= q * sum(w))[1])]
  factor(findInterval(d$a, cuts, left.open = TRUE))
}
at <- function(curve, x, input = "threshold") {
  as.list(coords(curve, x, input, ret = c("sensitivity", "specificity", "ppv", "npv")))
}

a <- roc(y, d$a, quiet = TRUE)
delong <- roc.test(a, roc(y, d$b, quiet = TRUE), method = "delong")
probabilities <- val.prob(d$a, y, pl = FALSE)
gain <- improveProb(d$b, d$a, y)
group <- tenths(rep(1, n))
expected <- tapply(d$a, group, sum)
chi_squared <- sum((tapply(y, group, sum) - expected)^2 / (expected * (1 - expected / table(group))))
simple <- list(
  c = as.numeric(ci.auc(a))[c(2, 1, 3)], brier = probabilities[["Brier"]], slope = probabilities[["Slope"]],
  line_intercept = probabilities[["Intercept"]], ici = ici(rep(1, n)),
  intercept = coef(glm(outcome ~ 1, binomial, d, offset = log_odds))[[1]],
  at_threshold = at(a, 0.3), youden = at(a, "best"),
  delong = c(-diff(unname(delong$estimate)), delong$conf.int), delong_p = delong$p.value,
  nri = gain$nri + c(0, -1.96, 1.96) * gain$se.nri, idi = gain$idi + c(0, -1.96, 1.96) * gain$se.idi,
  hosmer_lemeshow = c(chi_squared, pchisq(chi_squared, 10, lower.tail = FALSE))
)

w <- d$sampling_weight
d$group <- tenths(w)
design <- svydesign(~cluster, strata = ~stratum, weights = ~sampling_weight, data = d, nest = TRUE)
with_error <- function(estimate, place = 1) c(coef(estimate)[[place]], SE(estimate)[[place]])
# somers2 takes weights for counts, so they are made whole.
concordance <- function(risk, w) somers2(risk[w > 0], y[w > 0], round(200 * w[w > 0]))[["C"]]
jackknife <- function(figure) with_error(withReplicates(as.svrepdesign(design, "JKn"), function(w, data) figure(w)))
line <- svyglm(outcome ~ log_odds, design, family = quasibinomial)
excess <- svyby(~ I(outcome - a), ~group, design, svytotal, covmat = TRUE)
by_group <- function(x) tapply(x, d$group, sum)
variance <- by_group(w * d$a) * (1 - by_group(w * d$a) / by_group(w)) * by_group(w^2) / by_group(w)
independent <- sqrt(by_group((w * (y - d$a))^2))
effects <- eigen(vcov(excess) / outer(independent, independent))$values
f <- sum(coef(excess)^2 / variance) / sum(effects)
shape <- sum(effects)^2 / sum(effects^2)
survey <- list(
  degrees_of_freedom = degf(design),
  c = jackknife(function(w) concordance(d$a, w)),
  c_difference = jackknife(function(w) concordance(d$a, w) - concordance(d$b, w)),
  c_in_women = jackknife(function(w) concordance(d$a, w * (d$sex == "female"))),
  brier = with_error(svymean(~ I((outcome - a)^2), design)),
  observed_over_expected = with_error(svyratio(~outcome, ~a, design)),
  intercept = with_error(svyglm(outcome ~ offset(log_odds), design, family = quasibinomial)),
  slope = with_error(line, 2), line_intercept = coef(line)[[1]],
  sensitivity = with_error(svymean(~ as.numeric(a >= 0.3), subset(design, outcome == 1))),
  ppv = with_error(svymean(~outcome, subset(design, a >= 0.3))),
  idi = with_error(svyglm(I(a - b) ~ outcome, design), 2), ici = ici(w),
  hosmer_lemeshow = c(f, pf(f, shape, shape * degf(design), lower.tail = FALSE))
)

knots <- lapply(d[c("age", "bmi", "sbp", "glucose", "hdl")], quantile, c(0.1, 0.5, 0.9), names = FALSE)
labels <- c(setNames(sprintf("rcs(%s, c(%s))", names(knots), sapply(knots, toString)), names(knots)),
            sex = "sex", smoking = "smoking", hypertension = "hypertension")
full <- lrm(reformulate(labels, "outcome"), d, x = TRUE, y = TRUE, eps = 1e-10)
d$full <- predict(full)
steps <- fastbw(ols(reformulate(labels, "full"), d, sigma = 1), aics = 1e10)$result
dropped <- rownames(steps)[steps[, "R2"] >= 0.95]
approximation <- ols(reformulate(labels[!names(labels) %in% dropped], "full"), d)
optimism <- rms::validate(full, B = 2000)[, "index.corrected"]
weighted <- svyglm(reformulate(labels, "outcome"), design, family = quasibinomial)
x <- with(d, cbind(age, sex == "male", bmi, sbp, glucose, hdl, smoking == "current", smoking == "former", hypertension))
lasso <- function(w) {
  fit <- cv.glmnet(x, y, w, family = "binomial", foldid = d$fold, thresh = 1e-12)
  list(penalty = fit$lambda.1se, deviance = fit$cvm[fit$index[2]], standard_error = fit$cvsd[fit$index[2]],
       coefficients = as.numeric(coef(fit, "lambda.1se")))
}
first <- 1:20
fits <- list(
  full = unname(plogis(d$full[first])), weighted = unname(fitted(weighted)[first]),
  dropped = dropped, r_squared = unname(steps[dropped, "R2"]), stepdown = unname(plogis(predict(approximation)[first])),
  corrected = list(c = optimism[["Dxy"]] / 2 + 0.5, slope = optimism[["Slope"]], brier = optimism[["B"]]),
  lasso = lasso(rep(1, n)), weighted_lasso = lasso(w)
)

# Casacchia et al.'s sample sizes, simulated as pmsampsize and pmvalsampsize do. 123456 is their default seed.
sizes <- lapply(c(123456, 1:9), function(seed) {
  set.seed(seed)
  score <- c(rnorm(260000), rnorm(740000, sqrt(2) * qnorm(0.76)))
  fit <- glm(rep(0:1, c(260000, 740000)) ~ score, binomial)
  r_squared <- 1 - exp((fit$deviance - fit$null.deviance) / 1e6)
  set.seed(seed)
  log_odds <- rnorm(1e6, -1.145, 1.374)
  i <- sapply(0:2, function(power) mean(dlogis(log_odds) * log_odds^power))
  list(seed = seed, to_develop = ceiling(-350 / log(1 - r_squared / 0.9)),
       to_validate = ceiling(i[1] / ((0.2 / 3.92)^2 * (i[1] * i[3] - i[2]^2))))
})

versions <- sapply(c("base", "rms", "Hmisc", "pROC", "survey", "glmnet"), function(name) format(packageVersion(name)))
values <- list(versions = as.list(versions), simple = simple, survey = survey, fits = fits, sizes = sizes)
write_json(values, "values.json", auto_unbox = TRUE, digits = I(10), pretty = TRUE)
