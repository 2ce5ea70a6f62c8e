"""The paper, and the terms that several reports explain."""

PAPER = (
    '"Continuous Treatment Effect Estimation with Cauchy-Schwarz Divergence Information '
    'Bottleneck" (van Remmerden, Tang and Yu)'
)

ERROR_TERMS = {
    "Factual error": "A model's mean loss when each unit is scored at the dose that it received.",
    "Counterfactual error": (
        "Its mean loss when each unit is scored at another unit's dose. Data never show it. "
        "The gap is this error minus the factual one."
    ),
}
DIVERGENCE_TERMS = {
    "TV, KL and CS": (
        "Total variation, Kullback–Leibler and Cauchy–Schwarz divergence: three measures of how "
        "far the joint law of covariates z and dose t is from independence. All are 0 for a "
        "randomised dose."
    ),
    "C": "The largest value of the loss. No error exceeds it, so a bound of C or more is vacuous.",
}
