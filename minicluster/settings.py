"""The configuration files of Hadoop, Spark, the S3 server and mrjob. What is not named has its default."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from minicluster.installing import QUICK_JAVA, java_options
from minicluster.layout import HOST, MARK, Layout

ACCESS_KEY, SECRET_KEY, REGION = "minicluster", "minicluster-secret", "us-east-1"

_TASK_MB, _MASTER_MB = 3072, 1536
# Room for a task and an application master, or for one executor of `emr_configs/spark-step.json`.
_NODE_MB = 5120
# How long a client waits for a host that does not answer, before it tries again or turns to another.
_SILENCE_MS = 10_000
_LOG4J = """\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
"""


def write(layout: Layout) -> None:
    layout.conf.mkdir(parents=True)
    # HDFS's servers need these folders. The pages that belong in them are not in the jars.
    for name in ("hdfs", "datanode", "static"):
        (layout.conf / "webapps" / name).mkdir(parents=True)
    (layout.conf / "log4j.properties").write_text(_LOG4J)
    spark = "".join(f"{name} {value}\n" for name, value in _spark(layout).items())
    (layout.conf / "spark-defaults.conf").write_text(spark)
    write_xml(layout.conf / "core-site.xml", _core(layout))
    write_xml(layout.conf / "hdfs-site.xml", _hdfs(layout))
    write_xml(layout.conf / "yarn-site.xml", _yarn(layout))
    write_xml(layout.conf / "mapred-site.xml", _mapreduce(layout))
    queues = {"root.queues": "default", "root.default.capacity": 100, "maximum-am-resource-percent": 0.7}
    # With so few nodes, a task should not wait for one that has its input.
    queues |= {"node-locality-delay": -1}
    write_xml(layout.conf / "capacity-scheduler.xml", _under("yarn.scheduler.capacity", queues))
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "user", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (layout.conf / "s3.json").write_text(json.dumps({"identities": [identity]}))
    runner = {"python_bin": [str(layout.node_python)]}
    (layout.conf / "mrjob.conf").write_text(json.dumps({"runners": {"hadoop": runner}}))


def through(layout: Layout, relay_port: int, folder: Path) -> Path:
    """A copy of the configuration, in which the NameNode answers HTTP through a relay."""
    shutil.copytree(layout.conf, folder)
    write_xml(folder / "hdfs-site.xml", _hdfs(layout) | {"dfs.namenode.http-address": f"{HOST}:{relay_port}"})
    return folder


def for_small_jobs(layout: Layout) -> Path:
    """A copy of the configuration, in which a small job runs all its tasks in its application master.

    Hadoop calls that an uber job. It starts no JVM for a task, and tries no task twice.
    """
    folder = shutil.copytree(layout.conf, layout.root / "conf-for-small-jobs", dirs_exist_ok=True)
    uber = _under("mapreduce.job.ubertask", {"enable": "true", "maxreduces": 9})
    uber["yarn.app.mapreduce.am.resource.mb"] = _TASK_MB
    write_xml(folder / "mapred-site.xml", _mapreduce(layout) | uber)
    return Path(folder)


def of_datanode(layout: Layout, name: str) -> dict[str, object]:
    addresses = {"address": name, "ipc.address": f"{name}-ipc", "http.address": f"{name}-web"}
    own = {key: layout.address(port) for key, port in addresses.items()}
    return _under(
        "dfs.datanode", own | {"hostname": layout.host_of(name), "data.dir": layout.root / name / "data"}
    )


def of_nodemanager(layout: Layout, name: str) -> dict[str, object]:
    addresses = {"address": name, "localizer.address": f"{name}-localizer", "webapp.address": f"{name}-web"}
    own = {key: layout.address(port) for key, port in addresses.items()}
    folders = {"local-dirs": layout.root / name / "local", "log-dirs": layout.root / name / "logs"}
    shuffle = {"mapreduce.shuffle.port": layout.ports[f"{name}-shuffle"]}
    return _under("yarn.nodemanager", own | folders | {"hostname": layout.host_of(name)}) | shuffle


def _core(layout: Layout) -> dict[str, object]:
    s3 = {
        "endpoint": f"http://{layout.address('s3')}",
        "endpoint.region": REGION,
        "path.style.access": "true",
        "access.key": ACCESS_KEY,
        "secret.key": SECRET_KEY,
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "fast.upload.buffer": "array",
    }
    return _under("fs.s3a", s3) | {
        "fs.defaultFS": f"hdfs://{layout.address('namenode')}",
        # EMR has s3://, which step definitions name.
        "fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "fs.AbstractFileSystem.s3.impl": "org.apache.hadoop.fs.s3a.S3A",
        # A lost node is given up in seconds, where Hadoop would wait many minutes.
        "ipc.client.connect.max.retries": 2,
        "ipc.client.connect.max.retries.on.timeouts": 1,
        "ipc.client.connect.timeout": _SILENCE_MS,
    }


def _hdfs(layout: Layout) -> dict[str, object]:
    return {
        "dfs.namenode.name.dir": layout.root / "namenode/data",
        "dfs.namenode.http-address": layout.address("namenode-web"),
        "dfs.replication": 2,
        "dfs.client.socket-timeout": _SILENCE_MS,
        "dfs.namenode.stale.datanode.interval": _SILENCE_MS,
        "dfs.namenode.avoid.read.stale.datanode": "true",
        "dfs.namenode.avoid.write.stale.datanode": "true",
        "dfs.heartbeat.interval": 1,
        "dfs.namenode.heartbeat.recheck-interval": 5000,
        "dfs.namenode.fs-limits.min-block-size": 1 << 14,
        "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 50,
    }


def _yarn(layout: Layout) -> dict[str, object]:
    ports = {"": "", "scheduler.": "-scheduler", "resource-tracker.": "-tracker"}
    ports |= {"admin.": "-admin", "webapp.": "-web"}
    manager = {f"{key}address": layout.address(f"yarn{port}") for key, port in ports.items()}
    inherited = ["JAVA_HOME", "HADOOP_HOME", "HADOOP_CONF_DIR", "PATH", "LANG", "LD_PRELOAD", MARK]
    inherited += ["SPARK_LOCAL_IP"]
    # These stand for the role that a node has on AWS. The endpoint and region must come with each job.
    inherited += ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"]
    node = {
        "aux-services": "mapreduce_shuffle",
        "env-whitelist": ",".join(inherited),
        "resource.memory-mb": _NODE_MB,
        "pmem-check-enabled": "true",
        "vmem-check-enabled": "true",
        # Otherwise YARN leaves both checks to cgroups, which are not in use, and nothing is checked.
        "resource.memory.enforced": "false",
        "container-monitor.interval-ms": 500,
        "disk-health-checker.max-disk-utilization-per-disk-percentage": 99,
    }
    return (
        _under("yarn.resourcemanager", manager | {"nodemanagers.heartbeat-interval-ms": 100})
        | _under("yarn.nodemanager", node)
        | {
            "yarn.scheduler.minimum-allocation-mb": 256,
            "yarn.log-aggregation-enable": "true",
            "yarn.nm.liveness-monitor.expiry-interval-ms": 15_000,
            "yarn.client.nodemanager-connect.max-wait-ms": 3000,
            "yarn.client.nodemanager-connect.retry-interval-ms": 1000,
        }
    )


def _mapreduce(layout: Layout) -> dict[str, object]:
    # Java uses its archive of classes only if the class path starts with the jars that it was made from.
    java = f"{java_options(layout)} -cp {layout.jars}/*:$CLASSPATH"
    history = {"address": "history", "webapp.address": "history-web", "admin.address": "history-admin"}
    master = {
        "resource.mb": _MASTER_MB,
        "admin-command-opts": f"{java} -XX:CompressedClassSpaceSize=128m",
        "command-opts": "-Xmx512m",
        "scheduler.heartbeat.interval-ms": 100,
        # Where the nodes have one host name, to bar one would bar all.
        "job.node-blacklisting.enable": "false" if layout.is_on_loopback else "true",
    }
    settings = _under("yarn.app.mapreduce.am", master)
    settings |= _under("mapreduce.jobhistory", {key: layout.address(port) for key, port in history.items()})
    for phase in ("map", "reduce"):
        settings |= _under(f"mapreduce.{phase}", {"memory.mb": _TASK_MB, "java.opts": "-Xmx1024m"})
        settings[f"mapreduce.admin.{phase}.child.java.opts"] = java
    return settings | {
        "mapreduce.framework.name": "yarn",
        "mapreduce.application.classpath": layout.conf,
        "mapreduce.client.submit.file.replication": 2,
        "mapreduce.client.progressmonitor.pollinterval": 200,
        "mapreduce.reduce.shuffle.fetch.retry.enabled": "false",
        "mapreduce.reduce.shuffle.connect.timeout": _SILENCE_MS,
        "mapreduce.reduce.shuffle.read.timeout": _SILENCE_MS,
        # With room for two tasks, a reducer that starts early only keeps a mapper waiting.
        "mapreduce.job.reduce.slowstart.completedmaps": 1,
    }


def _spark(layout: Layout) -> dict[str, object]:
    # YARN allows a container 2.1 times its memory in addresses, and a JVM reserves far more than its heap.
    java = f"{QUICK_JAVA} -XX:CompressedClassSpaceSize=256m -XX:ReservedCodeCacheSize=64m"
    return {
        "spark.yarn.jars": f"local:{layout.spark_home}/jars/*",
        "spark.yarn.am.memory": "512m",
        "spark.yarn.am.memoryOverhead": f"{_MASTER_MB - 512}m",
        "spark.yarn.am.extraJavaOptions": java,
        "spark.yarn.report.interval": "200ms",
        "spark.yarn.scheduler.heartbeat.interval-ms": "500ms",
        "spark.driver.defaultJavaOptions": java,
        "spark.driver.memoryOverhead": f"{_TASK_MB - 1024}m",
        "spark.executor.defaultJavaOptions": java,
        "spark.shuffle.io.connectionCreationTimeout": f"{_SILENCE_MS}ms",
        "spark.shuffle.io.connectionTimeout": f"{3 * _SILENCE_MS}ms",
        "spark.shuffle.io.maxRetries": 0,
    }


def _under(prefix: str, settings: Mapping[str, object]) -> dict[str, object]:
    return {f"{prefix}.{name}": value for name, value in settings.items()}


def write_xml(path: Path, settings: Mapping[str, object]) -> None:
    configuration = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(configuration, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.indent(configuration)
    ElementTree.ElementTree(configuration).write(path)
