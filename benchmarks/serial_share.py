"""The share of a run's processor time that only one thread can do, which bounds its speed on many cores.

That is the time of the driver's main thread: starting, planning, handing out tasks, and appending to a file
of text or Parquet. This script runs skyjoin with the arguments given, and prints both times.
"""

import json
import os
import time

from skyjoin.cli.main import main

try:
    main()
finally:
    times = os.times()
    total_s = times.user + times.system + times.children_user + times.children_system
    print(json.dumps({"serial_s": time.thread_time(), "total_s": total_s}))
