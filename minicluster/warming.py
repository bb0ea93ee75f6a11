"""A first job, which shows that the cluster works and which classes its JVMs load.

Java archives those classes, and every later JVM is spared parsing them.
"""

import shutil

from minicluster.installing import run
from minicluster.layout import Layout


def warm_up(layout: Layout, environment: dict[str, str]) -> None:
    # Every host can write there.
    (lists := layout.software / "class-lists").mkdir(exist_ok=True)
    lists.chmod(0o1777)
    record = f"-XX:DumpLoadedClassList={lists}/%p-%t"
    processes = (
        "mapreduce.map.java.opts",
        "mapreduce.reduce.java.opts",
        "yarn.app.mapreduce.am.command-opts",
    )
    options = [f"-D{name}=-Xmx512m {record}" for name in processes]
    options += ["-input", "/tmp/first-job/in", "-output", "/tmp/first-job/out", "-mapper", "cat"]
    for program, *arguments in (
        ("hadoop", "fs", "-mkdir", "/tmp/first-job"),
        ("hadoop", "fs", "-put", str(layout.conf / "log4j.properties"), "/tmp/first-job/in"),
        ("mapred", "streaming", *options, "-reducer", "cat"),
        ("hadoop", "fs", "-rm", "-r", "/tmp/first-job"),
    ):
        command = layout.beside("driver", [layout.hadoop_home / "bin" / program, *arguments])
        run(layout, *command, **environment, HADOOP_OPTS=record)
    lines = (line for path in lists.iterdir() for line in path.read_text().splitlines())
    names = dict.fromkeys(line.partition(" id: ")[0] for line in lines if line[:1].isalpha())
    (lists / "all").write_text("".join(f"{name}\n" for name in names))
    archive = (f"-XX:SharedClassListFile={lists}/all", f"-XX:SharedArchiveFile={layout.class_archive}")
    run(layout, layout.hadoop_home / "jdk/bin/java", "-Xshare:dump", *archive, "-cp", f"{layout.jars}/*")
    shutil.rmtree(lists)
