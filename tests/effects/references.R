# Writes references.json: estimates and standard errors from emmeans, and means over the population of groups from
# integrals written out by hand, with errors by the delta method. Run: Rscript references.R
suppressPackageStartupMessages({library(emmeans); library(lme4); library(ordinal); library(pscl)})

numbers <- function(x) paste0("[", paste(sprintf("%.8g", x), collapse = ", "), "]")
entry <- function(estimates, errors) sprintf('{"estimates": %s, "errors": %s}', numbers(estimates), numbers(errors))
listed <- function(grid, ...) {
  table <- summary(grid, ...)
  entry(table[[attr(table, "estName")]], table$SE)
}
by_delta <- function(f, theta, covariance) {
  slopes <- numDeriv::jacobian(f, theta)
  entry(f(theta), sqrt(diag(slopes %*% covariance %*% t(slopes))))
}
over_groups <- function(f, sd) integrate(function(u) f(u) * dnorm(u, 0, sd), -Inf, Inf, rel.tol = 1e-10)$value
with_difference <- function(means) c(means, means[-1] - means[1])

orthodont <- as.data.frame(nlme::Orthodont)
orthodont$Sex <- factor(orthodont$Sex, c("Female", "Male"))
linear <- lmer(distance ~ age * Sex + (age | Subject), orthodont)
emm_options(lmer.df = "asymptotic", msg.interaction = FALSE)
by_age <- emmeans(linear, ~ age * Sex, at = list(age = c(8, 14)))

logistic <- glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial, nAGQ = 25)
by_period <- emmeans(logistic, ~ period)
risks <- function(theta) {
  sapply(theta[2] + c(0, theta[3:5]), function(eta) over_groups(function(u) plogis(eta + u), theta[1]))
}

ordered <- clmm(rating ~ temp + contact + (1 | judge), data = wine, nAGQ = 15)
chance_of_4_or_5 <- function(theta) with_difference(sapply(c(0, theta[5]), function(temp) mean(
  sapply(temp + c(0, theta[6]), function(eta) over_groups(function(u) plogis(eta + u - theta[3]), exp(theta[7])))
)))

inflated <- zeroinfl(art ~ fem + kid5 + ment | ment, bioChemists)
by_sex <- emmeans(inflated, ~ fem, cov.keep = character())
articles <- function(theta) with_difference(sapply(0:1, function(woman) with(bioChemists, mean(
  exp(theta[1] + theta[2] * woman + theta[3] * kid5 + theta[4] * ment) * (1 - plogis(theta[5] + theta[6] * ment))
))))

found <- list(
  `linear means` = listed(by_age),
  `linear contrasts` = listed(contrast(by_age, "revpairwise", by = "age")),
  `linear slopes` = listed(emtrends(linear, ~ Sex, "age")),
  `linear interaction` = listed(contrast(by_age, interaction = "revpairwise")),
  `logistic typical` = listed(by_period, type = "response"),
  `logistic log odds ratios` = listed(contrast(by_period, "revpairwise")),
  `logistic population` = by_delta(function(theta) with_difference(risks(theta)),
                                   c(getME(logistic, "theta"), fixef(logistic)),
                                   2 * solve(logistic@optinfo$derivs$Hessian)),
  `ordinal typical` = listed(emmeans(ordered, ~ rating | temp, mode = "prob")),
  `ordinal population` = by_delta(chance_of_4_or_5, c(coef(ordered), log(ordered$ST$judge)), vcov(ordered)),
  `inflated balanced` = listed(by_sex),
  `inflated fitted` = by_delta(articles, coef(inflated), vcov(inflated))
)
writeLines(paste0("{", paste(sprintf('"%s": %s', names(found), found), collapse = ",\n "), "}"), "references.json")
