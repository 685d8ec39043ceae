"""Find out whether the likelihoods of some fitted models are of the same thing."""
