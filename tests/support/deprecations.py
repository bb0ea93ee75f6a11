"""A deprecated call that skyjoin itself makes is an error in the tests. One inside a library is not."""

import warnings

from astropy.utils.exceptions import AstropyDeprecationWarning, AstropyPendingDeprecationWarning

OWN_MODULES = r"(skyjoin|tiler|joiner|dedup|minicluster)(\.|$)"
CATEGORIES = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    AstropyDeprecationWarning,
    AstropyPendingDeprecationWarning,
)
_simplefilter = warnings.simplefilter


def make_errors():
    """Also where skyjoin silences a library, as it does while that reads a user's file."""
    warnings.simplefilter = _filter_all_but_deprecations
    for category in CATEGORIES:
        warnings.filterwarnings("error", category=category, module=OWN_MODULES)


def _filter_all_but_deprecations(action, category=Warning, *arguments, **options):
    _simplefilter(action, category, *arguments, **options)
    if category is Warning:
        make_errors()
