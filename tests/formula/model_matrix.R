# Writes model_matrix.json: the columns of model.matrix for generated formulas. Run: Rscript model_matrix.R
# The data are whole numbers, so a column is known by an exact hash.
set.seed(1)
d <- expand.grid(a = c("p", "q", "r"), b = c("u", "v"), c = c("k", "m"), flag = c(FALSE, TRUE), copy = 1:10)
d$copy <- NULL
d$x <- sample(1:30, nrow(d), TRUE)
d$z <- sample(-20:20, nrow(d), TRUE)
d$key <- sample(1:9999, nrow(d), TRUE)

variable <- function() sample(c("a", "b", "c", "x", "z", "flag", "I(z > 0)", "factor(c)", "(x > 15)"), 1,
                              prob = c(4, 3, 2, 4, 2, 3, 1, 0.5, 0.5))
product <- function(depth) {
  if (depth == 0 || runif(1) < 0.3) return(variable())
  switch(sample(5, 1, prob = c(4, 2, 1.5, 2, 0.7)),
    paste0(product(depth - 1), ":", product(depth - 1)),
    paste0(product(depth - 1), " * ", product(depth - 1)),
    paste0(product(depth - 1), " / ", product(depth - 1)),
    paste0("(", total(depth - 1), ")"),
    paste0("(", paste(sample(c("a", "b", "x", "flag", "z:c"), 3), collapse = " + "), ")^", sample(2:3, 1)))
}
total <- function(depth) {
  parts <- paste("+", replicate(sample(3, 1), product(depth)))
  if (runif(1) < 0.15) parts <- c(parts, paste("-", product(1)))
  if (runif(1) < 0.45) {
    intercept <- sample(c("+ 0", "- 1", "+ 1", "- 0"), 1, prob = c(4, 4, 1, 0.5))
    parts <- append(parts, intercept, sample(0:length(parts), 1))
  }
  sub("^\\+ ", "", paste(parts, collapse = " "))
}

texts <- c("0 + flag", "flag/x", "x:flag", "x:I(z > 0)", "(x - 1)", "(0 + x) + z", "a:x + a:b", "(1 + x):z")
found <- list()
while (length(found) < 500) {
  text <- if (length(texts)) texts[1] else total(2)
  texts <- texts[-1]
  X <- model.matrix(as.formula(paste("~", text)), d)
  if (ncol(X) > 0 && ncol(X) <= 30) {
    found[[text]] <- list(rank = jsonlite::unbox(qr(X)$rank), columns = sort(as.vector(d$key %*% X) %% 9973))
  }
}
rows <- paste0(sapply(names(found), jsonlite::toJSON, auto_unbox = TRUE), ":", sapply(found, jsonlite::toJSON))
data <- jsonlite::toJSON(d, dataframe = "columns")
writeLines(c(paste0('{"data":', data, ',"formulas":{'), paste(rows, collapse = ",\n"), "}}"), "model_matrix.json")
