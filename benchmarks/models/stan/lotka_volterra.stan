functions {
  vector rates(real t, vector z, vector theta) {
    return [(theta[1] - theta[2] * z[2]) * z[1], (theta[4] * z[1] - theta[3]) * z[2]]';
  }
}
data {
  int N;
  array[N] real year;
  array[N] vector[2] pelts;
}
parameters {
  vector<lower=0>[4] theta;
  vector<lower=0>[2] initial;
  vector<lower=0>[2] sigma;
}
model {
  array[N] vector[2] z;
  z[1] = initial;
  z[2:] = ode_rk45_tol(rates, initial, year[1], year[2:], 1e-6, 1e-6, 2000, theta);
  theta ~ lognormal([0, -3, 0, -3]', 0.5);
  initial ~ lognormal(log(10), 1);
  sigma ~ lognormal(-1, 1);
  for (k in 1:2) pelts[:, k] ~ lognormal(log(z[:, k]), sigma[k]);
}
