"""The configuration files of Hadoop, the S3 server and mrjob. What is not named here is Hadoop's default."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from minicluster.layout import HOST, MARK, Layout

ACCESS_KEY, SECRET_KEY, REGION = "minicluster", "minicluster-secret", "us-east-1"

_TASK_MB, _MASTER_MB = 3072, 1536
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
    (layout.conf / "java-options").write_text(_java_options(layout))
    write_xml(layout.conf / "core-site.xml", _core(layout))
    write_xml(layout.conf / "hdfs-site.xml", _hdfs(layout))
    write_xml(layout.conf / "yarn-site.xml", _yarn(layout))
    write_xml(layout.conf / "mapred-site.xml", _mapreduce(layout))
    queues = {"root.queues": "default", "root.default.capacity": 100, "maximum-am-resource-percent": 0.34}
    write_xml(layout.conf / "capacity-scheduler.xml", _under("yarn.scheduler.capacity", queues))
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "user", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (layout.root / "s3.json").write_text(json.dumps({"identities": [identity]}))
    runner = {"python_bin": [str(layout.node_python)]}
    (layout.root / "mrjob.conf").write_text(json.dumps({"runners": {"hadoop": runner}}))


def through(layout: Layout, relay_port: int, folder: Path) -> Path:
    """A copy of the configuration, in which the NameNode answers HTTP through a relay."""
    shutil.copytree(layout.conf, folder)
    write_xml(folder / "hdfs-site.xml", _hdfs(layout) | {"dfs.namenode.http-address": f"{HOST}:{relay_port}"})
    return folder


def of_datanode(layout: Layout, name: str) -> dict[str, object]:
    addresses = {"address": name, "ipc.address": f"{name}-ipc", "http.address": f"{name}-web"}
    own = {key: layout.address(port) for key, port in addresses.items()}
    return _under("dfs.datanode", own | {"data.dir": layout.root / name / "data"})


def of_nodemanager(layout: Layout, name: str) -> dict[str, object]:
    addresses = {"address": name, "localizer.address": f"{name}-localizer", "webapp.address": f"{name}-web"}
    own = {key: layout.address(port) for key, port in addresses.items()}
    folders = {"local-dirs": layout.root / name / "local", "log-dirs": layout.root / name / "logs"}
    shuffle = {"mapreduce.shuffle.port": layout.ports[f"{name}-shuffle"]}
    return _under("yarn.nodemanager", own | folders) | shuffle


def _java_options(layout: Layout) -> str:
    """Most JVMs here last seconds and share a few cores, so they are set to start quickly."""
    return (
        "-Djava.net.preferIPv4Stack=true --add-opens=java.base/java.lang=ALL-UNNAMED "
        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData "
        f"-XX:SharedArchiveFile={layout.root / 'classes.jsa'}"
    )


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
    }


def _hdfs(layout: Layout) -> dict[str, object]:
    return {
        "dfs.namenode.name.dir": layout.root / "namenode/data",
        "dfs.namenode.http-address": layout.address("namenode-web"),
        "dfs.datanode.hostname": HOST,
        "dfs.replication": 2,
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
    # These stand for the role that a node has on AWS. The endpoint and region must come with each job.
    inherited += ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"]
    node = {
        "hostname": HOST,
        "aux-services": "mapreduce_shuffle",
        "env-whitelist": ",".join(inherited),
        "resource.memory-mb": _MASTER_MB + _TASK_MB,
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
    java = f"{_java_options(layout)} -cp {layout.jars}/*:$CLASSPATH"
    history = {"address": "history", "webapp.address": "history-web", "admin.address": "history-admin"}
    master = {
        "resource.mb": _MASTER_MB,
        "admin-command-opts": f"{java} -XX:CompressedClassSpaceSize=128m",
        "command-opts": "-Xmx512m",
        "scheduler.heartbeat.interval-ms": 100,
        # Both nodes have one host name, so to bar one would bar both.
        "job.node-blacklisting.enable": "false",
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
        # With room for two tasks, a reducer that starts early only keeps a mapper waiting.
        "mapreduce.job.reduce.slowstart.completedmaps": 1,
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
