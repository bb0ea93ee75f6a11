from unittest.mock import Mock

import pytest

from skyjoin.runners.spark import session


def interrupt_then_lose_the_connection():
    try:
        raise KeyboardInterrupt
    finally:
        raise ConnectionError


def test_ctrl_c_cancels_and_stays_ctrl_c_though_connections_are_dropped():
    spark = Mock()
    cancel = spark.sparkContext.cancelJobsWithTag
    cancel.side_effect = [ConnectionError, None]
    with pytest.raises(KeyboardInterrupt), session.cancelling(spark):
        interrupt_then_lose_the_connection()
    assert cancel.call_args_list == [spark.sparkContext.addJobTag.call_args] * 2


def test_an_interrupt_that_the_caller_is_handling_hides_no_error():
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        with pytest.raises(BaseException, match="lost"), session.cancelling(Mock()):
            raise ConnectionError("lost") from None
