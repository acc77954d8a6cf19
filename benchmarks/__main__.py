import subprocess
import sys

NAMES = (
    "extraction",
    "scoring",
    "serving",
    "streaming",
    "learning",
    "starter",
    "realistic",
    "papers",
    "following",
    "flow_meters",
    "labels",
    "river_peers",
    "logs",
    "detections",
    "late_rows",
    "incidents",
    "verdicts",
    "ranking",
    "overhead",
    "tracking",
    "agreement",
    "detection",
    "office",
    "look_back",
    "tenfold",
    "soak",
)

# A process each, so that one's peak memory is not charged to the next.
for name in NAMES:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
