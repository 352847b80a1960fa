"""Networks as functions of one flat weight vector, and the named priors over those weights."""
