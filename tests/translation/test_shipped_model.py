"""End-to-end translation with the pretrained model on each engine."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_nmt import Translator, UserError
from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY

HAN = "[\u4e00-\u9fff]"


@pytest.fixture(scope="module", params=["keras", "ct2"])
def translate_text(request, pretrained_translator):
    translator = pretrained_translator if request.param == "keras" else Translator.load(engine="ct2")
    return lambda text, **options: translator.translate([text], **options)[0]


def split_words(text):
    return re.findall(r"[a-z']+", text.lower())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("你好", "hello"),
        ("谢谢", "thank you"),
        ("猫", "cat"),
        ("茶", "tea"),
        ("water", "水"),
        ("Settings", "设置"),
    ],
)
def test_greetings_and_single_words_are_translated(translate_text, text, expected):
    assert translate_text(text).lower().strip(".!。") == expected


def test_blank_lines_are_preserved(pretrained_translator):
    hello, *blank_lines, goodbye = pretrained_translator.translate(["你好", "", "   ", "再见"])
    assert blank_lines == ["", "   "]
    assert "hello" in hello.lower()
    assert "bye" in goodbye.lower()


def test_every_sentence_of_a_paragraph_is_translated(translate_text):
    assert re.search(r"rain.*(go|leave).*(stay|left)", translate_text("下雨了。他说：“别走！”我留下了。"))
    assert re.search(r"3\.5.*。他(走|离开)", translate_text("Dr. Li paid 3.5 dollars. He left."))


def test_long_sentence_is_translated_completely(translate_text):
    translation = translate_text("我们继续往前走，" * 300 + "终点是北京")
    assert "Beijing" in translation[-40:]
    assert split_words(translation).count("we") + split_words(translation).count("let's") >= 290


def test_source_repetition_is_preserved(translate_text):
    assert translate_text("谢谢，谢谢！").lower().count("thank") == 2


@pytest.mark.parametrize("text", ["？？？", "★★★", "3.", "https://example.com/a", "👍", "1,234.5"])
@pytest.mark.parametrize("to", [None, "en", "zh"])
def test_text_without_words_is_copied(translate_text, text, to):
    assert translate_text(text, to=to) == text


@pytest.mark.parametrize(
    ("text", "protected_texts"),
    [
        ("订单80417共1,234.5元", ["80417", "1,234.5"]),
        ("收入3.5亿元", ["350 million"]),
        ("The city has 2.5 million people.", ["250万"]),
        ("𠮷先生到了👨‍👩‍👧，请开门。", ["𠮷", "👨‍👩‍👧", "door"]),
        ("Hi {name}, open https://example.com/a?b=1", ["{name}", "https://example.com/a?b=1", "打开"]),
        ("Send %s to li@example.org and run `make all`.", ["%s", "li@example.org", "`make all`"]),
        ("请update一下README", ["update", "README", "lease"]),
        ("He typed <pad> and </s>.", ["<pad>", "</s>"]),
        ("Tom's R&D [draft] is at 10:30.", ["R&D", "[", "]", "10:30"]),
        ("请看README。", ["README"]),
        ("My name is Zbigniew.", ["Zbigniew", "我"]),
        ("我有47本书和83支笔。", ["47", "83"]),
        ("号码是" + "、".join(map(str, range(101, 121))) + "。", list(map(str, range(101, 121)))),
    ],
)
def test_protected_text_appears_once_and_unchanged(translate_text, text, protected_texts):
    translation = translate_text(text)
    assert [translation.count(fragment) for fragment in protected_texts] == [1] * len(protected_texts), translation
    assert not re.search("<unk>|@@|▁|[\ufdd0-\ufdef]", translation)


def test_placeholder_follows_target_word_order(translate_text):
    assert translate_text("我明天和{name}一起去学校。").index("with {name}") > 0
    assert re.search("把.*给{name}|给{name}.*书", translate_text("Please give this book to {name}."))


def test_traditional_and_simplified_sources_translate_identically(translate_text):
    assert translate_text("這個問題很難") == translate_text("这个问题很难")


def test_chinese_output_uses_full_width_punctuation(translate_text):
    assert re.fullmatch(f"{HAN}+，{HAN}+纽约。", translate_text("Yes, I live in New York."))


def test_traditional_target_code_gives_traditional_output(translate_text):
    assert re.fullmatch("這.*書。", translate_text("This is a book.", to="zh-Hant"))
    assert "億" in translate_text("It costs 350 million dollars.", to="zh-TW")


def test_case_does_not_change_the_translation(translate_text):
    assert translate_text("PLEASE CLOSE THE DOOR") == translate_text("Please close the door")
    assert translate_text("i like tea") == translate_text("I like tea")
    assert re.search("(美国|US).*我们", translate_text("the US told us"))


@pytest.mark.parametrize("language_code", ["zh-CN", "zh-Hans", "ZH"])
def test_language_code_variants_are_equivalent(translate_text, language_code):
    assert translate_text("I like tea.", to=language_code) == translate_text("I like tea.", to="zh")


def test_direction_is_detected_per_line_and_layout_is_preserved(translate_text):
    assert re.fullmatch(
        rf"  - [A-Za-z' ]+\.\r\n\n1\. {HAN}+。\t{HAN}+。 ", translate_text("  - 我很忙。\r\n\n1. I am busy.\tHe left. ")
    )
    assert translate_text("我很忙。\nI am busy.", to="en").split("\n")[1] == "I am busy."


def test_glossary_terms_are_applied_in_both_directions(translate_text, tmp_path):
    (tmp_path / "terms.tsv").write_text("云杉\tSpruceDB\n小猫\tkitty cat\n", "utf-8")
    assert re.fullmatch("I like .*SpruceDB.*", translate_text("我喜欢云杉。", glossary=tmp_path / "terms.tsv"))
    assert re.fullmatch("我.*小猫。", translate_text("I have a kitty cat.", glossary=tmp_path / "terms.tsv"))
    assert translate_text("小猫云杉。", glossary=tmp_path / "terms.tsv") == "kitty cat SpruceDB."
    assert "kitty cat SpruceDB" in translate_text("这是小猫云杉。", glossary={"云杉": "SpruceDB", "小猫": "kitty cat"})


def test_translation_is_independent_of_batch_and_thread(pretrained_translator, starter_pairs):
    sentences = [zh for zh, _ in starter_pairs[::100]]
    with ThreadPoolExecutor(4) as executor:
        individual_translations = list(
            executor.map(lambda sentence: pretrained_translator.translate([sentence])[0], sentences)
        )
    assert (
        pretrained_translator.translate([*sentences, "他说他明天要和朋友一起去北京看望住在那里的爷爷奶奶"])[:-1]
        == individual_translations
    )


def test_both_engines_agree_in_float32(pretrained_translator, starter_pairs):
    sentences = [sentence for pair in starter_pairs[::25] for sentence in pair]
    assert Translator.load(engine="ct2", precision="float32").translate(
        sentences, beam=1
    ) == pretrained_translator.translate(sentences, beam=1)


FRAGMENTS = [
    *'\n\n\r\t 。.,"<{}`%★…\u2028\ufdd0\ufffc\ue000▁7',
    "你好",
    "tea ",
    "𠮷",
    "😀",
    "3.5万",
    "a_b",
    "Łódź",
]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), max_size=4),
    st.sampled_from([None, "en", "zh"]),
)
def test_line_count_and_protected_characters_are_preserved(pretrained_translator, texts, to):
    for text, translation in zip(texts, pretrained_translator.translate(texts, to, beam=2), strict=True):
        for line, translated_line in zip(text.split("\n"), translation.split("\n"), strict=True):
            assert bool(line.strip()) == bool(translated_line.strip())
            assert all(
                line.count(character) == translated_line.count(character) for character in "😀𠮷★\ufdd0\ufffc\ue000▁"
            )


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("你好", {}, "list of texts"),
        ([None], {}, "not a string"),
        (["好" * 4_000_001], {}, "limit"),
        (["\udcff"], {}, "encoding"),
        (["你好"], {"to": "fr"}, "Unknown language"),
        (["你好"], {"beam": 0}, "beam"),
    ],
)
def test_invalid_arguments_raise_user_error(pretrained_translator, texts, options, message):
    with pytest.raises(UserError, match=message):
        pretrained_translator.translate(texts, **options)


def test_unidirectional_model_rejects_opposite_direction(unidirectional_model_directory):
    with pytest.raises(UserError, match="only into English"):
        Translator.load(unidirectional_model_directory).translate(["Hello."], to="zh")


def test_pretrained_weights_are_at_most_25_megabytes():
    assert 0 < sum(path.stat().st_size for path in PRETRAINED_DIRECTORY.rglob("*.h5")) <= 25e6
