"""The figures that the paper reports, as (mean, spread over seeds)."""

DATA_SETS = {"news": "News", "icu": "MIMIC-IV", "genes": "TCGA"}

# Tables 1 and 2, with one entry for each of DATA_SETS.
_ROOT_MISE = {
    "IBEX-paper": [(2.96, 0.16), (1.05, 0.02), (0.15, 0.09)],
    "SCIGAN": [(3.71, 0.05), (2.09, 0.12), (0.36, 0.04)],
    "DRNet-HSIC": [(4.98, 0.12), (4.45, 0.07), (3.02, 0.28)],
    "DRNet-Wass": [(5.07, 0.12), (4.47, 0.12), (1.73, 0.26)],
    "VCNet-HSIC": [(3.41, 0.11), (1.15, 0.02), (0.95, 0.02)],
    "VCNet-Wass": [(3.46, 0.04), (1.23, 0.12), (1.06, 0.01)],
    "GPS": [(6.97, 0.11), (7.39, 0.00), (6.12, 0.91)],
    "MLP": [(5.48, 0.16), (5.34, 0.16), (2.02, 0.33)],
    "ACFR": [(5.44, 0.14), (2.19, 0.19), (1.03, 0.12)],
    "GIKS": [(3.66, 0.04), (1.09, 0.06), (1.25, 0.06)],
}
_ROOT_PE = {
    "IBEX-paper": [(1.75, 0.09), (0.31, 0.04), (0.15, 0.03)],
    "SCIGAN": [(3.90, 0.05), (0.32, 0.05), (0.23, 0.03)],
    "DRNet-HSIC": [(4.17, 0.11), (1.44, 0.05), (1.24, 0.03)],
    "DRNet-Wass": [(4.56, 0.12), (1.37, 0.05), (1.27, 0.05)],
    "VCNet-HSIC": [(3.10, 0.21), (0.63, 0.02), (0.39, 0.01)],
    "VCNet-Wass": [(2.99, 0.12), (0.58, 0.03), (0.44, 0.03)],
    "GPS": [(24.1, 0.55), (20.2, 0.01), (1.26, 0.01)],
    "MLP": [(6.45, 0.21), (1.65, 0.05), (1.13, 0.17)],
    "ACFR": [(5.11, 0.12), (0.80, 0.02), (1.11, 0.13)],
    "GIKS": [(2.15, 0.09), (0.51, 0.02), (0.95, 0.03)],
}
TABLES_1_AND_2 = {
    (metric, benchmark): {method: row[position] for method, row in table.items()}
    for metric, table in {"root_mise": _ROOT_MISE, "root_pe": _ROOT_PE}.items()
    for position, benchmark in enumerate(DATA_SETS)
}
BASELINES = list(_ROOT_MISE)[1:]

TABLE_3 = {
    "root_mise": {
        "full": (1.05, 0.16),
        "bottleneck only": (1.11, 0.01),
        "CS only": (1.08, 0.02),
        "no penalty": (1.32, 0.02),
    },
    "root_pe": {
        "full": (0.12, 0.09),
        "bottleneck only": (0.57, 0.01),
        "CS only": (0.59, 0.02),
        "no penalty": (0.71, 0.01),
    },
}

TABLE_4 = {
    "root_mise": {"SCIGAN": (0.56, 0.26), "IBEX-paper": (0.70, 0.34), "ACFR": (1.22, 0.82)},
    "inside": {"SCIGAN": (0.36, 0.12), "IBEX-paper": (0.20, 0.11), "ACFR": (0.84, 0.52)},
    "outside": {"SCIGAN": (0.75, 0.42), "IBEX-paper": (1.06, 0.58), "ACFR": (1.63, 1.13)},
}


def spelt(figure: tuple[float, float] | None) -> str | None:
    return figure and f"{figure[0]:.2f} ± {figure[1]:.2f}"
