"""nvcc-shim puts this file's folder on PYTHONPATH for one command, so each Python of that command runs it as it starts.

Python 2 must be able to read this file. The others here must run on Python 3.6.
"""

import sys

if sys.hexversion >= 0x03060000:
    import nvcc_shim_start

    nvcc_shim_start.start()
