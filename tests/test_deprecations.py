import warnings

import pytest


def warn_as(module):
    warnings.warn_explicit("gone soon", DeprecationWarning, "caller.py", 1, module)


def test_a_deprecated_call_of_skyjoin_s_fails_even_where_warnings_are_silenced():
    with pytest.raises(DeprecationWarning):
        warn_as("joiner.plane")
    with warnings.catch_warnings(action="ignore"):
        warn_as("mrjob.util")
        with pytest.raises(DeprecationWarning):
            warn_as("skyjoin.io.faults")
