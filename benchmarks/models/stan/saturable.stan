// The gut is solved by hand, which leaves one equation for each subject.
functions {
  vector rates(real t, vector c, real dose, real ka, real volume, real vmax, real km) {
    return [(ka * dose * exp(-ka * t) - vmax * c[1] / (km + c[1])) / volume]';
  }
}
data {
  int N, S;
  array[S] int first, last;
  array[N] real time;
  vector[S] dose;
  vector[N] conc;
}
parameters {
  vector[3] mu;
  vector<lower=0>[3] omega;
  real<lower=0> km, sigma;
  vector[S] log_ka, log_volume, log_vmax;
}
model {
  vector[N] expected;
  for (s in 1:S)
    expected[first[s]:last[s]] = to_vector(ode_rk45_tol(
      rates, [0]', 0, time[first[s]:last[s]], 1e-6, 1e-6, 2000,
      dose[s], exp(log_ka[s]), exp(log_volume[s]), exp(log_vmax[s]), km)[:, 1]);
  mu ~ normal([0, -1, 0]', 1);
  omega ~ lognormal(-1, 0.7);
  km ~ lognormal(2, 0.5);
  sigma ~ lognormal(0, 1);
  log_ka ~ normal(mu[1], omega[1]);
  log_volume ~ normal(mu[2], omega[2]);
  log_vmax ~ normal(mu[3], omega[3]);
  conc ~ normal(expected, sigma);
}
