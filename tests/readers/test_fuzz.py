"""Any bytes give a sheet or an ``InputError``. SELECTBENCH_FUZZ_CASES sets the number of cases."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import random
import tracemalloc
import zipfile

import pytest

from selectbench.errors import InputError
from selectbench.readers import size_limits
from selectbench.readers.numbers import parse_numbers

CASE_COUNT = int(os.environ.get("SELECTBENCH_FUZZ_CASES", "50"))
TEXTS = {
    "csv": b'Title\nid,age,crp,note\n,y,mg,\nP1,61,1.5,"a, b"\nP2,70,NA,3 days\n'
    b"P3,5,2,\nTotal,1,2,\n",
    "semicolons": b"sep=;\r\nid;Day 0;;Day 7;\r\n;a;b;a;b\r\nP1;1,5;2;3;4\r\nP2;1.234,5;2;3;4\r\n",
    "genes": b"Hugo_Symbol\tEntrez_Gene_Id\tP1\tP2\nA\t1\t1\t2\nA\t2\t3\t4\n\t3\t5\t6\n",
    "geo": b'!Series_title\tx\n!Sample_geo_accession\tG1\tG2\n!Sample_characteristics_ch1\t"a: 1; '
    b'b (x=1): 2"\t"a=3, c: 4"\n!series_matrix_table_begin\nID_REF\tG1\tG2\np\t1\t2\nq\t3\t4\n'
    b"!series_matrix_table_end\n",
    "arff": b"@relation r\n@attribute a numeric\n@attribute b {x,y}\n@data\n1,x\n?,y\n",
}
TOKENS = [bytes([byte]) for byte in b",;\t| \"'\n\r#:=.()\0\xff1e-"]
TOKENS += [b"\n\n", b",,,,", b"NA", b"1e999", b" days", b"\xef\xbb\xbf", "\u00a0\u0663".encode()]


def mutate(content, rng):
    mutant = bytearray(content)
    for _ in range(rng.choice([1, 2, 4, 12])):
        start = rng.randrange(len(mutant) + 1)
        span = slice(start, start + rng.choice([1, 1, 3, 20]))
        match rng.randrange(4):
            case 0:
                mutant[start:start] = rng.choice(TOKENS)
            case 1:
                del mutant[span]
            case 2:
                mutant[start:start] = mutant[span] * rng.choice([1, 5])
            case 3:
                mutant[start : start + 1] = rng.randbytes(1)
    return bytes(mutant)


@pytest.mark.parametrize("name", [*TEXTS, "classes.rds"])
def test_mutated_file_gives_sheet_or_input_error(read, samples, name):
    original = TEXTS.get(name) or gzip.decompress(samples[name])
    rng, sheet_count = random.Random(name), 0
    for _ in range(CASE_COUNT):
        content = mutate(original, rng)
        keys = {"transpose": rng.random() < 0.3, "keep_sparse_rows": rng.random() < 0.3}
        with contextlib.suppress(InputError):
            sheet = read(content, **keys)
            values, _ = parse_numbers(sheet, list(sheet.columns))
            assert values.shape == (len(sheet), len(sheet.columns)), content
            assert all(len(sheet.factorise(name)[0]) == len(sheet) for name in sheet.columns)
            sheet_count += 1
    assert sheet_count > 0


def compress_zip(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_decompression_bomb_is_not_held_in_memory(read, monkeypatch, compress):
    monkeypatch.setitem(size_limits.LIMITS, "bytes", 100 << 20)
    bomb = compress(bytes(1 << 20)) * 1000
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"limit of .* bytes"):
            read(bomb)
        assert tracemalloc.get_traced_memory()[1] < 80 << 20
    finally:
        tracemalloc.stop()


def test_zip_bomb_and_nested_archives(read, monkeypatch):
    monkeypatch.setitem(size_limits.LIMITS, "bytes", 100_000)
    with pytest.raises(InputError, match="limit of 100,000 bytes"):
        read(compress_zip(compress_zip(bytes(1 << 20))))
    content = b"a,b\n1,2\n"
    for _ in range(4):
        content = compress_zip(content)
    with pytest.raises(InputError, match="compressed more than 3 times"):
        read(content)
