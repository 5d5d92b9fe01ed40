"""The exact optimum of quantile regression, for any number of rows."""
