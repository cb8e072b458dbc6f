"""XLIFF 1.2 and 2, with the extensions of Trados and memoQ."""

from collections.abc import Iterator

from keras_nmt.data.readers.inline_markup import extract_texts
from keras_nmt.data.readers.records import TranslationUnit
from keras_nmt.data.readers.sources import CorpusFile
from keras_nmt.data.readers.xml_elements import XML_LANG, Element, iterate_elements

_UNFINISHED_STATES = {
    *("new", "needs-translation", "needs-adaptation", "needs-l10n"),  # XLIFF 1.2
    "initial",  # XLIFF 2
    *("Draft", "RejectedTranslation", "RejectedSignOff"),  # Trados
    *("NotStarted", "PartiallyEdited", "AssembledFromFragments", "Rejected"),  # memoQ
}
_FINISHED_STATES = {"translated", "signed-off", "final"}
_SUGGESTION_QUALIFIERS = ("fuzzy-match", "mt-suggestion", "tm-suggestion", "rejected-")
_LANGUAGE_ATTRIBUTES = {"source": ("source-language", "srcLang"), "target": ("target-language", "trgLang")}


def read_xliff_entries(source: CorpusFile) -> Iterator[TranslationUnit]:
    """An entry for each segment. The target of an unfinished one is blank."""
    for unit in iterate_elements(source, "trans-unit", "unit"):  # XLIFF 1.2, XLIFF 2
        if _get_inherited(unit, "translate") == "no":
            continue
        tags = [_get_language(unit, side) for side in _LANGUAGE_ATTRIBUTES]
        for line, source_element, target_element, is_finished in _find_segments(unit):
            source_text, target_text = extract_texts(source_element, target_element)
            yield TranslationUnit(line, [source_text, target_text if is_finished else ""], tags)


def _find_segments(unit: Element) -> Iterator[tuple[int, Element | None, Element | None, bool]]:
    """The line, the source and the target of each segment, and whether it is finished."""
    target = unit.find("{*}target")
    is_finished = _is_finished(unit) and _is_finished(target)
    source_marks, target_marks = _find_marks(unit.find("{*}seg-source")), _find_marks(target)
    confirmations = {seg.get("id"): seg.get("conf") for seg in unit.iterfind("{*}seg-defs/{*}seg")}
    if source_marks and target_marks:
        targets_by_id: dict[str, list[Element]] = {}
        for mark in reversed(target_marks):
            targets_by_id.setdefault(mark.get("mid"), []).append(mark)
        for mark in source_marks:
            candidates = targets_by_id.get(mark.get("mid"))
            confirmation = confirmations.get(mark.get("mid", "").replace("_x0020_", " "))  # of a split segment
            is_confirmed = is_finished and confirmation not in _UNFINISHED_STATES
            yield mark.sourceline, mark, candidates.pop() if candidates else None, is_confirmed
        return
    is_finished = is_finished and _UNFINISHED_STATES.isdisjoint(confirmations.values())
    for segment in unit.findall("{*}segment") or [unit]:
        target = segment.find("{*}target")
        is_confirmed = is_finished and _is_finished(segment) and _is_finished(target)
        yield segment.sourceline, segment.find("{*}source"), target, is_confirmed


def _find_marks(element: Element | None) -> list[Element]:
    marks = [] if element is None else element.findall(".//{*}mrk[@mtype='seg']")
    return [mark for mark in marks if all(ancestor.get("mtype") != "seg" for ancestor in mark.iterancestors("{*}mrk"))]


def _is_finished(element: Element | None) -> bool:
    if element is None:
        return True
    state = element.get("state") or element.get("{MQXliff}status")
    is_suggestion = element.get("state-qualifier", "").startswith(_SUGGESTION_QUALIFIERS)
    return state in _FINISHED_STATES or not (state in _UNFINISHED_STATES or is_suggestion)


def _get_language(unit: Element, side: str) -> str:
    element = unit.find(f"{{*}}{side}")
    return (element is not None and element.get(XML_LANG)) or _get_inherited(unit, *_LANGUAGE_ATTRIBUTES[side])


def _get_inherited(element: Element, *attributes: str) -> str:
    """The value on `element` or its nearest ancestor that has one of `attributes`, or ""."""
    values = (ancestor.get(attribute) for ancestor in (element, *element.iterancestors()) for attribute in attributes)
    return next(filter(None, values), "")
