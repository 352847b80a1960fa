"""Networks, likelihoods, the tempered objective and the inference methods."""
