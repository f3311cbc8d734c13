"""The effect of coaching on test scores in eight schools, partially pooled.

The estimates and their standard errors are those of Rubin (1981), "Estimation in parallel randomized
experiments", as given in Gelman and others, Bayesian Data Analysis, section 5.5. `schools.bug` and
`schools.json` hold the same model and data for the BUGS front end.
"""

import tractable as tr

DATA = {
    "school": ["A", "B", "C", "D", "E", "F", "G", "H"],
    "y": [28, 8, -3, 7, -1, 1, 18, 12],
    "sigma": [15, 10, 16, 11, 9, 11, 10, 18],
}


@tr.model
def schools(m, school, y, sigma):
    m.mu = tr.Normal(0, 5)
    m.tau = tr.HalfCauchy(5)
    m.theta = tr.Normal(m.mu, m.tau, per=school)
    m.y = tr.Normal(m.theta[school], sigma, observed=y)


if __name__ == "__main__":
    post = tr.fit(schools, DATA, seed=1)
    print(post, post.explain(), sep="\n\n")
    print("\nThe chance that A did better than C:", post.expect(lambda d: d["theta[A]"] > d["theta[C]"]))
    print("Log evidence:", post.log_evidence)
