# %% [markdown]
# # ACAN's parts in a network and a loop of your own
#
# It goes from `load_dataset` to a score, and downloads nothing. The videos are synthetic. To use a dataset that you
# have built, change `data` and the names of the domains.

# %%
from pathlib import Path

import datasets
import torch
from torch import nn
from torch.nn.functional import cross_entropy

import acan_data
import acan_train
from acan_data.sources.synthetic import synthetic_collection
from acan_train.losses import pixel_correlation_discrepancy
from acan_train.methods import Correlation, Discriminator

folder = Path("example-loop")
synthetic_collection(folder / "videos", train_clips=10, test_clips=5)
data = str(acan_data.build(folder / "videos", out=folder / "data"))
day, night = (datasets.load_dataset(data, domain, split="train") for domain in ("day", "night"))

# %% [markdown]
# Any network will do that maps uint8 clips to logits. `Correlation` reads one of its feature maps.


# %%
def block(inputs, outputs, stride):
    return nn.Sequential(nn.Conv3d(inputs, outputs, 3, stride, 1), nn.GroupNorm(4, outputs), nn.ReLU())


class Network(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.lower = nn.Sequential(nn.InstanceNorm3d(3), block(3, 16, (1, 2, 2)), block(16, 32, 2))
        self.top, self.correlation = block(32, 64, 2), Correlation(32)
        self.classifier = nn.Linear(64 + self.correlation.width, classes)

    def outputs(self, clips):
        tap = self.lower(clips.float())
        pooled, (vector, matrix) = self.top(tap).amax((2, 3, 4)), self.correlation(tap)
        return self.classifier(torch.cat([pooled, vector], 1)), pooled, vector, matrix

    def forward(self, clips):
        return self.outputs(clips)[0]


# %% [markdown]
# The loss is the paper's. A discriminator reverses the gradient itself, so one optimiser trains everything.

# %%
torch.manual_seed(0)
network = Network(classes=day.features["cls"].num_classes)
on_videos, on_correlations = Discriminator(64), Discriminator(network.correlation.width)
optimizer = torch.optim.AdamW(nn.ModuleList([network, on_videos, on_correlations]).parameters(), lr=0.002)

for batch in acan_data.paired_loader(day, night, batch_size=8, frames=8, size=32, steps=100):
    both = network.outputs(batch.source), network.outputs(batch.target)
    logits, pooled, vectors, matrices = zip(*both, strict=True)
    loss = (
        cross_entropy(logits[0], batch.source_labels)
        + 0.5 * on_videos.loss(*pooled)
        + on_correlations.loss(*vectors)
        + pixel_correlation_discrepancy(*matrices, batch.source_labels, logits[1].softmax(1))
    )
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

# %% [markdown]
# `evaluate` scores the network as it scores acan's own models, so the figures can stand in one table.

# %%
scores = acan_train.evaluate(network, data, "night", frames=8, size=32)
print(scores)
