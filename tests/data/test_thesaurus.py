import pytest

from keras_nmt.data.augmentation.thesaurus import read_thesaurus
from keras_nmt.errors import UserError

SYNONYM_GROUP = {"big": ["large", "huge"], "large": ["big", "huge"], "huge": ["big", "large"]}
HEADWORD_ENTRY = {"big": ["large", "very big"]}
CHINESE = {"高兴": ["开心"], "开心": ["高兴"]}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "big large huge\n", SYNONYM_GROUP),
        ("a.tsv", "\ufeffbig\tlarge\thuge\t\r\n\r\n", SYNONYM_GROUP),
        ("a.csv", 'Synonym 1,Synonym 2\n"big","large","huge"\n', SYNONYM_GROUP),
        ("a.csv", 'My list\nid;Word;Synonyms;Antonyms\n1;big;"large; very big";small\n', HEADWORD_ENTRY),
        ("a.tsv", "词语\t近义词\n高兴\t开心\t愉快\n", {"高兴": ["开心", "愉快"]}),
        ("a.txt", "# Solr\nbig => large, very big\n", HEADWORD_ENTRY),
        ("a.txt", "big: large, very big\n", HEADWORD_ENTRY),
        ("a.txt", "高興、開心\n", CHINESE),
        ("a.txt", "高兴：开心 愉快\n", {"高兴": ["开心", "愉快"]}),
        ("a.txt", "Ga01A01= 高兴 开心\nBh07A01# 苹果 香蕉\n", CHINESE | {"苹果": [], "香蕉": []}),
        (
            "a.dat",
            "UTF-8\nbig|2\n(adj)|large|small (antonym)\n(adj)|very big (similar term)|size (generic term)\n",
            HEADWORD_ENTRY,
        ),
        ("a.tab", "# Wordnet\n01148283-a\tcmn:lemma\t高兴\n01148283-a\tcmn:lemma\t开+心\n", CHINESE),
        ("a.json", '{"big": ["large", "very big"]}', HEADWORD_ENTRY),
        ("a.json", '[["big", "large", "huge"]]', SYNONYM_GROUP),
        (
            "a.jsonl",
            '{"word": "big", "synonyms": ["large"]}\n{"word": "big", "synonyms": ["very big"]}\n',
            HEADWORD_ENTRY,
        ),
        ("a.txt", "高兴, 开心, glad\n", CHINESE | {"glad": []}),
    ],
)
def test_read_thesaurus_parses_each_format(tmp_path, name, text, expected):
    (tmp_path / name).write_bytes(text.encode())
    assert read_thesaurus(tmp_path / name) == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "", "no synonyms"),
        ("a.tsv", "茶\ttea\n", "no synonyms"),
        ("a.json", '{"big": ', "broken JSON"),
        ("a.json", '{"big": 3}', "write"),
        ("a.xlsx", "", "Give text"),
    ],
)
def test_read_thesaurus_rejects_invalid_files(tmp_path, name, text, cause):
    (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(UserError, match=cause):
        read_thesaurus(tmp_path / name)


def test_train_reads_thesaurus_with_thesaurus_encoding(run_cli_expecting_error, fast_train_arguments, tmp_path):
    (tmp_path / "words.txt").write_text("高兴 开心\n", "gbk")
    command = (*fast_train_arguments, "--thesaurus", tmp_path / "words.txt", "--out", tmp_path / "run")
    assert "--thesaurus-encoding" in run_cli_expecting_error(*command)
    assert "source language" in run_cli_expecting_error(*command, "--thesaurus-encoding", "gbk", "--direction", "en-zh")
