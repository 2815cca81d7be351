"""A card with known kernel powers and a sensor like an H100's, written as plain tables.

The sensor takes a short look every 1.25 ms, so it catches or misses a short kernel; it smooths the looks, and every
20 ms publishes the result, each fifth time with a late stamp. That is what the paused captures show.
"""

import bisect
import math
import random
from dataclasses import dataclass, field
from pathlib import Path

EPOCH_NS = 1_800_000_000 * 10**9
LOOK_MS, LOOK_WIDTH_MS, CADENCE_MS = 1.25, 0.43, 20


@dataclass
class Card:
    powers_w: dict[str, float]
    idle_w: float = 130
    delay_ms: float = 3
    lag_ms: float = 13
    now_ms: float = 1000
    kernels: list[tuple[float, float, str, int]] = field(default_factory=list)

    def run(self, name: str, duration_ms: float, pid: int = 100) -> None:
        self.kernels.append((self.now_ms, self.now_ms + duration_ms, name, pid))
        self.now_ms += duration_ms + 0.002

    def readings(self, chance: random.Random) -> list[tuple[float, float]]:
        starts, before_mj = [kernel[0] for kernel in self.kernels], [0.0]
        for start, end, name, _ in self.kernels:
            before_mj.append(before_mj[-1] + (end - start) * (self.powers_w[name] - self.idle_w))

        def above_idle_mj(time_ms: float) -> float:
            last = bisect.bisect_right(starts, time_ms) - 1
            if last < 0:
                return 0
            start, end, name, _ = self.kernels[last]
            return before_mj[last] + (min(time_ms, end) - start) * (self.powers_w[name] - self.idle_w)

        readings: list[tuple[float, float]] = []
        smooth_w, drift_w, memory = 0.0, 0.0, math.exp(-LOOK_MS / self.lag_ms)
        for look in range(int((self.now_ms + 1000) / LOOK_MS)):
            seen_ms = look * LOOK_MS - self.delay_ms + chance.uniform(-0.1, 0.1)
            seen_w = (above_idle_mj(seen_ms) - above_idle_mj(seen_ms - LOOK_WIDTH_MS)) / LOOK_WIDTH_MS
            smooth_w = memory * smooth_w + (1 - memory) * seen_w
            if look % round(CADENCE_MS / LOOK_MS) == 0:
                drift_w = 0.995 * drift_w + chance.gauss(0, 0.15)
                late_ms = chance.uniform(2, 10) if len(readings) % 5 == 0 else 0
                readings.append((look * LOOK_MS + late_ms, self.idle_w + smooth_w + drift_w + chance.gauss(0, 0.4)))
        return readings

    def write(self, folder: Path, chance: random.Random) -> Path:
        def stamp(time_ms: float) -> int:
            return EPOCH_NS + round(time_ms * 1e6)

        folder.mkdir(exist_ok=True)
        samples = [f"{stamp(time_ms)},0,power_w,{power_w:.3f}\n" for time_ms, power_w in self.readings(chance)]
        (folder / "samples.csv").write_text(
            f"time_ns,gpu,metric,value\n{stamp(0)},0,power_limit_w,700\n{''.join(samples)}"
        )
        rows = [f"{stamp(start)},{stamp(end)},0,{pid},kernel,{name}\n" for start, end, name, pid in self.kernels]
        (folder / "activities.csv").write_text(f"start_ns,end_ns,gpu,pid,kind,name\n{''.join(rows)}")
        return folder
