"""The detection networks, in torch."""
