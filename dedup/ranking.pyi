import numpy as np

def ranks(owners: np.ndarray, scores: np.ndarray, partner_ids: np.ndarray) -> np.ndarray:
    """Each pair's rank among its owner's: the least score first, then the earlier partner.

    Owners are small row numbers.
    """
