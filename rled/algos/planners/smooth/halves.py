"""The halves of a table that the members of an ensemble read.

The spread between models fitted on random halves is about the error of their mean. Members 2k and 2k + 1 share no
row, so each is held-out evidence on the other.
"""

import numpy as np

N_MEMBERS = 4
N_BLOCKS = 4

READS = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]], dtype=bool)
"""Whether each member reads each block."""

OPPOSITES = (1, 0, 3, 2)
