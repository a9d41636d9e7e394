"""Every feature's speed, as ratios from one run. Use an idle machine.

python benchmarks/speed.py FACEKIT [recognition] [interfaces] [methods] [formats] [scale] [service]
"""

import subprocess
import sys
from pathlib import Path

# Each part runs in a process of its own, and is given the morphable model if it generates people.
PARTS = {
    "recognition": True,
    "interfaces": True,
    "methods": True,
    "formats": False,
    "scale": False,
    "service": True,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not PARTS.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    for part in sys.argv[2:] or PARTS:
        print(f"\n## {part}\n", flush=True)
        script = Path(__file__).with_name(f"{part}.py")
        subprocess.run([sys.executable, script, *sys.argv[1:2] * PARTS[part]], check=True)
