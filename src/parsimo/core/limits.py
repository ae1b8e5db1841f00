"""The stated limits on input, all set well above real use."""

VARIABLES = 100_000
OBJECTIVES = 50
CONSTRAINTS = 10_000
BUDGET = 1_000_000_000
WORKERS = 4_096
EXPRESSION_LENGTH = 20_000
EXPRESSION_DEPTH = 200
EXTRA_OUTPUTS = 1_000
#: The numbers in one array, and in all the unused arrays that are kept of one run.
ELEMENTS = 1_000_000
EXTRA_ELEMENTS = 100_000
STUDY_FILE_BYTES = 16 * 2**20
DATA_FILE_BYTES = 2**30
SIMULATOR_OUTPUT_BYTES = 256 * 2**20
