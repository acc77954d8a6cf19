import subprocess
import sys

# A process each, so that one's peak memory is not charged to the next.
for name in ("extraction", "scoring", "learning", "starter", "realistic"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
