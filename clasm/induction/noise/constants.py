"""The constants of the noise model, each with its reason. None is a threshold of evidence."""

# This many steps fix a rate to about 0.001. Detection reads no more, so a clean log costs little.
DETECTION_STEP_COUNT = 20_000
# Detection stops at the first batch of this many groups that holds a noisy one.
DETECTION_BATCH_SIZE = 8
# Laws are fitted to at most this many steps. More cost time and correct no more readings.
TRAINING_STEP_COUNT = 50_000
# Inference runs on blocks of this many states, which bounds its memory and lets threads share it.
BLOCK_LENGTH = 5000

# A lower rate leaves a schema with a dozen conditions reliable as it is counted.
MIN_RATE = 0.003
# EM starts below the rate of any sensor that is of use, and above most real ones.
INITIAL_RATE = 0.1
# EM starts with at least this share of each count that noise could explain, so it can raise it.
MIN_INITIAL_SHARE = 1 / 16
# A model that leaves more than this share of the wrong readings has found chance or hidden state.
MAX_RESIDUAL_SHARE = 2 / 3
# Above this rate of wrong estimates, no schema with a condition and a result is reliable. The noise
# is then left to the search for hidden state, whose items model uncertain readings themselves.
MAX_RESIDUAL_RATE = 0.05
# The probability of an exception to a law. Three readings at a rate of 5% outweigh it.
EXCEPTION_PROBABILITY = 1e-4
# Inference skips a branch with a lower probability. It is below that of an exception.
NEGLIGIBLE = 2e-5
# A value with a lower posterior becomes Unknown. It is the reliability that a schema needs.
MIN_POSTERIOR = 0.9

# Each round grows the trees anew, on the estimates of the last one, and costs as much as it did.
ROUND_COUNT = 3
# The iterations of EM in one round. A log with few readings needs more, and can afford them.
MIN_ITERATION_COUNT = 2
MAX_ITERATION_COUNT = 5
READINGS_PER_ROUND = 1_000_000
