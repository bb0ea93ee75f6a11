"""From finished rows to results, and what tasks report besides them."""
