import pytest

from embedscore.files.formats.tables import ReadOptions
from tests.support.helpers import refused
from tests.support.tables import delimited, pairs

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_windows_1252_warns_and_other_encodings_must_be_named():
    with pytest.warns(UserWarning, match="line 2, .* Windows-1252"):
        assert pairs("hyp,ref\n“déjà”,5 €\n".encode("cp1252")) == [("“déjà”", "5 €")]
    russian = "hyp,ref\nпривет,мир\n".encode("cp1251")
    with refused("line 2, is not UTF-8.* --encoding cp1251"):
        pairs(russian)
    assert pairs(russian, "file", ReadOptions("cp1251")) == [("привет", "мир")]
    with refused("mixes UTF-8"):
        pairs("hyp,ref\nnaïve,caf".encode() + b"\xe9\n")


@pytest.mark.parametrize(
    ("encoding", "row"),
    [
        ("cp1250", ("Mały kot śpi na kanapie", "Pies je mięso")),
        ("cp1250", ("Kočka sedí na rohožce", "Děkuji vám")),
        ("cp1250", ("Az idő szép", "A fű zöld")),
        ("cp1254", ("Bugün hava çok güzel", "Yarın yağmur yağacak")),
        ("cp1257", ("Ačiū labai", "Gražus rytas")),
        ("cp1253", ("καλημέρα", "κόσμε")),
        ("cp932", ("こんにちは", "世界")),
    ],
)
@pytest.mark.parametrize("english_rows", [0, 5000])
def test_another_code_page_is_named_and_never_garbled(encoding, row, english_rows):
    rows = [("The cat sat.", "A dog ran.")] * english_rows + [row]
    content = delimited(rows).encode(encoding)
    with refused(f"line {english_rows + 2}, is not UTF-8.* --encoding {encoding}"):
        pairs(content)
    assert pairs(content, "file", ReadOptions(encoding)) == rows


@pytest.mark.parametrize(
    "row",
    [
        ("It’s a naïve plan – at £5", "the café"),
        ("Il a été très déçu à Noël", "Où est ma sœur ?"),
        ("Größe", "Maß"),
        ("El niño comió", "¿Qué pasa?"),
        ("perché è così", "città più bella"),
        ("Blåbær er gode", "rød grød"),
    ],
)
def test_western_languages_need_no_flag(row):
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert pairs(delimited([row]).encode("cp1252")) == [row]
