"""The options that say where a row is, how well that is known, and how it moves."""

from dataclasses import dataclass

from skyjoin.settings import values
from skyjoin.settings.declaration import Section, choice, flag, option
from skyjoin.settings.scopes import (
    ASSOCIATE,
    GROUP,
    JOIN,
    LINK,
    MATCHES,
    OBJECTS,
    ON_PLANE,
    OPEN_FILES,
    READ_SKY_POSITIONS,
    SELECT,
    XMATCH,
)

POSITIONS, ERRORS = Section.POSITIONS, Section.ERRORS
_SKY_PAIRS = XMATCH + LINK
_AT_REDSHIFTS = _SKY_PAIRS + GROUP + OBJECTS
_MOVING = _SKY_PAIRS + ASSOCIATE


def _sky_column(help: str) -> str | None:
    declared: str | None = option(POSITIONS, READ_SKY_POSITIONS, "COLUMN", help, values.COLUMN)
    return declared


@dataclass(frozen=True, kw_only=True)
class InputPositionOptions:
    ra: str | None = _sky_column("Right ascension, by name or number from 1, or H,M,S as three columns.")
    dec: str | None = _sky_column("Declination, or [SIGN,]D,M,S as several columns.")
    lon: str | None = _sky_column("Longitude on the Earth, in place of --ra.")
    lat: str | None = _sky_column("Latitude on the Earth, in place of --dec.")
    position: str | None = _sky_column("RA and then Dec in one column.")
    geom: str | None = option(
        POSITIONS,
        OPEN_FILES,
        "COLUMN",
        "Shapes, as WKT, EWKT or WKB.",
        values.COLUMN,
        help_for=dict.fromkeys(("associate", "density", "import"), "Points, as WKT, EWKT or WKB."),
    )
    x: str | None = option(
        POSITIONS, ON_PLANE + SELECT, "COLUMN", "The x of points given as two columns.", values.COLUMN
    )
    y: str | None = option(POSITIONS, ON_PLANE + SELECT, "COLUMN", "The y of those points.", values.COLUMN)
    z: str | None = option(
        POSITIONS,
        JOIN + GROUP,
        "COLUMN[:UNIT]",
        "The z of points, for distances in three dimensions. Default unit: that of x and y.",
        values.COLUMN,
    )
    redshift: str | None = option(
        POSITIONS,
        _AT_REDSHIFTS,
        "COLUMN",
        "The redshift at which a radius such as 50kpc is measured.",
        values.COLUMN,
    )
    crs: str | None = option(
        POSITIONS, ON_PLANE + SELECT, "CRS", "The CRS of the coordinates, such as EPSG:4326.", values.CRS
    )
    edges: str | None = choice(
        POSITIONS,
        MATCHES + GROUP + SELECT,
        ("planar", "spherical"),
        "Whether edges are straight in longitude and latitude, or great circles. Default: as the file says.",
    )
    frame: str | None = choice(
        POSITIONS,
        READ_SKY_POSITIONS,
        ("icrs", "galactic", "fk4", "fk5", "ecliptic"),
        "The frame of the positions.",
    )
    ra_unit: str | None = option(
        POSITIONS, READ_SKY_POSITIONS, "UNIT", "deg, hour or rad, where the file declares no unit."
    )

    err: str | None = option(
        ERRORS,
        _MOVING,
        "ERROR",
        "Position error: 0.1arcsec, COLUMN[:UNIT] or EXPRESSION:UNIT.",
        values.QUANTITY,
    )
    err_ellipse: tuple[str, ...] | None = option(
        ERRORS, _MOVING, "A,B,PA", "An error ellipse's semi-axes and position angle.", values.some(3, 3)
    )
    err_radec: tuple[str, ...] | None = option(
        ERRORS,
        _MOVING,
        "RA,DEC[,CORR]",
        "The errors in RA times cos Dec and in Dec, and their correlation.",
        values.some(2, 3),
    )
    semiaxes: tuple[str, ...] | None = option(
        ERRORS, _SKY_PAIRS, "A[,B,PA]", "Match within one side's extended sources.", values.some(1, 3)
    )
    pmra: str | None = option(
        ERRORS,
        _MOVING,
        "COLUMN[:UNIT]",
        "Proper motion in RA, times cos Dec. Default unit: mas/yr.",
        values.COLUMN,
    )
    pmdec: str | None = option(ERRORS, _MOVING, "COLUMN[:UNIT]", "Proper motion in Dec.", values.COLUMN)
    epoch: str | None = option(
        ERRORS, _MOVING, "EPOCH", "A Julian year, an ISO date, or COLUMN[:mjd|:jd].", values.EPOCH
    )
    shift: str | None = option(
        ERRORS,
        _SKY_PAIRS,
        "ANGLE",
        "Move a side north, to count chance matches. With no number, the left.",
        values.QUANTITY,
    )


@dataclass(frozen=True, kw_only=True)
class PositionOptions:
    to_crs: str | None = option(
        POSITIONS,
        ON_PLANE + SELECT,
        "CRS",
        "Compare in this CRS. Default: the projected side's.",
        values.CRS,
        help_for={
            "group": "Measure distances in this CRS.",
            "density": "The CRS of the map and its extent.",
            "select": "Write the shapes in this CRS.",
        },
    )
    planar: bool = flag(
        POSITIONS, ON_PLANE + SELECT, "Take longitudes and latitudes as plain numbers, not as places."
    )
    make_valid: bool = flag(
        POSITIONS, JOIN + GROUP, "Repair invalid shapes (the default), or take them as malformed.", True
    )
    cosmology: str | None = option(
        POSITIONS,
        _AT_REDSHIFTS,
        "NAME",
        "One of astropy's, such as WMAP9, for --redshift. Default: Planck18.",
    )

    sigma: float | None = option(
        ERRORS, _SKY_PAIRS, "N", "Match within N combined errors. Default: 3.", values.PLAIN_SIZE
    )
    no_motion: bool = flag(ERRORS, _MOVING, "Match the positions as they are, without their proper motions.")
