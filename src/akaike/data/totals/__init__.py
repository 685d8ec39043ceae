"""Find rows of totals, which a fit would take for observations.

Neither a label nor a sum proves one: "Total" is also a company and a kind of surgery, and 3 follows
1 and 2. So a row is refused if it has such a label and numbers that bear it out, or if it comes
first or last with sums too exact for chance.

`search` runs both checks. `candidates` picks the few rows that are worth a look, and `captions`
reads the text beside them; sound data meet no more than that. `labelled` then judges the rows whose
text speaks of totals, and `sums` weighs the evidence that one row adds up some others.
"""
