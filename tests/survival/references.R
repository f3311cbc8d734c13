# Writes references.json: estimates and standard errors from the survival package. Run: Rscript references.R
library(survival)

entry <- function(estimates, errors) list(estimates = I(c(unname(estimates))), errors = I(c(unname(errors))))
fitted <- function(fit, kept = seq_along(coef(fit))) entry(coef(fit)[kept], sqrt(diag(vcov(fit)))[kept])
curves <- function(fit, times) with(summary(fit, times), entry(surv, std.err))
cox <- function(formula, data) coxph(formula, data, ties = "breslow", model = TRUE)

adjusted <- cox(Surv(time, status) ~ age + factor(sex), lung)
by_sex <- survfit(Surv(time, status) ~ sex, lung)
areas <- summary(by_sex, rmean = 365)$table
entering <- survfit(Surv(start, stop, event) ~ 1, heart[heart$transplant == 1, ])
frail <- cox(Surv(tstart, tstop, status) ~ treat + frailty(id, distribution = "gaussian"), cgd)
weibull <- survreg(Surv(time, status) ~ age + factor(sex), lung)
windows <- with(lung, Surv(
  ifelse(status == 2, time %/% 90 * 90, time) |> (\(x) replace(x, x == 0, NA))(),
  ifelse(status == 2, time %/% 90 * 90 + 90, NA),
  type = "interval2"
))

found <- list(
  cox = fitted(adjusted),
  `cox curves` = curves(survfit(adjusted, data.frame(age = 60, sex = 1:2)), c(100, 200, 365, 600)),
  `kaplan meier` = curves(by_sex, c(100, 200, 365, 600)),
  `restricted means` = entry(areas[, "rmean"], areas[, "se(rmean)"]),
  `kaplan meier with entry` = curves(entering, c(50, 200, 1000)),
  strata = fitted(cox(Surv(time, status) ~ karno + factor(trt) + strata(celltype), veteran)),
  pairs = fitted(cox(Surv(time, status) ~ trt + strata(id), diabetic)),
  counting = fitted(cox(Surv(start, stop, event) ~ age + surgery + transplant, heart)),
  frailty = fitted(frail, 1),
  `frailty sd` = sqrt(frail$history[[1]]$theta),
  weibull = fitted(weibull, 2:3),
  exponential = fitted(update(weibull, dist = "exponential")),
  loglogistic = fitted(update(weibull, dist = "loglogistic")),
  lognormal = fitted(update(weibull, dist = "lognormal")),
  intervals = fitted(survreg(windows ~ age + factor(sex), lung), 2:3)
)
writeLines(jsonlite::toJSON(found, digits = 8, auto_unbox = TRUE, pretty = TRUE), "references.json")
