"""Do people differ in how fast they learn? One learner, made into a population.

Simulated subjects choose between two options, and learn the value of the one that they chose.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib import pyplot
from scipy.special import expit

import akaike as ak
from akaike.densities import binomial_logit

SUBJECTS, TRIALS, GREED = 30, 120, 5.0


@ak.model
def learner(choice, reward, rate=ak.unit(), greed=ak.positive()):
    def trial(values, seen):
        chosen, won = seen
        learnt = values + rate * (won - values)
        return jnp.where(jnp.arange(2) == chosen, learnt, values), values[1] - values[0]

    _, lead = jax.lax.scan(trial, jnp.full(2, 0.5), (choice, reward))
    return binomial_logit(choice, 1, greed * lead)


random = np.random.default_rng(0)
true_logits, rows = random.normal(-1, 1, SUBJECTS), []
for subject, logit in enumerate(true_logits):
    values = np.full(2, 0.5)
    for t in range(TRIALS):
        choice = int(random.random() < expit(GREED * (values[1] - values[0])))
        is_better = choice == t // 20 % 2  # the options swap every 20 trials
        reward = float(random.random() < (0.8 if is_better else 0.2))
        values[choice] += expit(logit) * (reward - values[choice])
        rows.append((subject, choice, reward))
data = dict(zip(["subject", "choice", "reward"], zip(*rows, strict=True), strict=True))

alike = learner.per("subject")
population = alike.vary(rate="(1 | subject)")
result = ak.compare([alike, population], data)
print(result)
fit = result[population.name]
print(fit)

logits = fit.params["rate.Intercept"] + fit.effects["subject"]["rate.Intercept"]
figure, axes = pyplot.subplots(figsize=(4, 4), layout="constrained")
axes.plot(expit(true_logits), expit(logits), "o")
axes.axline((0, 0), slope=1, color="grey")
axes.set(xlabel="true learning rate", ylabel="estimate for the subject")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/learners.png")
