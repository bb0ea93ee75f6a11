"""The cause of a failure, among the logs of all a job's containers."""

import pytest

from skyjoin.runners.mrjob.backends.yarn import last_words_in

FAILED = "WARN [main] org.apache.hadoop.mapred.YarnChild: Exception running child"


@pytest.mark.parametrize("killed", ["container_2", "container_4"])
def test_a_task_that_was_killed_with_the_job_does_not_hide_the_cause(killed):
    logs = {
        ("container_1", "stderr"): "The application master's own words\n",
        (killed, "syslog"): FAILED,
        (killed, "stderr"): "\n\n",
        ("container_3", "syslog"): FAILED,
        ("container_3", "stderr"): "Traceback\nNo module named 'skyjoin'\nlog4j:WARN no appenders\n",
    }
    assert last_words_in(logs) == "No module named 'skyjoin'"
