"""Refusing a VOTable that would bring in another file. astropy would fetch any address that it gives."""

import io
from xml.parsers import expat

from skyjoin.errors import InputError, excerpt


def refuse(document: io.BufferedIOBase) -> None:
    """Read the document through, and go back to its start."""
    parser, has_elements = expat.ParserCreate(), False

    def check_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal has_elements
        has_elements = True
        if attributes and name.endswith("STREAM") and any(key.endswith("href") for key in attributes):
            raise InputError("its rows are elsewhere, at an address that is not fetched. Name that file.")

    def check_entity(name: str, is_parameter: bool, text: str | None, *details: object) -> None:
        if text is None:
            raise InputError(f"its XML entity {excerpt(name)} is another file, which is not read.")

    parser.StartElementHandler, parser.EntityDeclHandler = check_element, check_entity
    try:
        parser.ParseFile(document)
    except expat.ExpatError:
        # astropy stops at the same flaw, unless that follows the document's end.
        if not has_elements:
            raise
    document.seek(0)
