"""Runs each argument as a cell of one IPython kernel, and prints its status."""

import sys

from jupyter_client.manager import start_new_kernel

manager, client = start_new_kernel(startup_timeout=600)
try:
    for cell in sys.argv[1:]:
        print("status:", client.execute_interactive(cell)["content"]["status"])
finally:
    manager.shutdown_kernel(now=True)
