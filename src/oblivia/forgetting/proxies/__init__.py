"""The mathematics of proxy unlearning (Dine and Furon, arXiv:2605.10680), on arrays and without torch.

A proxy is a simple model of the data, fitted with and without the forget rows. The change in its
log-probabilities, the shift, says how the network's own should change.
"""
