"""Makes users' files, and reads them back."""

import csv
import io
from pathlib import Path

import openpyxl
from hypothesis import HealthCheck, settings

from embedscore.files.formats.tables import ReadOptions
from embedscore.files.reading.inputs import Input

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def records(content, name="file", reading=None, named=None):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(Input(name, (), reading or ReadOptions(), named or {}).records())


def pairs(*given):
    return [(record.row.candidate, *record.row.references) for record in records(*given)]


def delimited(rows, header=("candidate", "reference"), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows([header, *rows])
    return stream.getvalue()


def workbook(*sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([cell[0] if isinstance(cell, tuple) else cell for cell in row])
            for column, cell in enumerate(row, 1):
                if isinstance(cell, tuple):
                    sheet.cell(sheet.max_row, column).number_format = cell[1]
    book.save(stream)
    return stream.getvalue()


def completion(text):
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]}


def batch_line(key, body, status=200):
    response = {"status_code": status, "request_id": "r", "body": body}
    return {"id": f"batch_req_{key}x", "custom_id": key, "response": response, "error": None}
