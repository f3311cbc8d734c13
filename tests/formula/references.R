# Writes references.json: lme4's estimates, and R's own design matrices. Run: Rscript references.R
suppressPackageStartupMessages({library(lme4); library(splines)})

numbers <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
object <- function(items, gap = " ") {
  paste0("{", paste(sprintf('"%s": %s', names(items), unlist(items)), collapse = paste0(",", gap)), "}")
}
estimates <- function(fit) {
  spread <- as.data.frame(VarCorr(fit))
  object(list(coefficients = numbers(fixef(fit)), errors = numbers(sqrt(diag(vcov(fit)))),
              spreads = numbers(spread$sdcor)))
}

x <- c(0.5, 1, 2, 2.5, 4, 6, 6.5, 9, 10)
new <- c(-1, 3, 12)
basis <- function(b) numbers(rbind(b, suppressWarnings(predict(b, new))))

writeLines(object(list(
  sleepstudy = estimates(lmer(Reaction ~ Days + (Days | Subject), sleepstudy)),
  Penicillin = estimates(lmer(diameter ~ 1 + (1 | plate) + (1 | sample), Penicillin)),
  cbpp = estimates(glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial)),
  VerbAgg = estimates(glmer(r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item), VerbAgg, binomial,
                            control = glmerControl(optimizer = "bobyqa"))),
  x = numbers(c(x, new)),
  `poly(x, 3)` = basis(poly(x, 3)),
  `bs(x, df=5)` = basis(bs(x, df = 5)),
  `bs(x, knots=c(3, 7), degree=2)` = basis(bs(x, knots = c(3, 7), degree = 2)),
  `ns(x, 3)` = basis(ns(x, 3))
), "\n "), "references.json")
