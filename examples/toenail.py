"""Does a toenail infection clear faster under one drug? A binary mixed model, integrated exactly.

The data say whether the infection was moderate or severe (1) or not (0) at each of seven visits (De
Backer and others 1998, as in the toenail data of R's lme4). Below, each course is followed by the
number of patients who had it, and a dot is a visit that was missed.
"""

from pathlib import Path

from matplotlib import pyplot

import akaike as ak

COURSES = {
    "itraconazole": """
        0000000x61 1110000x9 1100000x8 1111000x7 00000.0x6 1111100x5 1111111x5 1000000x3
        0000001x2 11110.0x2 0011000x2 1......x2 0000...x2 0......x2 1111.11x2 000....x2
        00.....x2 001100.x1 0100110x1 001.000x1 000.000x1 01110.1x1 1000.10x1 00..0..x1
        1101000x1 111.100x1 111....x1 1111.00x1 0001000x1 111.1.1x1 00100.0x1 00.0000x1
        11111.0x1 00000.1x1 1110..0x1 11000.1x1 10000.0x1 11100.0x1 0010000x1 0000010x1
        0.00001x1""",
    "terbinafine": """
        0000000x69 1111000x14 1110000x11 1000000x7 00000.0x5 1100000x4 00000..x3 1111111x3
        000.0..x2 000....x2 0000...x2 0111000x2 1100.00x2 1111.00x2 0000111x1 11000.0x1
        0000.10x1 110....x1 0000011x1 0......x1 0000001x1 11.....x1 1011000x1 1111110x1
        0000.00x1 111111.x1 10000..x1 111..00x1 00.110.x1 1111..0x1 1111100x1 0011000x1
        11000..x1 111100.x1""",
}
LAPLACE = -624.380  # the log-likelihood that R's glmmTMB gives for the first model

patients = [
    (treatment, entry[:7])
    for treatment, text in COURSES.items()
    for entry in text.split()
    for _ in range(int(entry[8:]))
]
rows = [
    (patient, treatment, visit, int(severe))
    for patient, (treatment, course) in enumerate(patients)
    for visit, severe in enumerate(course, 1)
    if severe != "."
]
data = dict(zip(["patient", "treatment", "visit", "severe"], zip(*rows, strict=True), strict=True))

mixed = ak.models.regression("severe ~ treatment * visit + (1 | patient)", "binomial")
same_pace = mixed.fix(**{"treatment[T.terbinafine]:visit": 0}).named("no difference in pace")
plain = ak.models.regression("severe ~ treatment * visit", "binomial")
result = ak.compare([mixed, same_pace, plain], data)
print(result)

fit = result[mixed.name]
print(fit)
print(f"The integral is {fit.loglik:.3f}, to within {fit.loglik_error:.0e}.")
print(f"Laplace's approximation is {LAPLACE}, which adds {2 * (fit.loglik - LAPLACE):.1f} to AIC.")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
result.plot(ax=left)
fit.plot("effects", right)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/toenail.png")
