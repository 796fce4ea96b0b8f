"""Runs a command and measures it. Shared by the benchmarks."""
import collections
import os
import subprocess
import time

Cost = collections.namedtuple("Cost", "wall cpu megabytes")


def measure(command, threads=None, repeats=1, allowed=(0,)):
    """The quickest of some runs. Output is thrown away."""
    environment = dict(os.environ, **({"RAYON_NUM_THREADS": str(threads)} if threads else {}))
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in allowed:
            raise subprocess.CalledProcessError(child.returncode, command)
        costs.append(Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6))
    return min(costs)
