"""Surprise and its mean: -ln p, and the entropy of a coin that shows heads with probability p."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

from akaike import information

p = np.linspace(0, 1, 201)
entropy = information.entropy(np.c_[p, 1 - p])
print(f"The entropy is greatest at p = {p[entropy.argmax()]}: {entropy.max():.4f} nats, or 1 bit.")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
left.plot(p, information.surprisal(p))
left.set(title="Surprisal", xlabel="p", ylabel="-ln p")
right.plot(p, entropy)
right.set(title="Entropy of a Bernoulli variable", xlabel="p", ylabel="nats")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/entropy.png")
