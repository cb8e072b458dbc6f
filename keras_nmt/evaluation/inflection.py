"""Detection of words that have the right stem and the wrong inflection."""

import re

from keras_nmt.text.languages import HAN, Language

_IRREGULAR_FORMS = """be/am/is/are/was/were/been/being have/has/had/having do/does/did/done/doing
    go/goes/went/gone/going
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    choose/chose/chosen come/came drink/drank/drunk drive/drove/driven eat/ate/eaten fall/fell/fallen feel/felt
    find/found fly/flew/flown forget/forgot/forgotten get/got/gotten give/gave/given grow/grew/grown hear/heard
    hold/held keep/kept know/knew/known leave/left lose/lost make/made mean/meant meet/met pay/paid run/ran say/said
    see/saw/seen sell/sold send/sent sing/sang/sung sit/sat sleep/slept speak/spoke/spoken spend/spent stand/stood
    steal/stole/stolen swim/swam take/took/taken teach/taught tell/told think/thought understand/understood
    wear/wore/worn win/won write/wrote/written use/used/using die/died/dying can/could will/would
    child/children foot/feet life/lives man/men person/people tooth/teeth wife/wives woman/women"""
_LEMMAS = {form: forms.split("/")[0] for forms in _IRREGULAR_FORMS.split() for form in forms.split("/")}
_SUFFIX_PATTERN = re.compile(r"(?<=\w{3})(?:ing|ed|es|(?<!s)s)$")
_SPELLING_CHANGE_PATTERN = re.compile(r"(?<=\w{3})e$|(?<=(\w))\1$")  # like and liking; stop and stopping
_PARTICLE_PATTERN = re.compile(f"([{HAN}])([了着过们]?)")


def find_inflection_errors(reference: str, translation: str, language: Language) -> list[tuple[str, str]]:
    """Return (expected, actual) forms, such as (went, goes), or (去过, 去了) for a Chinese particle."""
    expected, actual = (_map_forms_to_stems(text, language) for text in (reference, translation))
    replacements = {stem: form for form, stem in actual.items() if form not in expected}
    return [
        (form, replacements[stem]) for form, stem in expected.items() if form not in actual and stem in replacements
    ]


def _map_forms_to_stems(text: str, language: Language) -> dict[str, str]:
    if language == "zh":
        return {character + particle: character for character, particle in _PARTICLE_PATTERN.findall(text)}
    words = re.findall(r"[a-z]+(?:'[a-z]+)?", text.lower().replace("’", "'"))
    return {word: _stem_word(word) for word in words if not word.endswith("'s")}


def _stem_word(word: str) -> str:
    lemma = _LEMMAS.get(word) or _SUFFIX_PATTERN.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word))
    return _SPELLING_CHANGE_PATTERN.sub("", lemma)
