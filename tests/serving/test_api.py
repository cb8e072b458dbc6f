import json
from dataclasses import replace
from urllib.error import HTTPError

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI

from keras_nmt import Translator
from keras_nmt.serving.model_registry import ServedModel
from keras_nmt.serving.schema import TranslateRequest

CHINESE_TEXT, ENGLISH_TEXT = "我喜欢喝茶。", "Where is the station?"


@pytest.fixture(scope="module")
def expected(translator):
    return dict(zip((CHINESE_TEXT, ENGLISH_TEXT), translator.translate([CHINESE_TEXT, ENGLISH_TEXT]), strict=True))


def create_unidirectional_model(translator, name, direction):
    config = translator.model_directory.config.model_copy(update={"direction": direction})
    return ServedModel(name, Translator(replace(translator.model_directory, config=config), translator.engine))


def test_libretranslate_client_translates_detects_and_authenticates(start_server, expected):
    url = start_server(api_key="correct-key").url
    api = LibreTranslateAPI(url, "correct-key")
    assert api.translate(CHINESE_TEXT, "zh", "en") == expected[CHINESE_TEXT]
    assert api.translate(ENGLISH_TEXT, "auto", "zh") == expected[ENGLISH_TEXT]
    assert api.detect(CHINESE_TEXT) == [{"language": "zh", "confidence": 100.0}]
    assert {"code": "en", "name": "English", "targets": ["zh", "zh-Hant"]} in api.languages()
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(url, "wrong-key").translate(CHINESE_TEXT, "zh", "en")


def test_translate_returns_a_string_for_a_string_and_lists_for_a_list(client, expected):
    assert client.translate(CHINESE_TEXT, source="zh", target="en") == {"translatedText": expected[CHINESE_TEXT]}
    assert client.translate([CHINESE_TEXT, "", ENGLISH_TEXT, CHINESE_TEXT]) == {
        "translatedText": [expected[CHINESE_TEXT], "", expected[ENGLISH_TEXT], expected[CHINESE_TEXT]],
        "detectedLanguage": [
            {"language": language, "confidence": confidence}
            for language, confidence in [("zh", 100), ("en", 0), ("en", 100), ("zh", 100)]
        ],
    }
    assert client.translate([]) == {"translatedText": [], "detectedLanguage": []}


FIELDS = {"q": CHINESE_TEXT, "source": "zh", "target": "en", "format": "text", "api_key": "", "secret": "unknown"}


@pytest.mark.parametrize(
    "request_kwargs",
    [
        {"data": FIELDS | {"alternatives": ""}},
        {"params": FIELDS},
        {"files": {name: (None, value) for name, value in FIELDS.items()}},
        {"files": {"q": ("notes.txt", CHINESE_TEXT.encode("utf-8-sig"))}},
        {"content": f"q={CHINESE_TEXT}".encode()},
        {"content": json.dumps(FIELDS), "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": json.dumps(FIELDS).encode("utf-8-sig"), "headers": {"Content-Type": "application/json"}},
        {"json": FIELDS | {"api_key": None, "alternatives": None}},
    ],
    ids=["form", "query", "multipart", "file", "unescaped", "json-called-form", "bom", "nulls"],
)
def test_translate_accepts_every_request_encoding(client, expected, request_kwargs):
    assert client.post("/translate", **request_kwargs).json()["translatedText"] == expected[CHINESE_TEXT]


def test_form_accepts_a_list_and_a_glossary(client):
    fields = {"q": ["我喜欢云杉。", "I like SpruceDB."], "glossary": '{"云杉": "SpruceDB"}', "beam": "2"}
    english, chinese = client.post("/translate", data=fields).json()["translatedText"]
    assert "SpruceDB" in english
    assert "云杉" in chinese


@pytest.mark.parametrize(
    ("code", "target_code"), [("zh-Hans", "zh"), ("ZH", "zh"), ("zt", "zh-Hant"), ("zh-TW", "zh-Hant")]
)
def test_translate_normalizes_language_codes(client, translator, code, target_code):
    text = "This question is hard."
    assert [client.translate(text, source="en", target=code)["translatedText"]] == translator.translate(
        [text], target_code
    )


@pytest.mark.parametrize(
    ("text", "language"),
    [("请update一下README", "zh"), ("The word 茶 means tea.", "en"), ("1. " * 2000 + "你好", "zh"), ("這很難", "zh")],
    ids=["borrowed", "quoted", "late", "traditional"],
)
def test_detect_returns_the_dominant_language(client, text, language):
    [detection] = client.post("/detect", json={"q": text}).json()
    assert detection["language"] == language
    assert 0 < detection["confidence"] <= 100


def test_html_translation_preserves_markup_and_detects_the_text(client, expected):
    html_template = '<style>p {{ font-family: one, two, three, four }}</style><p class="a b c d e f g h i j k l">{}</p>'
    response = client.translate([html_template.format(CHINESE_TEXT), ENGLISH_TEXT], format="html", alternatives=2)
    assert response["translatedText"] == [html_template.format(expected[CHINESE_TEXT]), expected[ENGLISH_TEXT]]
    assert response["alternatives"] == [[], []]


def test_html_translation_uses_the_direction_of_the_whole_document(client, expected):
    english_prefix = "<p>" + "This paragraph is in English. " * 80 + "</p>"
    response = client.translate(english_prefix + f"<p>{CHINESE_TEXT}</p>" * 40, format="html")
    assert response["translatedText"] == english_prefix + f"<p>{expected[CHINESE_TEXT]}</p>" * 40
    assert response["detectedLanguage"]["language"] == "zh"


def test_alternatives_and_alignment_match_the_library(client, translator):
    text = "😀 " + CHINESE_TEXT
    [detailed_translation] = translator.translate_in_detail([text], "en", alternatives=3, alignment=True)
    assert detailed_translation.alternatives
    assert detailed_translation.alignment
    for _ in ("translated", "cached"):
        assert client.translate(text, source="zh", alternatives=3, alignment=True) == {
            "translatedText": detailed_translation.text,
            "alternatives": [alternative.text for alternative in detailed_translation.alternatives],
            "alignment": [
                {"source": list(link.source), "target": list(link.target)} for link in detailed_translation.alignment
            ],
        }


def test_registry_routes_each_text_to_a_model_for_its_direction(start_server, translator, expected):
    client = start_server(
        create_unidirectional_model(translator, "into-en", "zh-en"),
        create_unidirectional_model(translator, "into-zh", "en-zh"),
    )
    assert client.translate([CHINESE_TEXT, ENGLISH_TEXT])["translatedText"] == [
        expected[CHINESE_TEXT],
        expected[ENGLISH_TEXT],
    ]
    assert client.translate(ENGLISH_TEXT, model="into-en")["translatedText"] == ENGLISH_TEXT
    error_response = client.post("/translate", json={"q": ENGLISH_TEXT, "target": "zh", "model": "into-en"})
    assert (error_response.status_code, "only into English" in error_response.json()["error"]) == (400, True)
    assert [(entry["name"], entry["targets"]) for entry in client.get("/health").json()["models"]] == [
        ("into-en", ["en"]),
        ("into-zh", ["zh", "zh-Hant"]),
    ]


def test_languages_lists_one_direction_for_a_unidirectional_model(start_server, translator):
    languages = start_server(create_unidirectional_model(translator, "into-en", "zh-en")).get("/languages").json()
    assert {entry["code"]: entry["targets"] for entry in languages} == {"en": [], "zh": ["en"], "zh-Hant": ["en"]}


@pytest.mark.parametrize(
    ("request_kwargs", "reason"),
    [
        ({"json": {}}, "needs q"),
        ({"json": {"q": ["a", 1]}}, "needs q"),
        ({"json": ["a"]}, "JSON object"),
        ({"json": {"q": "a", "target": "fr"}}, "Unknown language 'fr'"),
        ({"json": {"q": "a", "format": "pdf"}}, "Invalid format"),
        ({"json": {"q": "a", "beam": 17}}, "from 1 to 16"),
        ({"json": {"q": "a", "alternatives": 11}}, "Invalid alternatives"),
        ({"json": {"q": "a", "length_penalty": 9}}, "length penalty"),
        ({"json": {"q": "a", "temperature": 1}}, "--engine keras"),
        ({"json": {"q": "a", "model": "other"}}, "Use pretrained"),
        ({"json": {"q": "a", "glossary": {"茶": ""}}}, "Glossary entry 1"),
        ({"json": {"q": "a", "glossary": {str(number): "茶" for number in range(1001)}}}, "at most 1000"),
        ({"json": {"q": "a", "format": "html", "alignment": True}}, "plain text"),
        ({"json": {"q": "<p>Hello <a href=", "format": "html"}}, "never closed"),
        ({"data": {"q": "a", "glossary": "茶=tea"}}, "Invalid glossary"),
        ({"data": {"q": "a", "temperature": "nan"}}, "Invalid temperature"),
        ({"content": '{"q": "a"'}, "not valid JSON"),
        ({"content": '{"q": "\\ud800"}'}, "not valid JSON"),
        ({"content": '{"q": ' + "[" * 10_000}, "not valid JSON"),
        ({"content": "q=你好".encode("gbk")}, "UTF-8"),
        ({"content": "q=%C4%E3%BA%C3"}, "UTF-8"),
        ({"content": "q", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, "multipart"),
    ],
)
def test_invalid_request_returns_400_with_the_reason(client, request_kwargs, reason):
    response = client.post("/translate", **request_kwargs)
    assert response.status_code == 400
    assert reason in response.json()["error"]


def test_arbitrary_field_values_never_return_500(client):
    strings = st.text(max_size=6)
    values = st.one_of(
        strings, st.integers(), st.floats(-3, 3), st.lists(strings, max_size=2), st.dictionaries(strings, strings)
    )

    @settings(max_examples=100, deadline=None, derandomize=True, database=None)
    @given(st.dictionaries(st.sampled_from(list(TranslateRequest.model_fields)), values, max_size=2))
    def check_response(fields):
        response = client.post("/translate", json={"q": "好", **fields})
        assert ("translatedText" if response.status_code == 200 else "error") in response.json()
        assert response.status_code in (200, 400)

    check_response()


def test_unknown_path_and_method_return_json_errors(client):
    assert (client.get("/translate").status_code, client.get("/translate").json()) == (
        405,
        {"error": "Method Not Allowed"},
    )
    assert client.get("/nowhere").json() == {"error": "Not Found"}


def test_languages_accepts_only_get(client):
    assert (client.get("/languages").status_code, client.post("/languages").status_code) == (200, 405)


def test_metrics_count_requests_with_fixed_labels(start_server):
    client = start_server()
    client.translate(CHINESE_TEXT)
    client.get("/private-words")
    assert client.get_metric('requests_total{path="/translate",status="200"}') == 1
    assert client.get_metric('requests_total{path="other",status="404"}') == 1
    assert client.get_metric("batch_size_count") == 1


def test_openapi_describes_every_field(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/translate", "/detect", "/languages", "/health", "/metrics"}
    for body in paths["/translate"]["post"]["requestBody"]["content"].values():
        assert all(body["schema"]["properties"][name]["description"] for name in TranslateRequest.model_fields)
