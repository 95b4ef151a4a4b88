# %% [markdown]
# # From two folders of videos to a plot
#
# Run this file with Python, or cell by cell in VS Code or Jupyter (with Jupytext). It downloads nothing.
#
# It needs a folder of labelled videos, and a folder of videos from another setting. Here both are synthetic: shapes
# that rise, fall, grow or shrink, by day and by night. To use your own, change `day` and `night`.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.decomposition import PCA

import acan_data
import acan_train
from acan_data.sources.synthetic import synthetic_collection

folder = Path("example")
synthetic_collection(folder / "videos", train_clips=10, test_clips=5)
day, night = folder / "videos/day", folder / "videos/night"

# %% [markdown]
# Build a dataset, and train on the day's labels alone. `recipe="demo"` is a small network that starts from random
# weights. On real footage, leave out the recipe and the settings after it, and you get the pretrained default.

# %%
data = acan_data.build({"day": day, "night": night}, out=folder / "data")
plain = acan_train.train(
    data,
    source="day",
    target="night",
    out=folder / "plain",
    adapt=[],
    recipe="demo",
    method="source-only",
    normalise_by_domain=False,
    max_steps=120,
    cache=folder / "cache",
)

# %% [markdown]
# Adapt that model to the night's training videos, without their labels. Then score both on the night's test videos.

# %%
adapted = acan_train.adapt(plain.model, data, target="night", out=folder / "adapted", target_mix="even")
before, after = (acan_train.evaluate(run.model, data, "night") for run in (plain, adapted))
print(f"Before adapting: {before}.\nAfter adapting: {after}.")

# %% [markdown]
# Plot each model's features of the test videos, coloured by their true class.

# %%
videos = sorted(night.glob("test/*/*"))
figure, panels = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
for panel, run, title, scores in zip(panels, (plain, adapted), ("Before", "After"), (before, after), strict=True):
    points = PCA(2).fit_transform(run.model.embed(videos))
    for name in run.model.config.classes:
        panel.scatter(*points[[video.parent.name == name for video in videos]].T, label=name)
    panel.set(title=f"{title} adapting: {scores.top1:.0f}% right", xticks=[], yticks=[])
panels[1].legend()
figure.savefig(folder / "features.png")
