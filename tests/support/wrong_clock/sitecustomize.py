"""On the path of a Python process, this sets its clock off by the seconds that the file $CLOCK_OFFSET holds."""

import os
import time
from pathlib import Path

true_time, offset = time.time, Path(os.environ["CLOCK_OFFSET"])
time.time = lambda: true_time() + float(offset.read_text())
