"""A program for spark-submit, which runs `skyjoin` commands in one session.

It reads each command as a line of JSON from a named pipe, since spark-submit passes no standard input on. It
prints lines of JSON: the hosts that run tasks after the command's first stage, and then its exit code.
"""

import json
import sys
import threading


def say(**news):
    print(json.dumps(news), flush=True)


def report_busy_hosts(context, has_ended):
    tracker, stages_seen = context.statusTracker(), set()
    while not has_ended.wait(0.05):
        stages_seen.update(tracker.getActiveStageIds())
        if len(stages_seen) > 1:
            executors = context._jsc.statusTracker().getExecutorInfos()
            say(busy=[executor.host() for executor in executors if executor.numRunningTasks()])


def hosts_of_executors(context):
    return sorted(executor.host() for executor in context._jsc.statusTracker().getExecutorInfos())


def serve(commands):
    from pyspark.sql import SparkSession

    from skyjoin.cli import main

    context = SparkSession.builder.getOrCreate().sparkContext
    say(application=context.applicationId)
    for line in commands:
        has_ended = threading.Event()
        (reporter := threading.Thread(target=report_busy_hosts, args=(context, has_ended))).start()
        code = main.run(json.loads(line))
        has_ended.set()
        reporter.join()
        say(code=code, hosts=hosts_of_executors(context))
    context.stop()


if __name__ == "__main__":
    with open(sys.argv[1]) as pipe:
        serve(pipe)
