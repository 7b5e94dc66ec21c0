"""Turns the SVG that Qt writes into one that browsers, editors and typesetters all draw alike."""

import re
import xml.etree.ElementTree as ET
from functools import partial

_SVG = "http://www.w3.org/2000/svg"
_NUMBER = r"-?[\d.]+(?:e[-+]?\d+)?"
_POINT = re.compile(f"({_NUMBER}),({_NUMBER})")
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # a file's name may hold these

ET.register_namespace("", _SVG)
ET.register_namespace("xlink", "http://www.w3.org/1999/xlink")


def portable(drawing: bytes, family: str) -> bytes:
    """Names a real font in place of Qt's alias, and drops the empty groups that are most of it."""
    root = ET.fromstring(_NOT_XML.sub(b" ", drawing))
    for element in list(root.iter()):
        element[:] = [child for child in element if child.tag != f"{{{_SVG}}}g" or len(child)]
        if "font-family" in element.attrib:
            element.set("font-family", f"'{family}', sans-serif")
        if len(element) and "transform" in element.attrib and all(map(_is_hairline, element)):
            _apply_transform(element)
    return bytes(ET.tostring(root, encoding="utf-8", xml_declaration=True))


def _is_hairline(shape: ET.Element) -> bool:
    traced = "d" in shape.attrib or "points" in shape.attrib
    return traced and shape.get("vector-effect") == "non-scaling-stroke"


def _apply_transform(group: ET.Element) -> None:
    """Many programs ignore non-scaling-stroke, and would draw a curve as thick as its plot."""
    matrix = [float(each) for each in re.findall(_NUMBER, group.attrib.pop("transform"))]
    for shape in group:
        del shape.attrib["vector-effect"]
        key = "d" if "d" in shape.attrib else "points"
        shape.set(key, _POINT.sub(partial(_moved, matrix), shape.attrib[key]))


def _moved(matrix: list[float], point: re.Match[str]) -> str:
    (a, b, c, d, e, f), x, y = matrix, float(point[1]), float(point[2])
    return f"{a * x + c * y + e:.2f},{b * x + d * y + f:.2f}"
