"""mrjob's configurations. The step definitions run in `tests/cluster/`."""

import pytest

from tests.support.real_data import REPOSITORY

CONFIGS = REPOSITORY / "emr_configs"


@pytest.mark.parametrize("runner", ["hadoop", "emr"])
def test_mrjob_knows_every_option_of_a_configuration(runner):
    from mrjob.conf import load_opts_from_mrjob_conf
    from mrjob.emr import EMRJobRunner
    from mrjob.hadoop import HadoopJobRunner

    [(_, options)] = load_opts_from_mrjob_conf(runner, str(CONFIGS / f"{runner}.conf"))
    assert options["python_bin"] == "/opt/skyjoin/bin/python"
    assert set(options) <= {"hadoop": HadoopJobRunner, "emr": EMRJobRunner}[runner].OPT_NAMES
