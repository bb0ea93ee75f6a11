"""What the command line needs to know of mrjob's own options."""

from mrjob.job import MRJob


def takes_value(flag: str) -> bool | None:
    """None if mrjob has no such option."""
    action = MRJob([]).arg_parser._option_string_actions.get(flag)
    return None if action is None else action.nargs != 0


def on_hdfs(path: str) -> str:
    from mrjob.hadoop import fully_qualify_hdfs_path

    return str(fully_qualify_hdfs_path(path))
