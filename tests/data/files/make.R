# Writes the files in this folder: Rscript make.R
d <- data.frame(
  y = c(1.5, NA, 3),
  n = c(1L, NA, 3L),
  g = factor(c("low", "high", "low"), levels = c("low", "high")),
  town = c("K\u00f6ln", NA, "Bonn"),
  day = as.Date(c("2024-01-31", NA, "2024-03-02"))
)
saveRDS(d, "frame.rds")
save(d, file = "frame.RData")
saveRDS(list(N = 2, Y = matrix(1:6, 2)), "list.rds")
haven::write_sas(d[c("y", "n", "town", "day")], "frame.sas7bdat")
system("gzip -9nf frame.sas7bdat")
saveRDS(list(g = factor(c(2, 1, 2), levels = c(3, 1, 2)), h = factor(7, levels = c(9, 7))), "factors.rds")
