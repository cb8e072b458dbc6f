"""Translating passages as whole sentences, with a private-use placeholder for each markup fragment."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from keras_nmt.text.languages import HAN, detect_language
from keras_nmt.translation.documents.fragments import (
    DocumentPart,
    Fragment,
    FragmentKind,
    LanguageAttribute,
    Passage,
    make_text_fragments,
)

Translate = Callable[[list[str]], list[str]]

_PLACEHOLDER_CODE_POINTS = range(0xE000, 0xF900)
_FULL_WIDTH = f"[{HAN}\u3001-\u303f\uff01-\uff60“”‘’…—]"
_FULL_WIDTH_OR_PLACEHOLDER = f"(?:{_FULL_WIDTH}|[\ue000-\uf8ff])"
_CHINESE_LINE_WRAP = re.compile(
    f"(?<={_FULL_WIDTH})\n(?={_FULL_WIDTH_OR_PLACEHOLDER})|(?<={_FULL_WIDTH_OR_PLACEHOLDER})\n(?={_FULL_WIDTH})"
)


class SegmentedParts:
    """A file's parts, with each passage split into the segments that the model translates."""

    def __init__(self, parts: list[DocumentPart]) -> None:
        self._parts = parts
        self._items_by_passage = {
            passage: list(_split_segments(passage.fragments)) for passage in _iterate_passages(parts)
        }
        self._segments = [
            item for items in self._items_by_passage.values() for item in items if isinstance(item, _Segment)
        ]

    def get_texts(self) -> list[str]:
        """Return the source text of each segment."""
        return [segment.masked_text or " ".join(segment.get_text_runs()) for segment in self._segments]

    def translate(self, translate: Translate, language_code: str) -> str:
        """Return the translated file. Call this only once: it replaces the segments with their translations."""
        segment_translations = _translate_unique(translate, (segment.masked_text for segment in self._segments))
        failed_segments = [
            segment
            for segment in self._segments
            if not segment.apply_translation(segment_translations[segment.masked_text])
        ]
        run_translations = _translate_unique(
            translate, (run for segment in failed_segments for run in segment.get_text_runs())
        )
        for segment in failed_segments:
            segment.apply_run_translations(run_translations)

        def serialize_part(part: DocumentPart) -> str:
            if isinstance(part, str):
                return part
            if isinstance(part, LanguageAttribute):
                return f'"{language_code}"'
            fragments = (
                fragment
                for item in self._items_by_passage[part]
                for fragment in (item.fragments if isinstance(item, _Segment) else [item])
            )
            return part.serialize(
                [
                    replace(fragment, source="".join(map(serialize_part, fragment.parts)))
                    if fragment.parts
                    else fragment
                    for fragment in fragments
                ]
            )

        return "".join(map(serialize_part, self._parts))


def _iterate_passages(parts: list[DocumentPart]) -> Iterator[Passage]:
    for part in parts:
        if isinstance(part, Passage):
            yield part
            for fragment in part.fragments:
                if fragment.parts:
                    yield from _iterate_passages(fragment.parts)


def _translate_unique(translate: Translate, texts: Iterable[str]) -> dict[str, str]:
    unique_texts = [text for text in dict.fromkeys(texts) if text]
    translations = translate(unique_texts) if unique_texts else []
    return {"": "", **dict(zip(unique_texts, translations, strict=True))}


class _Segment:
    """Fragments that are translated as one text. Applying a translation replaces `fragments`."""

    def __init__(self, fragments: list[Fragment]) -> None:
        self.fragments = fragments
        self.fragments_by_placeholder: dict[str, Fragment] = {}
        self.masked_text = self._mask_markup()

    def _mask_markup(self) -> str:
        """Return the text with a placeholder for each markup fragment, or "" if there are too few placeholders."""
        # The text may contain private-use characters already, as with icon fonts.
        used_characters = set("".join(fragment.text for fragment in self.fragments))
        unused_placeholders = (
            placeholder for placeholder in map(chr, _PLACEHOLDER_CODE_POINTS) if placeholder not in used_characters
        )
        markup_fragments = [fragment for fragment in self.fragments if not fragment.is_text]
        placeholders_by_fragment = dict(zip(markup_fragments, unused_placeholders, strict=False))
        if len(placeholders_by_fragment) < len(markup_fragments):
            return ""
        self.fragments_by_placeholder = {
            placeholder: fragment for fragment, placeholder in placeholders_by_fragment.items()
        }
        return _join_wrapped_lines(placeholders_by_fragment.get(fragment, fragment.text) for fragment in self.fragments)

    def apply_translation(self, translation: str) -> bool:
        """Apply the translation of `masked_text`. Return False if its placeholder order would change the structure."""
        if translation == self.masked_text:
            return bool(self.masked_text)
        fragments: list[Fragment] = []
        for is_placeholder, characters in groupby(translation, self.fragments_by_placeholder.__contains__):
            if is_placeholder:
                fragments += (self.fragments_by_placeholder[placeholder] for placeholder in characters)
            else:
                fragments += make_text_fragments("".join(characters), FragmentKind.TRANSLATION)
        fragments = _normalize_spaces(fragments)
        if _get_markup_structure(fragments) != _get_markup_structure(_normalize_spaces(self.fragments)):
            return False
        self.fragments = fragments
        return True

    def _iterate_runs_and_markup(self) -> Iterator[str | Fragment]:
        for is_text, group in groupby(self.fragments, lambda fragment: fragment.is_text):
            if is_text:
                yield _join_wrapped_lines(fragment.text for fragment in group)
            else:
                yield from group

    def get_text_runs(self) -> list[str]:
        return [run for run in self._iterate_runs_and_markup() if isinstance(run, str)]

    def apply_run_translations(self, translations: dict[str, str]) -> None:
        """Apply the translations of the text runs between the markup, whose order is unchanged."""
        if all(translations[run] == run for run in self.get_text_runs()):
            return
        fragments: list[Fragment] = []
        for run, next_item in pairwise([*self._iterate_runs_and_markup(), None]):
            if isinstance(run, Fragment):
                fragments.append(run)
            elif run:
                text = translations[run]
                if detect_language(run) == "zh" and detect_language(text) == "en":  # English needs spaces
                    precedes_atom = isinstance(next_item, Fragment) and next_item.kind is FragmentKind.ATOM
                    text = " " * text[0].isalnum() + text + " " * precedes_atom
                fragments += make_text_fragments(text, FragmentKind.TRANSLATION)
        self.fragments = _normalize_spaces(fragments)


def _split_segments(fragments: list[Fragment]) -> Iterator[_Segment | Fragment]:
    """Split a passage into segments. Fragments outside any sentence are yielded unchanged."""
    fixed_fragments = {fragment for fragment in fragments if fragment.kind is FragmentKind.FIXED}
    for _, unfixed_group in groupby(fragments, fixed_fragments.__contains__):
        for balanced_group in _split_at(list(unfixed_group), _find_unpaired_tags):
            for sentence_group in _split_at(balanced_group, _find_outer_tags):
                for group in _split_at(sentence_group, _find_edge_spaces):
                    yield from [_Segment(group)] if any(map(_has_words, group)) else group


def _split_at(
    fragments: list[Fragment], find_separators: Callable[[list[Fragment]], set[Fragment]]
) -> list[list[Fragment]]:
    if len(fragments) == 1:
        return [fragments]
    return [list(group) for _, group in groupby(fragments, find_separators(fragments).__contains__)]


def _find_unpaired_tags(fragments: list[Fragment]) -> set[Fragment]:
    open_tags: list[Fragment] = []
    unpaired_tags: list[Fragment] = []
    for fragment in fragments:
        if fragment.kind is FragmentKind.OPEN:
            open_tags.append(fragment)
        elif fragment.kind is FragmentKind.CLOSE and open_tags and open_tags[-1].name == fragment.name:
            open_tags.pop()
        elif fragment.kind is FragmentKind.CLOSE:
            unpaired_tags += [*open_tags, fragment]
            open_tags.clear()
    return {*unpaired_tags, *open_tags}


def _find_outer_tags(fragments: list[Fragment]) -> set[Fragment]:
    """Return the tags that are shallower than every word: bold around a whole line, or the links of a menu."""
    depth, depths = 0, {}
    for fragment in fragments:
        depth -= fragment.kind is FragmentKind.CLOSE
        depths[fragment] = depth
        depth += fragment.kind is FragmentKind.OPEN
    word_depth = min((depths[fragment] for fragment in fragments if _has_words(fragment)), default=0)
    return {fragment for fragment in fragments if depths[fragment] < word_depth}


def _find_edge_spaces(fragments: list[Fragment]) -> set[Fragment]:
    non_blank_indices = [index for index, fragment in enumerate(fragments) if not fragment.is_blank]
    return {*fragments[: non_blank_indices[0]], *fragments[non_blank_indices[-1] + 1 :]} if non_blank_indices else set()


def _has_words(fragment: Fragment) -> bool:
    return fragment.is_text and any(map(str.isalpha, fragment.text))


def _join_wrapped_lines(texts: Iterable[str]) -> str:
    return _CHINESE_LINE_WRAP.sub("", "".join(texts)).replace("\n", " ")


def _normalize_spaces(fragments: list[Fragment]) -> list[Fragment]:
    """Move spaces from just inside a pair of tags to outside it: Markdown parses `* word *` as plain text."""
    output_fragments: list[Fragment] = []
    pending_open_tags: list[Fragment] = []
    pending_space: list[Fragment] = []
    for fragment in fragments:
        if fragment.is_blank:
            pending_space = [fragment] if output_fragments else []
        elif fragment.kind is FragmentKind.OPEN:
            pending_open_tags.append(fragment)
        elif fragment.kind is FragmentKind.CLOSE and not pending_open_tags:
            output_fragments.append(fragment)
        else:
            output_fragments += [*pending_space, *pending_open_tags, fragment]
            pending_space, pending_open_tags = [], []
    return output_fragments + pending_open_tags


def _get_markup_structure(fragments: list[Fragment]) -> object:
    """Return the invariants of reordering: each tag's parent, the empty tags, and the order of same-named atoms."""
    open_tags: list[Fragment] = []
    parents: dict[Fragment, list[list[Fragment]]] = defaultdict(list)
    atoms_by_name: dict[str, list[Fragment]] = defaultdict(list)
    for fragment in fragments:
        if not fragment.is_text:
            parents[fragment].append(open_tags[-1:])
        if fragment.kind is FragmentKind.OPEN:
            open_tags.append(fragment)
        elif fragment.kind is FragmentKind.CLOSE:
            del open_tags[-1:]
        elif fragment.name:
            atoms_by_name[fragment.name].append(fragment)
    empty_tags = {
        fragment
        for fragment, next_fragment in pairwise(fragments)
        if fragment.kind is FragmentKind.OPEN and next_fragment.kind is FragmentKind.CLOSE
    }
    return parents, empty_tags, atoms_by_name
