"""The constants of the search for hidden state."""

# The acceptance test

BLOCK_COUNT = 10  # blocks of time, each predicted from the others; an HMM is refitted for each
PRIOR_COUNT = 0.5  # shared by the outcomes of a context, so that an unseen one has a finite loss
PROBABILITY_BIN_COUNT = 10  # for the schemas' predictions; the rate of each bin is recounted
CUT_COUNT = 16  # thresholds tried on a number at once; repeated splits reach any resolution
DISCRIMINANT_SIZE = 4  # numbers in an oblique split; many more would fit any outcomes by chance

# Budgets, which `effort` multiplies. They count work, so no result depends on the clock.

MAX_STEP_COUNT = 50_000  # the latest steps; more only sharpen the counts of a small HMM
MAX_FAILED_SCREEN_COUNT = 12  # a screen costs a few passes over the steps
MAX_FAILED_SEARCH_COUNT = 8  # a search costs thousands
MAX_OUTCOME_COUNT = 64  # an HMM has a transition matrix for each outcome and situation
MAX_SPLIT_COUNT = 64  # situations beyond one for each action
MAX_TABLE_SIZE = 32_000_000  # entries in the transition matrices of an HMM: 128 MB
CUE_ROW_COUNT = 50_000  # sampled to rank cues, shared by all targets so that time stays linear

# Proposers

LAG_COUNT = 8  # steps of history in the screen; few longer histories occur twice
MIN_CUE_ROW_COUNT = 100  # of a target's sample for ranking cues, however many targets there are
MAX_CUE_COUNT = 32  # the best-ranked cues, from which a latch is built; and actions screened
MIN_EXPLAINED_SHARE = 0.25  # of a code length; less is a correlation, and no cause
MAX_MODULUS = 16
MAX_COUNTER_COUNT = 100  # weight vectors of several actions; those with the fewest come first
COUNTER_STEP_COUNT = 4000  # sampled; a true counter is significant in far fewer
MAX_SEQUENCE_LENGTH = 16  # random actions would not produce a longer sequence in any log
MIN_SUCCESS_COUNT = 3  # occurrences of an outcome; two have much in common by chance
SEQUENCE_SAMPLE_SIZE = 20  # successes that propose sequences; all trials then test them
MIN_SEQUENCE_LEAD = 1.0  # nats over every other sequence; with less, the trials leave it ambiguous
MAX_WORD_COUNT = 200  # candidates for a homing word; a wrong one fails within a few steps
MIN_WORD_OCCURRENCES = 20  # fewer traces agree by chance
MAX_WORD_OCCURRENCES = 2000  # more traces add no state
TRACE_OVERLAP = 12  # steps that a trace continues past the next occurrence of its word
MAX_MACHINE_COUNT = 4  # homing words that are followed up; rarer ones give smaller trees

# Expectation-maximisation

STATE_COUNTS = (2, 4, 8, 16, 32)  # tried in turn; the time of a pass grows with their square
SMALL_STATE_COUNT = (
    8  # so small an HMM cannot fit a log by chance, and its states have data to split
)
MIN_STATE_VISITS = 25  # for each state of a larger HMM; with fewer, more states only memorise
BATCH_SIZE = 1500  # steps between two updates of stepwise EM
BATCH_COUNT = 120  # enough to tell a promising initialisation from a poor one
MAX_BATCH_COUNT = 1200  # for an HMM that will be kept, since rare outcomes train it slowly
FIRST_LEARNING_RATE = 0.7  # high enough to leave a saddle point
LAST_LEARNING_RATE = 0.15  # low enough to converge
REFIT_PASS_COUNT = 25  # takes a transition from even odds to nearly certain
SMOOTHING = 0.01  # pseudocount, since EM never revives a count of zero
STATE_COST = 5.0  # nats in the description length for each synthetic item
CHANGE_RATE_COST = 30.0  # nats: of equivalent HMMs, prefer that whose states change least often
MERGE_CANDIDATE_COUNT = 5  # each costs a pass of EM
MERGE_SLACK = 30.0  # nats that two further passes may win back after a merge
EXACT_LOSS = 1e-3  # nats a step, below which a search stops
CLONE_PROGRESS = 0.8  # more clones must bring the loss below this share, or they only memorise
