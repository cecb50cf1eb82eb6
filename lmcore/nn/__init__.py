"""Parameters, layers, the softmax and the optimisers."""
