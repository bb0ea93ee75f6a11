"""The sets of commands that options belong to. They combine with `+`."""

XMATCH, JOIN, GROUP, DENSITY = ("xmatch",), ("join",), ("group",), ("density",)
ASSOCIATE, SELECT, INFO = ("associate",), ("select",), ("info",)
IMPORT, LINK, OBJECTS, FOOTPRINT, QUERY = ("import",), ("link",), ("objects",), ("footprint",), ("query",)

MATCHES = XMATCH + JOIN
ON_SKY = XMATCH + GROUP + ASSOCIATE
ON_PLANE = JOIN + GROUP + DENSITY
TILED = MATCHES + GROUP + ASSOCIATE
GIVE_TABLES = TILED + SELECT
OPERATIONS = GIVE_TABLES + DENSITY
READ_FILES = OPERATIONS + IMPORT
OPEN_FILES = READ_FILES + INFO
READ_SKY_POSITIONS = ON_SKY + SELECT + IMPORT + INFO
RUN_TASKS = READ_FILES + LINK + OBJECTS + FOOTPRINT + QUERY
EVERY_COMMAND = (*RUN_TASKS, *INFO, "tables", "drop")
