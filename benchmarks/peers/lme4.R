# Rscript lme4.R ROWS.csv FORMULA FAMILY: prints the seconds taken, then the fixed effects.
suppressPackageStartupMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
formula <- as.formula(arguments[2])

start <- Sys.time()
rows <- read.csv(arguments[1])
fit <- if (arguments[3] == "gaussian") {
  lmer(formula, rows, control = lmerControl(calc.derivs = FALSE))
} else {
  glmer(formula, rows, arguments[3], control = glmerControl("nloptwrap", calc.derivs = FALSE))
}
cat(difftime(Sys.time(), start, units = "secs"), fixef(fit), "\n")
