import pytest

from embedscore.files.formats.tables import ReadOptions
from tests.support.helpers import refused
from tests.support.tables import delimited, pairs

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_a_named_encoding_holds():
    assert pairs("hyp,ref\nï,b".encode("cp1252"), "file", ReadOptions("cp1252")) == [("ï", "b")]
    with refused("is not utf-8 text, in line 1 or"):
        pairs(b"hyp,ref\n\xef,b", "file", ReadOptions("utf-8"))


@pytest.mark.parametrize("rows", [1, 50, 5000])
def test_a_stray_byte_never_garbles_utf8(rows):
    with refused("mixes UTF-8|is not utf-8"):
        pairs(b"hyp,ref\n" + "naïve,é\n".encode() * rows + b"a,caf\xe9\n")


@pytest.mark.parametrize(
    ("encoding", "row"),
    [
        ("cp1250", ("Mały kot śpi na kanapie", "Pies je mięso")),
        ("cp1250", ("Kočka sedí na rohožce", "Děkuji vám")),
        ("cp1250", ("Az idő szép", "A fű zöld")),
        ("cp1254", ("Bugün hava çok güzel", "Yarın yağmur yağacak")),
        ("cp1257", ("Ačiū labai", "Gražus rytas")),
        ("cp1253", ("καλημέρα", "κόσμε")),
        ("cp1251", ("привет", "мир")),
        ("cp932", ("こんにちは", "世界")),
    ],
)
@pytest.mark.parametrize("english_rows", [0, 5000])
def test_another_code_page_is_found(encoding, row, english_rows):
    rows = [("The cat sat.", "A dog ran.")] * english_rows + [row]
    content = delimited(rows).encode(encoding)
    with pytest.warns(UserWarning, match=f"read as {encoding}"):
        assert pairs(content) == rows


@pytest.mark.parametrize(
    "row",
    [
        ("It’s a naïve plan – at £5", "the café"),
        ("Il a été très déçu à Noël", "Où est ma sœur ?"),
        ("“déjà”", "5 €"),
        ("Größe", "Maß"),
        ("El niño comió", "¿Qué pasa?"),
        ("perché è così", "città più bella"),
        ("Blåbær er gode", "rød grød"),
    ],
)
@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_western_languages_need_no_flag(row, encoding):
    with pytest.warns(UserWarning, match="is read as"):
        assert pairs(delimited([row]).encode(encoding)) == [row]
