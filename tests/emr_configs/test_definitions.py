"""mrjob's configurations. The step definitions run in `tests/cluster/`."""

import json

import pytest

from skyjoin.runners.mrjob import emr_steps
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


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.json")), ids=lambda path: path.stem)
def test_steps_fit_the_model_of_the_api(path):
    from botocore.session import Session
    from botocore.validate import validate_parameters

    steps = list(map(emr_steps.for_api, json.loads(path.read_text())))
    model = Session().get_service_model("emr").operation_model("AddJobFlowSteps").input_shape
    validate_parameters({"JobFlowId": "j-1", "Steps": steps}, model)
    actions = model.members["Steps"].member.members["ActionOnFailure"].enum
    assert steps and all(step["ActionOnFailure"] in actions for step in steps)
