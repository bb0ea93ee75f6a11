"""A first job, which shows that the cluster works and which classes its JVMs load.

Java archives those classes, and every later JVM is spared parsing them.
"""

from minicluster.installing import run
from minicluster.layout import Layout


def warm_up(layout: Layout, environment: dict[str, str]) -> None:
    (lists := layout.root / "class-lists").mkdir()
    lists.chmod(0o1777)
    record = f"-XX:DumpLoadedClassList={lists}/%p"
    processes = (
        "mapreduce.map.java.opts",
        "mapreduce.reduce.java.opts",
        "yarn.app.mapreduce.am.command-opts",
    )
    options = [f"-D{name}=-Xmx512m {record}" for name in processes]
    options += ["-input", "/tmp/first-job/in", "-output", "/tmp/first-job/out", "-mapper", "cat"]
    programs, variables = layout.hadoop_home / "bin", environment | {"HADOOP_OPTS": record}
    run(layout, programs / "hadoop", "fs", "-mkdir", "/tmp/first-job", **variables)
    run(
        layout,
        programs / "hadoop",
        "fs",
        "-put",
        layout.root / "ports.json",
        "/tmp/first-job/in",
        **variables,
    )
    run(layout, programs / "mapred", "streaming", *options, "-reducer", "cat", **variables)
    run(layout, programs / "hadoop", "fs", "-rm", "-r", "/tmp/first-job", **variables)
    lines = (line for path in lists.iterdir() for line in path.read_text().splitlines())
    names = dict.fromkeys(line.partition(" id: ")[0] for line in lines if line[:1].isalpha())
    (lists / "all").write_text("".join(f"{name}\n" for name in names))
    archive = (f"-XX:SharedClassListFile={lists}/all", f"-XX:SharedArchiveFile={layout.root}/classes.jsa")
    run(layout, layout.hadoop_home / "jdk/bin/java", "-Xshare:dump", *archive, "-cp", f"{layout.jars}/*")
