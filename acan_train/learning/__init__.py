"""The two ways in which a method learns: a fit to whole tables of features, or gradient steps."""
