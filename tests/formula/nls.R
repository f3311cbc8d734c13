# Writes nls.json: Rscript tests/formula/nls.R > tests/formula/nls.json
shown <- function(estimates, errors) {
  paste0("{", paste0('"', names(estimates), '": [', signif(estimates, 6), ", ", signif(errors, 6), "]", collapse = ", "), "}")
}
enzyme <- nls(rate ~ (Vm_Intercept + change * (state == "untreated")) * conc / (K_Intercept + conc), Puromycin,
              c(Vm_Intercept = 200, change = 0, K_Intercept = 0.05))
trees <- nlme::nlme(circumference ~ SSlogis(age, Asym, xmid, scal), Orange, Asym + xmid + scal ~ 1, Asym ~ 1,
                    start = c(200, 700, 350))
cat('{\n"enzyme": ', shown(coef(enzyme), sqrt(diag(vcov(enzyme)))),
    ',\n"trees": ', shown(nlme::fixef(trees), sqrt(diag(vcov(trees)))), "\n}\n", sep = "")
