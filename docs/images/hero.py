"""Draw the README's picture with the shipped models: `python docs/images/hero.py`."""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image

import dask_structures as dst

CREDIT = "Photo: danielbuechele on Flickr, CC BY 2.0"

photo = load_sample_image("china.jpg")
figure = Figure((12, 3.35), dpi=150, layout="constrained")
figure.get_layout_engine().set(w_pad=0.03, wspace=0)
original, blocks, pixels = figure.subplots(1, 3)

original.imshow(photo)
original.set_axis_off()
original.annotate(
    CREDIT,
    (0.5, 0),
    (0, -8),
    xycoords="axes fraction",
    textcoords="offset points",
    ha="center",
    va="top",
    fontsize="small",
    color="#555555",
)
dst.plot.overlay(photo, dst.load_model("manmade").predict(photo), ax=blocks)
dst.plot.overlay(photo, dst.load_model("local").predict(photo), ax=pixels)
original.set_title("photo", family="monospace")
blocks.set_title("--model manmade", family="monospace")
pixels.set_title("--model local", family="monospace")

figure.savefig(Path(__file__).with_suffix(".jpg"), pil_kwargs={"quality": 82, "optimize": True})
