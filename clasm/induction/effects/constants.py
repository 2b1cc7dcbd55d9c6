"""The constants of effect proposal. None is a threshold of evidence: see `criterion`."""

# Readability. A smooth curve gains significantly from every further term and leaf, so these
# trade accuracy for a model that a person can read.

# A root mean square error below this share of the spread of the changes counts as none.
NEGLIGIBLE_ERROR = 0.002
# The share of the squared error that a further leaf must remove, for each leaf so far.
LEAF_PENALTY = 0.006
# The share of the squared error that a term with one factor must remove.
TERM_PENALTY = 0.005
# The same for a product, which is harder to read and extrapolates worse.
PRODUCT_PENALTY = 0.02
# A tree with products must have at most this share of the squared error of one without.
PRODUCT_ERROR_RATIO = 0.8
# Rounder digits may add this share to the squared error.
ROUNDING_PENALTY = 0.02
# Terms in one effect, beside its constant.
MAX_TERM_COUNT = 10
# A whole number with more outcomes of one action is described by their mean and spread.
MAX_OUTCOME_COUNT = 4
# Categories, or numbered actions, become a number if that needs this many times fewer rules.
MIN_COMPRESSION = 4
# One fit replaces several if its squared error is within this factor of theirs, since separate
# fits also follow their noise.
MAX_POOLED_ERROR_RATIO = 1.2
# A reward in at most this share of the steps is an event, and keeps its ranges.
MAX_EVENT_REWARD_SHARE = 0.2

# Robustness.

# The share of the steps that may be outliers. One wild cell spoils two steps.
MAX_OUTLIER_SHARE = 0.1
# An outlier lies this many trimmed standard deviations from the fit; 8 of them are about 6 of a
# Gaussian's own.
OUTLIER_SPREAD_COUNT = 8.0
# What a clear structure leaves at most: a density valley of its lower peak, a rare effect of the
# squared error of the usual one, and a return from a spike of the spike's height.
SEPARATION_RATIO = 0.25
# A cut that leaves less than this share of the squared error is made before modes are sought.
STRONG_CUT_RATIO = 0.5
# A value must occur this often to be an exact effect or a bound: two may be a coincidence.
MIN_REPEAT_COUNT = 3
# Rows in a leaf.
MIN_LEAF_SIZE = 4
# The effective number of rows over which a cut's gain must be spread, since the Gaussian gain of a
# few heavy-tailed residuals is no evidence.
MIN_SUPPORT_SIZE = 12
# A leaf narrower than this share of its input's range holds readings that noise moved over an edge.
MIN_LEAF_WIDTH = 0.03
# A reading, or another edge, within this share of its input's range of an edge is beside it.
MAX_EDGE_DISTANCE = 0.01
# A cut that leaves less than this share of the squared error has found an exact law.
EXACT_CUT_RATIO = 0.01

# Cost.

# Up to this many numbers, each is an input of every other. Beyond it they are screened.
MAX_UNSCREENED_COUNT = 16
# Inputs that join a number's model in one round of screening.
SCREENED_INPUT_COUNT = 8
# Up to this many inputs, every product of two is tried.
MAX_PRODUCT_INPUT_COUNT = 8
# Beyond that: the inputs in use, and this many whose squares correlate with the squared residuals.
EXTRA_PRODUCT_INPUT_COUNT = 3
# Rows that choose the column of a cut, or show the modes of a leaf.
SAMPLE_SIZE = 1500
# Rows that choose the terms of a fit: enough to tell `TERM_PENALTY` from chance.
TERM_SAMPLE_SIZE = 3000
# Items, and likewise actions, whose cuts are tried on the sample when a leaf has more.
MAX_INDICATOR_COUNT = 16
# The best columns on the sample, whose cuts are then found on all rows.
SHORTLIST_SIZE = 2
# Positions along a column that are tried at once, before the best is refined.
CUT_GRID_SIZE = 24
# Alternations of fitting and assigning rows. Well-separated modes converge in two or three.
MAX_ITERATION_COUNT = 6

# The plot that a run keeps of each number.
PLOTTED_STEP_COUNT = 400
MIN_PLOTTED_STEP_COUNT = 8  # of each leaf
CURVE_POINT_COUNT = 64
