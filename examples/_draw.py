"""Run an example and keep its picture for the docs: python examples/_draw.py NAME [ARGUMENT...]"""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

HERE = Path(__file__).parent

del sys.argv[0]
name = sys.argv[0]
plt.switch_backend("agg")
plt.ion()  # Showing a figure then neither waits nor complains.
runpy.run_path(str(HERE / f"{name}.py"), run_name="__main__")
path = HERE.parent / "docs" / "images" / f"{name}.png"
plt.savefig(path, dpi=90)
Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)
