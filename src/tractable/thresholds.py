"""The numbers that decide a route or a verdict, each with its reason.

Work is in counted nanoseconds. They come from the sizes of expressions and never from a clock, so a seed
always gives the same plan. What only tunes one algorithm, such as its number of probes, stands beside it.
"""

# Dimensions

MOST_FOR_A_GRID = 3
"""A grid in more has too many points, and tempering in more can miss the neck of a funnel."""
SMALL = 30
"""Up to here all modes can be searched for, and methods that use no gradient are efficient."""
MOST_SEARCHED = 40
"""Up to here chains start at the modes and jump between them. Beyond, they start far apart."""
MOST_FOR_NEWTON = 250
"""Beyond it one Newton step, with its dense Hessian, costs as much as a short chain."""
FEW_COEFFICIENTS = 12
"""So few are cheaper to weight as they are than to transport, and their modes can be counted."""
FEW_VARIANCES = 12
"""More have too many skewed and bounded directions for a proposal to fit, and chains take fewer points."""
FEW_EFFECTS = 4
"""Fewer effects make no funnel that a plain method could not cross."""
MOST_HYPERPARAMETERS = 20
"""Beyond it their mode is costly to find, and a poor place at which to approximate the likelihood."""
FEW_COUPLED = 64
"""Discrete elements that a marginalisation may couple. Each then costs a whole evaluation in every sweep."""
MOST_SLICED = 2000
"""Beyond it a sweep of slice steps costs more than a long Hamiltonian run."""
MOST_GRIDS = 8
"""Modes that each get a grid. Sharing the density out among them costs the square of their number."""
LARGE_FACTOR = 150
"""Levels. A smaller factor is cheap to factorise with any other, even if its block fills in completely."""
MOST_FOLDS = 6
"""Mirror images that are folded away. Each doubles the cost of the density."""
MOST_STORED = 2.5e7
"""Numbers, or 200 MB, in the draws of a variable that was integrated out. More are made only when read."""
MANY_COEFFICIENTS = 100
"""Beyond it, to decompose their dense design once costs less than to work with it as it stands."""
MANY_COMPONENTS = 6
"""Of a mixture. With so many, few climbs from random starts give each cluster a component of its own."""
MANY_LEVELS = 100
"""A fixed factor with more is not centred, which would fill in its sparse design."""
ALWAYS_EXACT = 50
"""Points. A Gaussian process on so few is quick as it is, and a basis could need a second fit."""

# Work

USUAL_GRADIENTS = 30_000
"""What a Hamiltonian run of ordinary difficulty takes. Budgets are multiples of its cost."""
HMC_RUNS, GRID_RUNS, NUTS_RUNS = 4, 5, 20
"""Those multiples. They leave room for a harder posterior, and more where fewer routes remain to be tried."""
STARTING_CHAINS = 5e7
"""About what it takes to compile a sampler. A method that needs none may spend as much more."""
WORTH_A_PILOT = 2e9
"""A shorter run is not compared with other methods, since setting one up takes about a tenth of this."""
PILOT_SHARE = 0.2
"""Of the work that a run is expected to need, what may go on finding a better one."""
LAST_RESORT = 5e10
"""For a method that cannot estimate how long it will take, where no other is likely to succeed."""
COSTLY_POINT = 8000
"""Beyond it the extra points of a two-dimensional grid cost more than adapting a proposal does."""
MANY_EFFECTS = 5e4
"""For one point. Variances that cost more rest on so many effects that a brief search finds their mode."""
MOST_FOR_A_SUM = 3e7
"""For one point. A longer sum over counts costs more than sampling them."""
CHEAP_SUM = 2e4
"""For one point. A costlier sum over counts repays a search for the values that can be left out of it."""
MOST_FOR_A_FACTORISATION = 3e6
"""For one point. With more fill-in, a transport map costs more than the better mixing is worth."""
WORTH_SEPARATING = 4
"""Times the density as written. A dearer factorisation loses to chains that take each group by itself."""
WEIGHTING_GAIN = 5
"""How many times less work importance sampling takes on a few variances than a chain does."""
WORTH_COLLAPSED_GIBBS = 1e5
"""For one point. A dearer joint factorisation of crossed factors loses to sweeps over one at a time."""
MOST_FOR_A_BLOCK = 1e7
"""For one point, with one of those factors integrated out. Beyond it a sweep is no longer cheap."""
MOST_FOR_A_FIXED_FACTORISATION = 3e8
"""With no hyperparameters it serves all points. This is about 2,000 dense coefficients."""
ODE_STEPS = (2000, 50_000, 1_250_000)
"""For one solve in a fit, at first and after each remedy. A prediction or a simulation has the second."""
MOST_STEPS_A_DRAW = 5000
"""A chain that needs more for each effective draw cannot be trusted to have seen the whole posterior."""

# The fit of a transformation

WEIGHT_VARIANCE = 1.5
"""Of the log weights of a transported proposal. A fifth of its draws then count, and a chain does as well."""
TAIL_WEIGHT_SLOPE = 1.2
"""Of the log weights, four sds out along one coordinate. At 2 their variance would be infinite."""
TAIL_WEIGHT_VARIANCE = 1.1
"""What that may grow by, three sds out in a hyperparameter. More shows a failure that Pareto k does not."""
TANGENT_MISFIT = 12.0
"""In the log density, plus an allowance for the dimension. A worse tangent gives a map that slows chains."""
MOST_MOMENTS = 4
"""A tail with more is light enough as it is: the estimate of a variance then has a variance itself."""

# Verdicts

RHAT = 1.01
"""As Vehtari et al. (2021) recommend."""
CONVERGED_ESS = 400
"""The least at which they trust R-hat. Quantities outside the focus of a fit need no more."""
PARETO_K = 0.7
"""Beyond it importance sampling converges too slowly to be of use (Vehtari et al. 2024)."""
DIVERGENCES = 1e-3
"""A share of the transitions. A healthy run shows fewer, and they leave no bias that calibration can see."""
REWRITE_GAP = 2e-3
"""In the log density: above the worst rounding that is allowed, and far below any real error in a rewrite."""
SOLVER_ERROR = 0.01
"""In posterior sds: a third of the Monte Carlo error of 1,000 effective draws."""
ROUNDING_NOISE = 0.25
"""In the log density. More would visibly change the weights of draws."""
MISSED_MASS = 0.02
"""The share of the posterior that a mode may hold unseen. The promised draws put a mass to about this."""
MISSED_VARIANCE = 0.25
"""Of one effect's variance, which is an eighth of its sd. Less cannot be told from the noise of the probe."""
OMITTED_VARIANCE = 0.04
"""Of a curve's posterior variance, what its basis may leave out. That is 2% of its sd."""
LOST_AT_WALLS = 0.02
"""Of a process's variance, at the edge of where its basis serves. Among the data the loss is far less."""
CLEAR_WAVE = 5
"""Standard errors. Among the few hundred waves that are tried, noise gives so many once in 3,000 fits."""
DOMINANT_ODDS = 1000
"""For a mode that chains missed. Only then is their own mode negligible, so that they may start again."""
UNSEARCHED_PRIOR = 0.01
"""The prior mass that a scan may leave out. Under the model, it is the chance that the truth is there."""
WEAK_LIKELIHOOD = 10.0
"""If the log density falls by less as a spread goes to zero, the neck of its funnel may hold mass."""
