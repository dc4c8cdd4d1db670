"""Means, spreads, quantiles and histograms, and the forms that skip NaN."""
