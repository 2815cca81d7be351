"""The time, power and energy of code on NVIDIA GPUs.

with gputally.region("epoch") as epoch:
    train()
print(epoch.energy_j, epoch.energy_uncertainty_j)

with gputally.Monitor() as monitor:
    train()
frame = pandas.DataFrame(monitor.results.columns())
"""

from ._library import Error
from ._monitor import Monitor, is_monitoring, monitor_for
from ._region import Region, close_regions, region
from ._results import Gpu, RegionResult, Results, Series, load
from ._synchronize import synchronize

__all__ = [
    "Error",
    "Gpu",
    "Monitor",
    "Region",
    "RegionResult",
    "Results",
    "Series",
    "close_regions",
    "is_monitoring",
    "load",
    "monitor_for",
    "region",
    "synchronize",
]
