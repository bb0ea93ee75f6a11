"""What an archive says, inside its result, about how the query went."""

from collections.abc import Iterable, Mapping

from skyjoin.errors import InputError


def warnings_from(infos: Iterable[tuple[str, str, str]]) -> tuple[str, ...]:
    """Refuse the result of a failed query, and warn of one that was cut short.

    Each of `infos` is the name, the value and any explanation of an INFO element, or of what stands for one.
    """
    warnings = []
    for name, value, explanation in infos:
        status = value.strip().upper() if name.upper() == "QUERY_STATUS" else None
        if status == "ERROR":
            reason = f": {_on_one_line(explanation)}" if explanation.strip() else ""
            raise InputError(
                f"the query that made it failed (QUERY_STATUS is ERROR{reason}), so rows may be missing. "
                "Run the query again."
            )
        if status == "OVERFLOW":
            warnings.append(
                "is incomplete: the archive cut it at its limit on rows (QUERY_STATUS is OVERFLOW)"
            )
        # VizieR and cone searches report in these words.
        elif name.lower() == "error" or (name.lower() == "warning" and "truncated" in value.lower()):
            warnings.append(f"may be incomplete: the archive says {_on_one_line(value)}")
    return tuple(dict.fromkeys(warnings))


def warnings_in_keywords(keywords: Mapping[str, object]) -> tuple[str, ...]:
    """As `warnings_from`, for a format whose header has keywords and values."""
    return warnings_from([("QUERY_STATUS", str(keywords.get("QUERY_STATUS", "")), "")])


def _on_one_line(text: str) -> str:
    return repr(" ".join(text.split())[:300])
