# Nothing of the target reaches this model.
extends: compare/no-target-statistics
normalise_by_domain: false
