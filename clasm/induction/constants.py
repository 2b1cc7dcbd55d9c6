"""The constants of rule induction, each with its reason. The test of evidence is in `criterion`."""

# Rules

# A reliability within this of 1 is exact: such a rule leaves no residual. A rule below it is
# background, and is listed only if it gives a reward, an end or an effect on a number.
RATE_TOLERANCE = 0.02
# In a noisy log, the share of a rule's trials that readings which outlast the cleaning may spoil.
NOISE_TOLERANCE = 0.03
# Nobody reads a longer context.
MAX_CONDITION_COUNT = 12
# Exact laws are common, so the prior gives a reliable context a shorter code.
RELIABLE_DISCOUNT = 0.7
# Odds of a change above which the rest of a result looks random, so that lucky subsets abound.
RANDOM_RATE = 0.25
# A search may take this many conditions without evidence, divided by its literals. A parity shows
# only with its last condition, and among many literals such a guess is hopeless and slow.
LOOKAHEAD_LITERAL_COUNT = 1024
# An item in the contexts of this share of an action's results is a common cause.
MIN_COMMON_SHARE = 0.05
# Standard errors in the lower bound that ranks candidates. With fewer, chance subsets rank first;
# with more, wide inexact contexts outrank exact ones.
RANKING_Z_SCORE = 1.5
# The share of a rule's instances that may be exceptions. With more, it averages unlike cases.
MAX_EXCEPTION_SHARE = 0.2
# After this many successes, a condition that is not needed would have been absent at least once.
WELL_SUPPORTED_COUNT = 30
# Rows that a proposal looks at. It is checked on all of them.
SAMPLE_SIZE = 1000

# Cross-validation

# Blocks of time in a log. Each is long enough for slow sensors to move on, and has one bit.
BLOCK_COUNT = 40
FOLD_COUNT = 5
# A rule with successes in this many blocks is no accident of one layout.
WELL_SPREAD_BLOCK_COUNT = 16
# A stratum that has this share of its expected successes has met only the odd unseen exception.
TRUSTED_SHARE = 0.8
# Further held-out steps, or tested rules, would hardly change the estimated rates.
HELD_OUT_RULE_COUNT = 600
HELD_OUT_STEP_COUNT = 10_000

# Views

# Cells from a binding to the edge of its view: enough to see what is behind a pushed box.
GRID_RADIUS = 2
# With more items in a cell, a view omits its corners to bound its width.
MAX_SQUARE_VIEW_ITEM_COUNT = 12
# One cell of a larger grid is no plausible condition for a law of every cell of another grid.
# The ground view still has it.
MAX_VISIBLE_MEMBER_COUNT = 128
# A law of every cell has few cases, and they remove most of the entropy of a cell's change. The
# changes that a moving camera makes are no such law: their contexts only spell out pictures.
LOCAL_CONTEXT_COUNT = 4
MIN_LOCAL_ENTROPY_SHARE = 0.5
# Members that take more values between them hardly share any.
MAX_LAYER_VALUE_COUNT = 64
# Steps of each ground action of trajectories, on average. With fewer, no exception could show.
MIN_GROUND_STEP_COUNT = 10
# One moving entity changes two members. A copy must change more on average.
MIN_COPIED_MEMBER_COUNT = 2.5

# Maps

# Among more items, a map omits those that are always Off under its action, if most are.
MAX_DENSE_MAP_ITEM_COUNT = 500

# Proposals

# States in which other ways to take a legal move are looked for. Each costs a join.
SAMPLED_STATE_COUNT = 100
# Quantiles on which numbers are compared for a threshold, before the best is searched exactly.
THRESHOLD_BIN_COUNT = 32
# A new threshold may show the context in which the next one matters, but seldom a third time.
MAX_THRESHOLD_ROUND_COUNT = 3
