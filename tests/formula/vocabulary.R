# Writes vocabulary.json: lm's coefficients, and its predictions for a few rows. Run: Rscript vocabulary.R
d <- mtcars[c("mpg", "cyl", "hp", "wt", "gear", "am")]
d$maker <- ifelse(grepl("^Merc", rownames(d)), "Merc", ifelse(d$wt > 3, "big", "Small"))
texts <- c(
  "sin(2 * pi * wt / 5) + pmax(wt - 3, 0) + pmin(hp, 50 * wt, 180)",
  "relevel(factor(cyl), ref = '8') + relevel(factor(gear), 2)",
  "cut(hp, c(-Inf, 110, 175.55, Inf)) + cut(wt, 3, right = F)",
  "cut(gear, 3:5, include.lowest = TRUE) + cut(hp, seq(0, 450, by = 150), labels = c('low', 'mid', 'top'))",
  "ifelse(wt > 3, 2 * log(wt - 3), 0) + ifelse(hp > 150, 'strong', ifelse(am, 'agile', 'Tame'))",
  "I(gear %in% c(3, 5)) + I(maker %in% c('Merc', 'big')) + I(!am == 1 & hp > 100 | wt < 2)",
  "poly(hp, 2, raw = TRUE) + poly(wt - 3, degree = 3, raw = T)",
  "C(factor(cyl), sum) * wt + C(factor(am), contr.sum)",
  "factor(am) + wt %in% factor(am)",
  "I((wt - mean(wt)) / sd(wt)) + I(hp > median(hp)) + I((hp - min(hp)) / max(hp))",
  "I(-hp %% 7) + I((hp - 200) %/% 50) + floor(wt) + ceiling(2 * wt) + round(hp / 10) + sign(wt - 3)",
  "as.numeric(wt > 3) + as.integer(3 - wt) + tanh(wt - 3) + plogis(hp / 50) + qlogis(wt / 6)",
  ". - maker - gear",
  "(. - maker - gear - cyl)^2"
)
found <- sapply(texts, simplify = FALSE, function(text) {
  fit <- suppressWarnings(lm(as.formula(paste("mpg ~", text)), d))
  list(names = names(coef(fit)), coefficients = unname(coef(fit)), fitted = unname(fitted(fit)[c(1, 5, 20)]))
})
writeLines(jsonlite::toJSON(found, digits = 10), "vocabulary.json")
