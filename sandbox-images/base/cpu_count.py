
# Pools of processes and threads take their size from this, which would otherwise count the host's CPUs.
import os

if os.environ.get("PYTHON_CPU_COUNT", "").isdigit():
    os.cpu_count = lambda count=int(os.environ["PYTHON_CPU_COUNT"]): count
