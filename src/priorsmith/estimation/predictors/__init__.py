"""A distributional regression, for priors that follow a row's precision, covariates and groups.

    theta = inverse_link(centre(x) + group effects + spread(x) * t),  t ~ shape(null share(x))

The model:   `basis` has the functions of x, `effects` a linear predictor with random effects, and
             `shape` and `kernels` the distribution of t. A `model_frame` holds one table's.
The fit:     `regression` iterates `centre` and `dispersion`, with a `spike_and_slab` on each set of
             functions. `deconvolution` learns the shape; `variance_components` integrates the sds.
Its users:   `default`, by way of `averaging`, `precision` and `endogeneity`; and `parametric`.
The result:  `nodes` for the table; `summaries` and `totals` for the reader.
"""
