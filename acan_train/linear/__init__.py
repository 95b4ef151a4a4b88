"""The maths of linear heads: ridge regression, correction by labels, and self-training."""
