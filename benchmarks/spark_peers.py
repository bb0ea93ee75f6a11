"""Run one peer on Spark, from TSV files to a folder of parts.

python spark_peers.py zones|SEDONA_JAR|shuffle LEFT RIGHT OUT

`shuffle` joins nothing. It only sends as many zeros as the files have bytes from one `mapInArrow` to another.
"""

import os
import sys

from pyspark.sql import SparkSession

RADIUS_DEG = 1 / 3600
SEDONA = {
    "spark.sql.extensions": "org.apache.sedona.sql.SedonaSqlExtensions",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryo.registrator": "org.apache.sedona.core.serde.SedonaKryoRegistrator",
}
COLUMNS = {
    "zones": "id long, ra double, dec double, mag double, mag_err double, flags int",
    "sedona": "id long, score double, geometry string",
}


def zones():
    """Zones (Gray et al. 2007), cut again along RA so that the join is a hash join on one key."""
    cells, radius = int(360 / (64 * RADIUS_DEG)), f"{RADIUS_DEG!r}D"

    def zone(dec):
        return f"floor(({dec}) * {cells / 360}D)"

    def width(band):
        return f"greatest(1, floor({cells} * cos(radians(({band} + 0.5D) * {360 / cells}D))))"

    names = [column.split()[0] for column in COLUMNS["zones"].split(", ")]
    shown = ", ".join(f"{side}.{name} AS {name}_{side}" for side in "ab" for name in names)
    return f"""
        WITH reaching AS (
            SELECT *, least({radius} / cos(radians(least(abs(dec) + {radius}, 90))), 180) * 1.001D AS reach,
                explode(sequence({zone(f"dec - {radius}")}, {zone(f"dec + {radius}")})) AS band FROM b
        ), spanning AS (
            SELECT *, {width("band")} AS width, floor((ra - reach) / 360 * width) AS west FROM reaching
        ), copied AS (
            SELECT *, explode(sequence(west, least(floor((ra + reach) / 360 * width), west + width - 1)))
                AS cell FROM spanning
        ), placed AS (SELECT *, {zone("dec")} AS band, {width("band")} AS width FROM a)
        SELECT * FROM (
            SELECT /*+ SHUFFLE_HASH(a) */ {shown},
                7200 * degrees(asin(sqrt(pow(sin(radians(a.dec - b.dec) / 2), 2) + cos(radians(a.dec))
                    * cos(radians(b.dec)) * pow(sin(radians(a.ra - b.ra) / 2), 2)))) AS separation
            FROM placed AS a JOIN copied AS b
                ON a.band * {cells} + pmod(floor(a.ra / 360 * a.width), a.width)
                = b.band * {cells} + pmod(cell, b.width) AND abs(a.dec - b.dec) <= {radius}
        ) WHERE separation <= 1"""


def sedona():
    return """
        WITH points AS (SELECT id, score, ST_GeomFromWKT(geometry) AS g FROM a),
            regions AS (SELECT id, score, ST_GeomFromWKT(geometry) AS g FROM b)
        SELECT /*+ BROADCAST(b) */ a.id AS id_1, a.score AS score_1, b.id AS id_2, b.score AS score_2
        FROM points AS a JOIN regions AS b ON ST_Intersects(b.g, a.g)"""


def shuffle(size_bytes):
    from skyjoin.runners.spark import session

    def zeros(batches):
        import pyarrow as pa

        batch = pa.record_batch([list(range(500)), [bytes(8192)] * 500], ["key", "block"])
        return (batch for _ in batches for _ in range(size_bytes // batch.nbytes // 2))

    def dropped(batches):
        return (batch[:0] for batch in batches)

    spark, schema = session.started(None, task_bytes=0), "key long, block binary"
    spark.range(2, numPartitions=2).mapInArrow(zeros, schema).repartition(2, "key").mapInArrow(
        dropped, schema
    ).collect()
    spark.stop()


def join(given, left, right, out):
    peer = "zones" if given == "zones" else "sedona"
    settings = {
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.ui.showConsoleProgress": "false",
    }
    # Sedona's JTS must come before the one in Spark.
    own = (
        {"spark.sql.shuffle.partitions": "16"} if peer == "zones" else {"spark.driver.extraClassPath": given}
    )
    settings |= {"spark.driver.memory": "4g"} | own | ({} if peer == "zones" else SEDONA)
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    for name, path in (("a", left), ("b", right)):
        spark.read.csv(f"file://{path}", COLUMNS[peer], sep="\t", header=True).createTempView(name)
    spark.sql({"zones": zones, "sedona": sedona}[peer]()).write.csv(f"file://{out}", sep="\t")


if __name__ == "__main__":
    shuffle(sum(map(os.path.getsize, sys.argv[2:4]))) if sys.argv[1] == "shuffle" else join(*sys.argv[1:])
