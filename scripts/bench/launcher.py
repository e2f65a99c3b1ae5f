"""Run a command, and print its seconds and its peak memory in GB.

A child's peak starts at its parent's size, so the parent must be as small as this one.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
    seconds = time.perf_counter() - started
    unit = 1 if sys.platform == "darwin" else 1024
    print([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e9])
    sys.exit(status)
